"""`compare` and `table`: from run folders to a report."""

import math
import numbers
from collections.abc import Sequence
from pathlib import Path

from sc2agents.agents.loading import built_in
from sc2agents.compare import formats, latex, references, rows
from sc2agents.compare.comparison import Comparison
from sc2agents.compare.results import read_runs
from sc2agents.compare.wording import printable
from sc2agents.files import replacing
from sc2gym.errors import UsageError

_TEXTS = {".md": formats.as_markdown, ".csv": rows.as_csv, ".tex": latex.as_latex}
_SUFFIXES = (".html", *_TEXTS, ".svg", ".png", ".pdf")
_MOST_REASONS = 10


def compare(
    *paths: str | Path,
    out: str | Path | Sequence[str | Path] = (),
    threshold: float | None = None,
) -> str:
    """Compare the runs in `paths`, write each file in `out`, and return the tables as text.

    Among the paths, "scripted", "random" or a shipped agent's name adds a line for reference.
    `threshold` is the training score to time the runs to. By default it lies 90% of the way from
    the lowest starting score to the best agent's final one.
    """
    files = [Path(file).expanduser() for file in ([out] if isinstance(out, str | Path) else out)]
    for file in files:
        if file.suffix.lower() not in _SUFFIXES:
            raise UsageError(
                f"Cannot tell what to write to {file}. End it in {', '.join(_SUFFIXES)}."
            )
    comparison = _compared(paths, threshold)
    for file in files:
        with replacing(file) as partial:
            _write(partial, file.suffix.lower(), comparison)
    return formats.as_text(comparison)


def table(*paths: str | Path, threshold: float | None = None) -> list[rows.Row]:
    """The rows that `compare` writes to a .csv, as dicts. A blank is None."""
    return rows.as_rows(_compared(paths, threshold))


def _compared(paths: Sequence[str | Path], threshold: float | None) -> Comparison:
    is_number = isinstance(threshold, numbers.Real) and math.isfinite(threshold)
    if threshold is not None and not is_number:
        raise UsageError(f"threshold must be a score, such as 20, not {threshold!r}.")
    if not all(isinstance(path, str | Path) for path in paths):
        raise UsageError("Give each run or sweep as a path of its own, as in compare(*paths).")

    names = [path for path in paths if built_in(path)]
    runs, left_out = read_runs([path for path in paths if path not in names])
    if not runs:
        reasons = [printable(f"{run.name} ({run.status}): {run.reason}") for run in left_out]
        advice = "There is no finished run to compare. Give folders that `train` or `sweep` made."
        raise UsageError("\n  ".join([advice, *reasons[:_MOST_REASONS]]))
    comparison = Comparison(runs, left_out, threshold)
    for task in comparison.tasks:
        for name in dict.fromkeys(map(built_in, names)):
            references.add_reference(str(name), task)
    return comparison


def _write(path: Path, suffix: str, comparison: Comparison) -> None:
    if suffix == ".html":
        formats.write_html(path, comparison)
    elif suffix in _TEXTS:
        path.write_bytes(_TEXTS[suffix](comparison).encode())
    else:
        from sc2agents.compare import plots  # slow to import

        path.write_bytes(plots.render(plots.everything(comparison), suffix[1:]))
