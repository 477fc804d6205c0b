"""sc2agents compare"""

import sys

from absl import flags

from sc2agents.cli.command import Command, Flags


def _define_flags(values: Flags) -> None:
    text = "Also write a report (.html, .md, .csv, .tex) or plots (.svg, .png, .pdf). May repeat."
    flags.DEFINE_multi_string("out", [], text, flag_values=values)
    text = "The training score to time the runs to. Default: 90% of the way to the best score."
    flags.DEFINE_float("threshold", None, text, flag_values=values)


def _run(arguments: list[str], values: Flags) -> None:
    from sc2agents.compare import compare

    tables = compare(*arguments, out=values.out, threshold=values.threshold)
    encoding = sys.stdout.encoding or "utf-8"  # which may lack the script of a run's name
    print(tables.encode(encoding, "backslashreplace").decode(encoding))
    for file in values.out:
        print(f"Wrote {file}", file=sys.stderr)


COMMAND = Command(
    "Compare runs or sweeps over their seeds. Add scripted, random or pretrained for reference.",
    "RUN_OR_SWEEP...",
    _define_flags,
    _run,
)
