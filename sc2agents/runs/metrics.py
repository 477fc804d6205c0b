"""Counts what training has done, and writes it to metrics.jsonl and TensorBoard."""

import collections
import contextlib
import dataclasses
import errno
import json
import math
import os
import statistics
from pathlib import Path
from typing import Any, SupportsFloat

from sc2agents.runners.runner import Report
from sc2agents.runs.events import Events
from sc2gym.errors import UsageError

FILE_NAME = "metrics.jsonl"
Row = dict[str, Any]


@dataclasses.dataclass
class Counters:
    """Totals since the run began, across resumes."""

    steps: int = 0  # agent steps, summed over games
    game_loops: int = 0  # of all the games together; 0 outside the game
    episodes: int = 0
    updates: int = 0
    seconds: float = 0.0
    faults: int = 0  # episodes cut short by a game that broke down
    actor_restarts: int = 0


class MetricsLog:
    """Each row holds the counters, and means over the updates since the row before."""

    def __init__(self, folder: Path, counters: Counters, keep_bytes: int) -> None:
        """Rows after `keep_bytes` are from work that no checkpoint holds, and are dropped."""
        self.counters = counters
        path = folder / FILE_NAME
        kept = path.read_bytes()[:keep_bytes] if path.exists() else b""
        self.size = kept.rfind(b"\n") + 1
        self._file = path.open("ab", buffering=0)
        self._file.truncate(self.size)
        self.events = Events(folder, counters.steps + 1)
        self._since = dataclasses.replace(counters)
        self._values: dict[str, list[SupportsFloat]] = collections.defaultdict(list)
        self._own_names = {*vars(counters), "steps_per_second", "score", "eval_score"}
        rows = read_metrics(folder) if b"eval_score" in kept else []
        earlier = (row.get("eval_score") for row in rows)
        self.best_eval_score = max((s for s in earlier if type(s) is float), default=-math.inf)

    @property
    def unwritten_steps(self) -> int:
        return self.counters.steps - self._since.steps

    def add(self, report: Report, step_mul: int, map_name: str | None = None) -> None:
        """With the name of one of several maps, its scores are kept apart."""
        counters = self.counters
        counters.steps += report.steps
        counters.game_loops += report.game_steps * step_mul
        counters.episodes += len(report.scores)
        counters.updates += 1
        counters.faults += report.faults
        self._values["score"] += [] if map_name else report.scores
        if map_name:
            self._values[f"score/{map_name}"] += report.scores
        if report.shaped_returns:
            self._values["shaped_return"] += report.shaped_returns
        for name, value in report.statistics.items():
            if name in self._own_names:
                raise UsageError(f"The log has its own {name!r}. Give your statistic another name.")
            self._values[name].append(value)

    def write_row(self, **more: float) -> Row | None:
        """Returns the row, unless there was nothing new to write."""
        if not self.unwritten_steps:
            return None
        counters = self.counters
        row: Row = dataclasses.asdict(counters)
        elapsed = max(counters.seconds - self._since.seconds, 1e-9)
        row["steps_per_second"] = self.unwritten_steps / elapsed
        for name, values in self._values.items():
            mean = statistics.fmean(values) if values else math.nan
            row[name] = mean if math.isfinite(mean) else None
            if name.startswith("score/"):
                row[name.replace("score", "scored", 1)] = len(values)
        row |= more
        self.best_eval_score = max(self.best_eval_score, row.get("eval_score", -math.inf))
        line = json.dumps(row).encode() + b"\n"
        if self._file.write(line) != len(line):
            self._file.truncate(self.size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.size += len(line)
        self._since = dataclasses.replace(counters)
        self._values.clear()
        scalars = {k: value for k, value in row.items() if value is not None and k != "steps"}
        self.events.add_scalars(scalars, counters.steps)
        return row

    def sync(self) -> None:
        """Put the rows on disk, ahead of the checkpoint that will count on them."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
        self.events.close()


def read_metrics(folder: Path) -> list[Row]:
    """The rows of a run, less a last one that is still being written or was torn."""
    path = folder / FILE_NAME
    try:
        lines = path.read_bytes().split(b"\n")[:-1]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    rows = []
    for number, line in enumerate(lines, 1):
        with contextlib.suppress(ValueError):
            rows.append(json.loads(line))
        if len(rows) != number or not isinstance(rows[-1], dict):
            raise UsageError(f"Line {number} of {path} is damaged. Delete that line.")
    return rows
