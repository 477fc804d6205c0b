"""A comparison's plots, as SVG, PNG or PDF.

Sizes are in inches, and are worked out here: a plot grows with its names, which a layout engine
would squeeze the curves for, and slowly.
"""

import contextlib
import functools
import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sc2agents.compare.comparison import Clock, Comparison, Group, Overall, Task
from sc2agents.compare.results import map_of
from sc2agents.compare.verdicts import MOST_BANDS
from sc2agents.compare.wording import heading, played_on, printable

MOST_AGENTS = 21
# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes take over after them.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_CLOCKS: dict[Clock, str] = {
    "steps": "Agent steps",
    "game_loops": "Game loops",
    "seconds": "Seconds",
}
_WIDTH, _CURVES_HEIGHT = 4.2, 2.4
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.65, 0.2, 0.42, 0.5  # around the axes
_NAME_POINTS, _LINE, _BAR = 7.5, 0.145, 0.17
_NAME_LETTERS, _TITLE_LETTERS = 58, 64  # in a line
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
    height: float  # of the axes
    below: float  # for the legend


class _Line(NamedTuple):
    name: str
    score: float


def of_task(task: Task) -> list[Plot]:
    title, agents, plots = heading(task), task.groups[:MOST_AGENTS], []
    if len(task.groups) > MOST_AGENTS:
        title += f": the best {MOST_AGENTS} of {len(task.groups):,} agents"
    is_mixed = len(task.backends) > 1
    lines = [_Line(r.name + f" on {r.backend}" * is_mixed, r.score) for r in task.references]
    if groups := [group for group in agents if group.curves]:
        names = [_wrapped(f"{g.label}, n={len(g.curves)}") for g in groups]
        columns = max(1, _NAME_LETTERS // (max(map(len, names)) + 5))
        below = _LINE * math.ceil(sum(name.count("\n") + 1 for name in names) / columns) + 0.1
        for clock in _clocks(groups):
            draw = functools.partial(_learning, task, groups, names, columns, lines, clock)
            plots.append(Plot(f"{task.env}-{clock}", title, draw, _CURVES_HEIGHT, below))
    return [*plots, _intervals(f"{task.env}-final", title, "Final score", agents, lines)]


def across_maps(comparison: Comparison) -> list[Plot]:
    if not (agents := comparison.everywhere[:MOST_AGENTS]):
        return []
    title = f"Across {len(comparison.maps)} maps on {played_on(comparison.runs_on_maps)}"
    return [_intervals("across-maps", title, "Normalised score", agents, [])]


def everything(comparison: Comparison) -> list[list[Plot]]:
    return [row for row in (*map(of_task, comparison.tasks), across_maps(comparison)) if row]


def _clocks(groups: list[Group]) -> list[Clock]:
    """Game loops get a plot where they are more than a multiple of the steps."""
    rates = np.concatenate([c.game_loops / c.steps.clip(1) for g in groups for c in g.curves])
    is_telling = 0 < rates.min() < 0.9 * rates.max()
    return [clock for clock in _CLOCKS if clock != "game_loops" or is_telling]


def _style(agent: Group | Overall) -> tuple[str, Any]:
    """The same in every plot."""
    lap, colour = divmod(agent.number - 1, len(_COLOURS))
    return _COLOURS[colour], _DASHES[lap % len(_DASHES)]


def _learning(
    task: Task,
    groups: list[Group],
    names: list[str],
    columns: int,
    references: list[_Line],
    clock: Clock,
    axes: Axes,
) -> None:
    curves = []
    for rank, group in enumerate(groups):
        times, band = group.learning(clock, with_band=len(groups) <= MOST_BANDS or rank == 0)
        colour, dashes = _style(group)
        axes.fill_between(times, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
        if is_dot := times[0] == times[-1]:
            axes.vlines(times[0], band.low[0], band.high[0], colour, alpha=0.3, linewidth=5)
        style = {"linestyle": dashes, "marker": "o" if is_dot else "", "linewidth": 1.3}
        curves += axes.plot(times, band.value, color=colour, **style)
    low, high = axes.get_ylim()
    minigame = map_of(task.env)
    # Unasked, a line far above every curve would only flatten them.
    if minigame and (best := minigame.published["grandmaster"]) < high + (high - low) / 2:
        references = [*references, _Line("grandmaster, real game", best)]
    for index, line in enumerate(references):
        axes.axhline(line.score, color="#777777", linestyle=":", linewidth=1)
        place = 0.02 + 0.92 * index / len(references), line.score  # apart, as scores may be close
        where: Any = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        axes.annotate(line.name, place, (0, 2), fontsize=6.5, color="#555555", **where)
    corner = (0.1 - _LEFT) / (_WIDTH - _LEFT - _RIGHT), -_BOTTOM / _CURVES_HEIGHT
    spacing: Any = {"labelspacing": 0.3, "borderpad": 0, "borderaxespad": 0, "columnspacing": 1}
    axes.legend(
        curves, names, loc="upper left", bbox_to_anchor=corner, ncols=columns,
        fontsize=_NAME_POINTS, frameon=False, **spacing,
    )  # fmt: skip
    axes.set(xlabel=_CLOCKS[clock], ylabel="Training score")
    axes.update_datalim([(0, low)], updatey=False)
    axes.autoscale_view()
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if clock != "seconds" else "{x:,g}")
    axes.locator_params("x", nbins=6)


def _intervals(
    name: str, title: str, measure: str, agents: Sequence[Group | Overall], references: list[_Line]
) -> Plot:
    """A row for each agent, with its name above its interval."""
    rows = [*agents, *references]
    names = [_wrapped(agent.label) for agent in agents]
    names += [f"{line.name}, for reference" for line in references]
    ends = np.cumsum([_BAR + _LINE * (text.count("\n") + 1) for text in names])  # from the top
    height = float(ends[-1])

    def draw(axes: Axes) -> None:
        for start, end in zip(np.append(0, ends)[::2], ends[::2], strict=False):
            axes.axhspan(start, end, color="#f3f3f3", linewidth=0, zorder=0)
        for row, text, end in zip(rows, names, ends, strict=True):
            top, bottom = end - _BAR + 0.02, end - 0.04
            where: Any = {"transform": axes.get_yaxis_transform(), "va": "bottom"}
            axes.text(0.01, top - 0.02, text, fontsize=_NAME_POINTS, **where)
            colour = "#777777" if isinstance(row, _Line) else _style(row)[0]
            axes.plot([row.score] * 2, [top, bottom], color=colour, linewidth=2)
            if not isinstance(row, _Line):
                interval = [row.final.low, row.final.high]
                axes.fill_between(interval, top, bottom, color=colour, alpha=0.3, linewidth=0)
            if isinstance(row, Group):
                level = [(top + bottom) / 2] * len(row.scores)
                axes.plot(row.scores, level, "o", color="#222222", markersize=2.2)
        axes.set(yticks=[], ylim=(height, 0), xlabel=f"{measure}, with its 95% interval")
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=6)

    return Plot(name, title, draw, height, 0)


def _wrapped(text: str, width: int = _NAME_LETTERS, lines: int = 3) -> str:
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder="...")


def render(rows: Sequence[Sequence[Plot]], suffix: str) -> bytes:
    """One figure, with a row of panels for each row of plots."""
    with _styled():
        return _saved(_figure(rows), suffix)


def render_singly(plots: Sequence[Plot]) -> tuple[list[dict[str, bytes]], bytes]:
    """Each plot as SVG and PNG, and one PDF with a page for each: packing its font is slow."""
    pdf, files = io.BytesIO(), []
    with _styled(), PdfPages(pdf, metadata=_NO_DATES["pdf"]) as pages:
        for plot in plots:
            figure = _figure([[plot]])
            files.append({suffix: _saved(figure, suffix) for suffix in ("svg", "png")})
            pages.savefig(figure)
    return files, pdf.getvalue()


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(missing from|does not support)")  # a script's glyphs
        yield


def _figure(rows: Sequence[Sequence[Plot]]) -> Figure:
    heights = [_TOP + max(plot.height + plot.below for plot in row) + _BOTTOM for row in rows]
    width, top = _WIDTH * max(map(len, rows)), sum(heights)
    figure, scale = Figure((width, top)), np.array([width, top] * 2)
    for row, height in zip(rows, heights, strict=True):
        title = _wrapped(row[0].title, _TITLE_LETTERS * len(row), 2)
        figure.text(0.1 / width, (top - _TOP / 2) / sum(heights), title, va="center", fontsize=8)
        for column, plot in enumerate(row):
            left = _LEFT if plot.below else _RIGHT
            box = column * _WIDTH + left, top - _TOP - plot.height, _WIDTH - left - _RIGHT
            plot.draw(figure.add_axes(tuple((*box, plot.height) / scale)))
        top -= height
    return figure


def _saved(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=150, metadata=_NO_DATES.get(suffix))
    return buffer.getvalue()
