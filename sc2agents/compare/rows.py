"""A comparison as rows at full precision, for a notebook or a spreadsheet."""

import csv
import io
import math
from typing import Any

import numpy as np

from sc2agents.compare import verdicts
from sc2agents.compare.comparison import Comparison, Group, Task
from sc2agents.compare.wording import printable

Row = dict[str, Any]
_COLUMNS = (
    *("env", "backend", "agent", "status", "seeds", "budget", "iqm", "iqm_low", "iqm_high", "mean"),
    *("threshold", "reached", "steps_to_threshold", "seconds_to_threshold", "runs", "notes"),
    *("number", "game_loops", "won", "verdict", "verdict_across_maps"),
)


def as_rows(comparison: Comparison) -> list[Row]:
    """One for each agent on each environment, then one for each run that was left out.

    Each option in which some runs differ has a column, options.NAME. A blank is None.
    """
    options = dict.fromkeys(name for task in comparison.tasks for name in task.differences)
    across, rows = verdicts.across_maps(comparison), []
    for task in comparison.tasks:
        shared = {
            "env": task.env,
            "notes": " ".join(verdicts.warnings_of(task)),
            "verdict": verdicts.on_one_map(comparison, task),
            "verdict_across_maps": across if task.env in comparison.maps else None,
        }
        for group in task.groups:
            is_winner = comparison.contests[task].is_won and group is task.groups[0]
            own = {f"options.{name}": _value(group, name) for name in options}
            rows.append(shared | _figures(group, task) | own | {"won": is_winner})
        rows += [
            {"env": task.env, "backend": r.backend, "agent": r.name, "mean": r.score}
            | {"status": "reference"}
            for r in task.references
        ]
    rows += [{"runs": r.name, "status": r.status, "notes": r.reason} for r in comparison.left_out]
    columns = (*_COLUMNS, *(f"options.{name}" for name in options))
    return [{name: _unless_blank(row.get(name)) for name in columns} for row in rows]


def _figures(group: Group, task: Task) -> Row:
    row: Row = {"backend": group.backend, "agent": group.name, "number": group.number}
    row |= {"status": "finished", "seeds": len(group.runs), "budget": group.budget}
    row |= dict(zip(("iqm", "iqm_low", "iqm_high"), map(float, group.final), strict=True))
    row |= {"mean": float(group.scores.mean()), "threshold": task.threshold}
    for clock in ("steps", "seconds") if group.curves else ():
        times = group.times_to(task.threshold, clock)
        row[f"{clock}_to_threshold"] = float(np.median(times))
        row["reached"] = int(np.isfinite(times).sum())
    names = "; ".join(run.name for run in group.runs)
    return row | {"runs": names, "game_loops": group.game_loops or None}


def _value(group: Group, name: str) -> Any:
    """A number stays one. Seeds that differ, say in device, give all their values."""
    texts = dict.fromkeys(run.texts[name] for run in group.runs if name in run.texts)
    value = group.runs[0].settings.get(name)
    return value if isinstance(value, int | float) and len(texts) == 1 else "; ".join(texts)


def _unless_blank(value: Any) -> Any:
    return None if value == "" or (isinstance(value, float) and not math.isfinite(value)) else value


def as_csv(comparison: Comparison) -> str:
    rows, file = as_rows(comparison), io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons finds no formula after one.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_cell, cells) for cells in (rows[0], *(row.values() for row in rows)))
    text = file.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles it


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
