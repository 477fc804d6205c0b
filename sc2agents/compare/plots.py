"""A comparison's plots, as SVG, PNG or PDF."""

import functools
import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sc2agents.compare.comparison import Clock, Comparison, Task
from sc2agents.compare.results import map_of
from sc2agents.compare.statistics import Estimate
from sc2agents.compare.tables import heading, printable
from sc2gym.batch import Array

FORMATS = ("svg", "png", "pdf")
# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes take over after them.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_PANEL_INCHES = (4.2, 3.3)
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "text.parse_math": False,  # a $ in a name is a $
    "text.usetex": False,
    "pdf.fonttype": 42,  # which publishers ask for
    "svg.hashsalt": "",  # the same runs give the same file
}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Plot(NamedTuple):
    name: str
    title: str
    draw: Callable[[Axes], None]


class Plotter:
    """Gives an agent one colour in every plot."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._labels = sorted({group.name for task in comparison.tasks for group in task.groups})

    def of_task(self, task: Task) -> list[Plot]:
        draws: dict[str, Callable[[Axes], None]] = {
            "steps": functools.partial(self._learning, task, "steps"),
            "seconds": functools.partial(self._learning, task, "seconds"),
            "final": functools.partial(self._final, task),
        }
        has_curves = any(group.curves for group in task.groups)
        return [
            Plot(f"{task.env}-{name}", heading(task), draw)
            for name, draw in draws.items()
            if has_curves or name == "final"
        ]

    def across_maps(self) -> list[Plot]:
        agents = [agent for agent in self._comparison.overall if agent.estimate]

        def draw(axes: Axes) -> None:
            for row, agent in enumerate(agents):
                assert agent.estimate is not None
                self._interval(axes, row, agent.label, agent.estimate)
            _name_rows(axes, [f"{agent.label} ({agent.backend})" for agent in agents])
            axes.set_xlabel("Normalised score:\npublished random 0, grandmaster 1")

        title = f"Across {len(self._comparison.maps)} maps"
        return [Plot("across-maps", title, draw)] if agents else []

    def everything(self) -> list[list[Plot]]:
        rows = [*map(self.of_task, self._comparison.tasks), self.across_maps()]
        return [row for row in rows if row]

    def _style(self, label: str) -> tuple[str, Any]:
        lap, colour = divmod(self._labels.index(label), len(_COLOURS))
        return _COLOURS[colour], _DASHES[lap % len(_DASHES)]

    def _learning(self, task: Task, clock: Clock, axes: Axes) -> None:
        lines = {}
        for group in (group for group in task.groups if group.curves):
            (times, band), (colour, dashes) = group.learning[clock], self._style(group.name)
            axes.fill_between(times, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
            if is_dot := times[0] == times[-1]:
                axes.vlines(times[0], band.low[0], band.high[0], colour, alpha=0.3, linewidth=5)
            style = {"linestyle": dashes, "marker": "o" if is_dot else ""}
            (line,) = axes.plot(times, band.value, color=colour, linewidth=1.5, **style)
            lines[line] = _wrapped(f"{group.label} (n={len(group.curves)})", 36)
        low, high = axes.get_ylim()
        minigame = map_of(task.env)
        # A reference far above every curve would flatten them.
        if minigame and (best := minigame.published["grandmaster"]) < high + (high - low) / 2:
            line = axes.axhline(best, color="#777777", linestyle=":", linewidth=1)
            lines[line] = "grandmaster, real game"
        axes.legend(lines.keys(), lines.values(), fontsize=7.5, framealpha=0.7, edgecolor="none")
        axes.set(xlabel="Agent steps" if clock == "steps" else "Seconds", ylabel="Training score")
        axes.update_datalim([(0, low)], updatey=False)
        axes.autoscale_view()
        axes.set_xlim(left=0)
        if clock == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.locator_params("x", nbins=6)

    def _final(self, task: Task, axes: Axes) -> None:
        for row, group in enumerate(task.groups):
            self._interval(axes, row, group.name, group.final, group.scores)
        _name_rows(axes, [group.label for group in task.groups])
        axes.set_xlabel("Final score: interquartile mean,\n95% interval and seeds")

    def _interval(
        self, axes: Axes, row: int, label: str, estimate: Estimate, seeds: Array | None = None
    ) -> None:
        colour = self._style(label)[0]
        axes.fill_between(
            [estimate.low, estimate.high],
            row - 0.2,
            row + 0.2,
            color=colour,
            alpha=0.3,
            linewidth=0,
        )
        axes.plot([estimate.value] * 2, [row - 0.28, row + 0.28], color=colour, linewidth=2)
        if seeds is not None:
            axes.plot(seeds, [row] * len(seeds), "o", color="#222222", markersize=2.5)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [_wrapped(name, 22) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    axes.locator_params("x", nbins=6)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="...")


def render(rows: Sequence[Sequence[Plot]], formats: Sequence[str]) -> dict[str, bytes]:
    """One figure, with a row of panels for each row of plots, in each format."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(missing from|does not support)")  # a script's glyphs
        columns, (width, height) = max(map(len, rows)), _PANEL_INCHES
        figure = Figure((width * columns, height * len(rows)), layout="constrained")
        for part, row in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
            part.suptitle(_wrapped(row[0].title, 64 * columns), fontsize=9)
            for index, plot in enumerate(row):
                plot.draw(part.add_subplot(1, columns, index + 1))
        files = {}
        for name in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=name, dpi=150, metadata=_NO_DATES.get(name))
            figure.set_layout_engine("none")  # laying out once is enough, and takes the most time
            files[name] = buffer.getvalue()
    return files
