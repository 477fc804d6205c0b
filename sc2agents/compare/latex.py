"""A comparison as LaTeX tables to \\input. Each fits a page and carries its own caveats.

They need no package, and use the rules of booktabs if it is loaded.
"""

import dataclasses
import math
import re
import textwrap
from collections.abc import Iterator

from sc2agents.compare import tables, verdicts
from sc2agents.compare.comparison import Comparison
from sc2agents.compare.tables import Table
from sc2agents.compare.wording import heading, listed, pieces, played_on, printable

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # which would be options of the \\ before them
)
# What a page of the article class holds in \footnotesize: characters across, and lines.
_PAGE_WIDTH, _PAGE_LINES = 74, 44
_GAP, _NARROW = 2, 18  # characters between columns, and in the longest that is never wrapped
_MOST_NOTES = 4
_PAPER_COLUMNS = ("Agent", "Seeds", "Budget", "Game loops", "Score", "All", "95% interval")


def as_latex(comparison: Comparison) -> str:
    lines = [rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")]
    for table in _for_a_paper(comparison):
        widths = _widths(table)
        for page in _pages(table, widths):
            lines += ["", *_float(page, widths)]
    return "\n".join(lines) + "\n"


def _for_a_paper(comparison: Comparison) -> Iterator[Table]:
    left_out = [verdicts.about_left_out(comparison)] if comparison.left_out else []
    for task in comparison.tasks:
        warnings = verdicts.warnings_of(task)
        if len(warnings) > _MOST_NOTES:
            warnings[_MOST_NOTES:] = [
                f"The report has {len(warnings) - _MOST_NOTES} more warnings."
            ]
        lines = [
            f"For reference, {r.name} scores {r.score:,.4g} on {r.backend}."
            for r in task.references
        ]
        notes = [tables.ABOUT_SCORES, verdicts.on_one_map(comparison, task), *warnings, *left_out]
        yield _narrowed(tables.scores(task), f"Final scores in {heading(task)}", notes + lines)
    if comparison.overall:
        maps = tables.across_maps(comparison)
        title = f"{maps.title} in {listed(comparison.maps)} on {played_on(comparison.runs_on_maps)}"
        yield _narrowed(maps, title, [maps.note, verdicts.across_maps(comparison), *left_out])
    yield from filter(None, (tables.differences(comparison), tables.left_out(comparison)))


def _narrowed(table: Table, title: str, notes: list[str]) -> Table:
    """The final scores. What all of many agents share goes under the table, to leave names room."""
    kept = [column for column, name in enumerate(table.header) if name in _PAPER_COLUMNS]
    if sum(_lengths(table.only(kept))) + _GAP * len(kept) > _PAGE_WIDTH:
        shared = [column for column in kept[1:-2] if len({row[column] for row in table.rows}) == 1]
        kept = [column for column in kept if column not in shared]
        notes = [*(f"{table.header[c]}: {table.rows[0][c]}." for c in shared), *notes]
    return dataclasses.replace(table.only(kept), title=title, note=" ".join(filter(None, notes)))


def _lengths(table: Table) -> list[int]:
    return [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]


def _widths(table: Table) -> list[int | None]:
    """In characters for a column that wraps, and None for one that need not."""
    lengths = _lengths(table)
    room = _PAGE_WIDTH - _GAP * len(lengths)
    wraps = [length > _NARROW and sum(lengths) > room for length in lengths]
    if table.header[-1] == "95% interval":  # the rest are numbers
        wraps = [sum(lengths) > room] + [False] * (len(lengths) - 1)
    room -= sum(length for length, wrap in zip(lengths, wraps, strict=True) if not wrap)
    shares = [wrap * math.sqrt(min(n, _PAGE_WIDTH)) for n, wrap in zip(lengths, wraps, strict=True)]
    return [max(int(room * share / sum(shares)), 8) if share else None for share in shares]


def _pages(table: Table, widths: list[int | None]) -> Iterator[Table]:
    """A float cannot break, so a long table becomes several. The first carries the note."""
    page = dataclasses.replace(table, rows=[])
    used = (len(table.title) + len(table.note)) // _PAGE_WIDTH
    for row in table.rows:
        cells = zip(row, widths, strict=True)
        height = max(len(textwrap.wrap(cell, width)) if width else 1 for cell, width in cells)
        if page.rows and used + height > _PAGE_LINES:
            yield page
            page, used = Table(f"{table.title}, continued", table.header, []), 0
        page.rows.append(row)
        used += height
    yield page


def _float(table: Table, widths: list[int | None]) -> Iterator[str]:
    def line(cells: list[str]) -> str:
        texts = (
            rf"\raggedright\hangindent1em {_plain(cell, width)}" if width else _plain(cell)
            for cell, width in zip(cells, widths, strict=True)
        )
        return " & ".join(texts) + r" \tabularnewline"

    columns = (
        rf"p{{{width / _PAGE_WIDTH:.3f}\linewidth}}" if width else "lr"[name in _PAPER_COLUMNS[1:]]
        for name, width in zip(table.header, widths, strict=True)
    )
    yield from (r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}")
    yield rf"\caption{{{_plain(table.title, _PAGE_WIDTH)}.}}\smallskip"
    yield rf"\begin{{tabular}}{{{''.join(columns)}}}"
    yield from (r"\toprule", line(table.header), r"\midrule", *map(line, table.rows))
    yield from (r"\bottomrule", r"\end{tabular}")
    if table.note:
        yield rf"\par\smallskip\raggedright {_plain(table.note, _PAGE_WIDTH)}\par"
    yield r"\end{table}"


def _plain(text: str, width: int | None = None) -> str:
    """With a `width`, it may break between the parts of a name, and in one that is too wide."""
    parts = pieces(text, min(width - 3, 28)) if width else [printable(text)]
    text = r"\allowbreak{}".join(part.translate(_ESCAPES) for part in parts)
    text = re.sub(r"(?<!\S)-(?=\d)", "$-$", text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)  # -- would become a dash
