"""What subcommands share.

Each is a module whose docstring is its summary, with `define(parser)` and `run(values)`, which may
return an exit status. It imports the heavy modules only when run.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any


def define_strings(parser: ArgumentParser, **helps: str) -> None:
    """Flags that default to None. The library checks their values, as it does for Python."""
    for name, text in helps.items():
        parser.add_argument(f"--{name}", help=text)


def given(values: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named flags that have a value."""
    return {name: value for name in names if (value := getattr(values, name)) is not None}


def imports(values: Namespace) -> str:
    """The --import flags again, for a command that is suggested next."""
    return "".join(f" --import={name}" for name in getattr(values, "import"))


def define_set(parser: ArgumentParser) -> None:
    text = "Any other option, as listed in docs/options.md. May be repeated."
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def settings(values: Namespace) -> dict[str, Any]:
    """The options given with --set. KEY.NAME=VALUE sets one entry of a mapping."""
    from sc2agents.options import assigned
    from sc2agents.runs.config_file import parse
    from sc2gym.errors import UsageError

    options: dict[str, Any] = {}
    for assignment in values.set:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, as in --set gamma=0.99, not {assignment!r}.")
        options = assigned(options, key.strip(), parse(text, f"--set {assignment}"))
    return options


def envs_for(values: Namespace) -> Sequence[str | None]:
    """Those that --env names, or else the maps of a run of several. None is the agent's own."""
    from sc2agents.agents.loading import built_in, find_checkpoint
    from sc2agents.envs.environments import maps_in

    if values.env or built_in(values.agent):
        return maps_in(values.env) or [values.env]
    return find_checkpoint(values.agent).interface.maps or [None]
