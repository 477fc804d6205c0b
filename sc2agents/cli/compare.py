"""Compare runs or sweeps over their seeds. Add scripted, random or pretrained for reference."""

import sys
from argparse import ArgumentParser, Namespace


def define(parser: ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN_OR_SWEEP", nargs="+")
    text = "Also write a report (.html, .md, .csv, .tex) or plots (.svg, .png, .pdf). May repeat."
    parser.add_argument("--out", action="append", default=[], help=text)
    text = "The training score to time the runs to. Default: 90% of the way to the best score."
    parser.add_argument("--threshold", type=float, help=text)


def run(values: Namespace) -> None:
    from sc2agents.compare import compare

    tables = compare(*values.runs, out=values.out, threshold=values.threshold)
    encoding = sys.stdout.encoding or "utf-8"  # which may lack the script of a run's name
    print(tables.encode(encoding, "backslashreplace").decode(encoding))
    for file in values.out:
        print(f"Wrote {file}", file=sys.stderr)
