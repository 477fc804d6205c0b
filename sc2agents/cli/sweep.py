"""Train algorithms x options x seeds at an equal budget."""

import re
from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_set, define_strings, given, settings

_FLAGS = {
    "steps": "The budget of every run, such as 200k. Default: the recipe's.",
    "recipe": "As in train. Every algorithm gets the same.",
    "network": "As in train. Default: the recipe's.",
    "backend": "sim, our simulator (the default), or sc2, the real game.",
    "device": "auto, cpu or cuda: where the learners run.",
    "learners": "Processes that each play and learn, in each a2c or ppo run. Default: 1.",
    "actors": "Processes that play in each run. Default: each algorithm's.",
    "ray": "Spread the runs over Ray: HOST:PORT, auto or local. See docs/performance.md.",
    "config": "A YAML file of options for every run.",
    "out": "A folder for the sweep. Give it again to go on. Required.",
}


def define(parser: ArgumentParser) -> None:
    for name, default, text in (
        ("env", "MoveToBeacon", "Minigames or Gymnasium ids, with commas between."),
        ("algos", "a2c,ppo", "Any of a2c, a3c, ppo, impala, dqn or your own, with commas between."),
        ("seeds", "5", "How many, counting from 0. Or a list, such as 7,8,9."),
    ):
        parser.add_argument(f"--{name}", default=default, help=text)
    define_strings(parser, **_FLAGS)
    parser.add_argument("--cores", type=int, help="How many to keep busy. Default: all.")
    text = "KEY=A,B,C: values of an option, to try in every combination. May be repeated."
    parser.add_argument("--grid", action="append", default=[], help=text)
    define_set(parser)


def _grid(assignments: list[str]) -> dict[str, list[object]]:
    """Each value is read as by --set. One that is a list goes in brackets."""
    from sc2agents.runs.config_file import parse
    from sc2gym.errors import UsageError

    grid: dict[str, list[object]] = {}
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        if not key.strip() or not text.strip():
            raise UsageError(f"--grid takes KEY=A,B,C, as in gamma=0.9,0.99, not {assignment!r}.")
        values = parse(f"[{text}]", f"--grid {assignment}")
        grid.setdefault(key.strip(), []).extend(values)
    return grid


def run(values: Namespace) -> int:
    from sc2gym.errors import UsageError

    if not values.out:
        raise UsageError("sweep needs a folder for its runs, such as --out=runs/sweep.")
    if not re.fullmatch(r"( *\d{1,19} *,)* *\d{0,19} *", values.seeds) or not values.seeds.strip():
        raise UsageError(f"--seeds takes a count, or a list like 7,8,9, not {values.seeds!r}.")
    numbers = [int(number) for number in re.findall(r"\d+", values.seeds)]
    from sc2agents.files import quoted
    from sc2agents.sweep import sweep

    options = settings(values)
    if "env" in options:
        raise UsageError("A sweep sets each run's env itself. Use --env.")
    options |= given(values, "env", "algos", "cores", *_FLAGS)
    options["seeds"] = numbers if "," in values.seeds else numbers[0]
    options["grid"] = _grid(values.grid)
    errors = sweep(**options)
    print(f"\nNext, try:\n  sc2agents compare {quoted(values.out)} --out=report.html")
    return int(any(errors.values()))
