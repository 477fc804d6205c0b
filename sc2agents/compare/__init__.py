"""Compares runs: statistics over seeds, as tables, plots and a report."""

from sc2agents.compare.reports import compare, table

__all__ = ["compare", "table"]
