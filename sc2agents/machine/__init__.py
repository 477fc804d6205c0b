"""Processes, shared memory and devices."""
