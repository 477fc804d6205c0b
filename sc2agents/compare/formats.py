"""Writes a comparison as text, Markdown, CSV, LaTeX or HTML. In each, a name stays plain text."""

import base64
import csv
import io
import math
import re
import textwrap
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from sc2agents.compare.comparison import Comparison, warnings_of
from sc2agents.compare.tables import ACROSS_MAPS, Table, every_run, for_a_paper, printable, sections
from sc2agents.compare.verdicts import about_curves, verdicts
from sc2agents.pages import write_page

_WIDTH = 100
# An underscore within a word is not emphasis, and option names are easier to read without a \.
_MARKDOWN = re.compile(r"[\\`*\[\]|#~$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # which would be options of the \\ before them
)
_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
_CSV_COLUMNS = (
    *("env", "backend", "agent", "status", "seeds", "budget", "iqm", "iqm_low", "iqm_high", "mean"),
    *("threshold", "reached", "steps_to_threshold", "seconds_to_threshold", "runs", "notes"),
)


def as_text(comparison: Comparison) -> str:
    blocks = [textwrap.fill(sentence, _WIDTH) for sentence in verdicts(comparison)]
    for section in sections(comparison):
        blocks.append(f"{section.title}\n{'=' * min(_width(section.title), _WIDTH)}")
        for table in section.tables:
            lines = [table.title, *_aligned(table), *textwrap.wrap(table.note, _WIDTH)]
            blocks.append("\n".join(filter(None, lines)))
    notes = [f"Warning: {printable(note)}" for note in comparison.warnings()]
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
    blocks.append("\n".join(f"- **Warning:** {plain(note)}" for note in comparison.warnings()))
    for section in [*sections(comparison), every_run(comparison)]:
        blocks.append(f"## {plain(section.title)}")
        for table in section.tables:
            rows = [table.header, ["---"] * len(table.header), *table.rows]
            lines = "\n".join(f"| {' | '.join(map(plain, row))} |" for row in rows)
            blocks += [table.title and f"**{plain(table.title)}**", lines, plain(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_latex(comparison: Comparison) -> str:
    """Tables to \\input. They need no package, and use the rules of booktabs if it is loaded."""

    def plain(text: str) -> str:
        text = printable(text).translate(_LATEX)
        text = re.sub(r"(?<!\S)-(?=\d)", "$-$", text)
        return re.sub(r"([-',])(?=\1)", r"\1{}", text)  # -- would become a dash

    def line(cells: list[str]) -> str:
        return " & ".join(map(plain, cells)) + r" \\"

    lines = [f"% Warning: {printable(note)}" for note in comparison.warnings()]
    lines += [rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")]
    for table in for_a_paper(comparison):
        lines += [
            "",
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{plain(table.title)}. {plain(table.note)}}}\smallskip",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def as_csv(comparison: Comparison) -> str:
    """One row for each agent on each environment, then one for each run that was left out."""
    rows: list[dict[str, Any]] = []
    for task in comparison.tasks:
        for group in task.groups:
            row = {"env": task.env, "backend": group.options["backend"], "agent": group.label}
            row |= {
                "status": "finished",
                "seeds": len(group.runs),
                "budget": group.options["steps"],
            }
            row |= dict(zip(("iqm", "iqm_low", "iqm_high"), map(float, group.final), strict=True))
            row |= {"mean": float(group.scores.mean()), "threshold": task.threshold}
            for clock in group.learning:
                times = group.times_to(task.threshold, clock)
                row[f"{clock}_to_threshold"] = float(np.median(times))
                row["reached"] = int(np.isfinite(times).sum())
            names = "; ".join(run.name for run in group.runs)
            rows.append(row | {"runs": names, "notes": " ".join(warnings_of(task))})
    rows += [{"runs": r.name, "status": r.status, "notes": r.reason} for r in comparison.left_out]

    file = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons finds no formula after one.
    writer = csv.DictWriter(file, _CSV_COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({name: _csv_cell(value) for name, value in row.items()} for row in rows)
    text = file.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles it


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value if math.isfinite(value) else ""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_html(path: Path, comparison: Comparison) -> None:
    from sc2agents.compare import plots  # slow to import

    def figure(plot: plots.Plot) -> dict[str, Any]:
        links = {
            name: f"data:{_MEDIA_TYPES[name]};base64,{base64.b64encode(data).decode()}"
            for name, data in plots.render([[plot]], plots.FORMATS).items()
        }
        return {"name": re.sub(r"[^\w.-]+", "-", plot.name), "links": links}

    plotter, parts = plots.Plotter(comparison), []
    for section in [*sections(comparison), every_run(comparison)]:
        drawn = plotter.of_task(section.task) if section.task else []
        drawn = plotter.across_maps() if section.title == ACROSS_MAPS else drawn
        caption = about_curves(section.task) if section.task else ""
        parts.append((section, [figure(plot) for plot in drawn], caption))
    warnings = [*map(printable, comparison.warnings())]
    write_page(path, "report.html", verdicts=verdicts(comparison), warnings=warnings, parts=parts)
