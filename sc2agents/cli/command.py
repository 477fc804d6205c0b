"""What a subcommand is made of. Modules in this package import the heavy ones only when run."""

import dataclasses
from collections.abc import Callable
from typing import Any

from absl import flags

Flags = flags.FlagValues


@dataclasses.dataclass(frozen=True)
class Command:
    summary: str
    arguments: str  # as shown in the usage line: "AGENT" is one, "RUN..." one or more
    define_flags: Callable[[Flags], None]
    run: Callable[[list[str], Flags], int | None]  # may return an exit status


def define_strings(values: Flags, **helps: str) -> None:
    """Flags that default to None. The library checks their values, as it does for Python."""
    for name, text in helps.items():
        flags.DEFINE_string(name, None, text, flag_values=values)


def given(values: Flags, *names: str) -> dict[str, Any]:
    """Those of the named flags that have a value."""
    return {name: values[name].value for name in names if values[name].value is not None}


def imports(values: Flags) -> str:
    """The --import flags again, for a command that is suggested next."""
    return "".join(f" --import={name}" for name in getattr(values, "import"))


def define_set(values: Flags) -> None:
    text = "KEY=VALUE: any other option, as listed in docs/options.md. May be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)


def settings(values: Flags) -> dict[str, Any]:
    """The options given with --set. KEY.NAME=VALUE sets one entry of a mapping."""
    from sc2agents.options import DEFAULT
    from sc2agents.runs.config_file import parse
    from sc2gym.errors import UsageError

    options: dict[str, Any] = {}
    for assignment in values.set:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, as in --set gamma=0.99, not {assignment!r}.")
        value = parse(text, f"--set {assignment}")
        key, dot, entry = key.strip().partition(".")
        if dot:
            earlier = options.get(key)
            value = (earlier if isinstance(earlier, dict) else {}) | {entry: value}
        options[key] = DEFAULT if value is None else value
    return options
