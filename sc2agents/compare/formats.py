"""Writes a comparison as text, Markdown or HTML. In each, a name stays plain text."""

import base64
import re
import textwrap
import unicodedata
from pathlib import Path
from typing import Any

from sc2agents.compare.comparison import Comparison
from sc2agents.compare.tables import ACROSS_MAPS, Table, every_run, sections
from sc2agents.compare.verdicts import about_curves, verdicts, warnings
from sc2agents.compare.wording import pieces, printable
from sc2agents.pages import write_page

_WIDTH = 100
# An underscore within a word is not emphasis, and option names are easier to read without a \.
_MARKDOWN = re.compile(r"[\\`*\[\]|#~$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}


def as_text(comparison: Comparison) -> str:
    blocks = [
        textwrap.fill(sentence, _WIDTH, break_on_hyphens=False) for sentence in verdicts(comparison)
    ]
    for section in sections(comparison):
        blocks.append(f"{section.title}\n{'=' * min(_width(section.title), _WIDTH)}")
        for table in section.tables:
            lines = [table.title, *_aligned(table), *textwrap.wrap(table.note, _WIDTH)]
            blocks.append("\n".join(filter(None, lines)))
    notes = [f"Warning: {note}" for note in warnings(comparison)]
    return "\n\n".join([*blocks, "\n".join(notes)]).strip()


def _width(text: str) -> int:
    letters = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def _aligned(table: Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return [f"  {'  '.join(cells)}".rstrip() for cells in padded]


def as_markdown(comparison: Comparison) -> str:
    def plain(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)

    blocks = [*map(plain, verdicts(comparison))]
    blocks.append("\n".join(f"- **Warning:** {plain(note)}" for note in warnings(comparison)))
    for section in [*sections(comparison), every_run(comparison)]:
        blocks.append(f"## {plain(section.title)}")
        for table in section.tables:
            rows = [table.header, ["---"] * len(table.header), *table.rows]
            lines = "\n".join(f"| {' | '.join(map(plain, row))} |" for row in rows)
            blocks += [table.title and f"**{plain(table.title)}**", lines, plain(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def write_html(path: Path, comparison: Comparison) -> None:
    from sc2agents.compare import plots  # slow to import

    parts = []
    drawn: list[plots.Plot] = []
    for section in [*sections(comparison), every_run(comparison)]:
        its = plots.of_task(section.task) if section.task else []
        its = plots.across_maps(comparison) if section.title == ACROSS_MAPS else its
        caption = about_curves(section.task) if section.task else ""
        parts.append((section, range(len(drawn), len(drawn) + len(its)), caption))
        drawn += its
    files, pdf = plots.render_singly(drawn)
    figures = [
        (
            re.sub(r"[^\w.-]+", "-", plot.name),
            {kind: _link(kind, data) for kind, data in each.items()},
        )
        for plot, each in zip(drawn, files, strict=True)
    ]
    values: dict[str, Any] = {"verdicts": verdicts(comparison), "warnings": warnings(comparison)}
    values |= {"parts": parts, "figures": figures, "pdf": _link("pdf", pdf), "pieces": pieces}
    write_page(path, "report.html", **values)


def _link(kind: str, data: bytes) -> str:
    return f"data:{_MEDIA_TYPES[kind]};base64,{base64.b64encode(data).decode()}"
