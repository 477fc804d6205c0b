"""The command line: the only place with flags."""

import atexit
import contextlib
import gc
import logging
import os
import sys
import textwrap
from collections.abc import Iterator
from typing import NoReturn

from absl import flags

from sc2agents.cli import (
    compare,
    doctor,
    evaluate,
    listing,
    offline,
    play,
    record,
    replay,
    sweep,
    train,
    watch,
)
from sc2agents.cli.command import Command, Flags
from sc2agents.errors import Interrupted, RunFailed

COMMANDS: dict[str, Command] = {
    "train": train.COMMAND,
    "eval": evaluate.COMMAND,
    "watch": watch.COMMAND,
    "play": play.COMMAND,
    "record": record.COMMAND,
    "replay": replay.COMMAND,
    "sweep": sweep.COMMAND,
    "compare": compare.COMMAND,
    "offline": offline.COMMAND,
    "list": listing.COMMAND,
    "doctor": doctor.COMMAND,
}
_HELP = ("-h", "-help", "--help", "--helpshort", "--helpfull")


def main(argv: list[str] | None = None) -> NoReturn:
    if argv is None:  # the process is ours
        argv = sys.argv[1:]
        _collect_less_garbage()
    if not argv or argv[0] in (*_HELP, "help"):
        print(_overview())
    elif argv[0] in COMMANDS and set(argv) & set(_HELP):
        print(_usage(argv[0]))
    else:
        sys.exit(_run(argv[0], argv[1:]))
    sys.exit(0)


def _collect_less_garbage() -> None:
    """Importing torch and Numba makes a million lasting objects. By default Python searches them
    for garbage again and again, and once more at exit, which costs every command seconds."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def _run(name: str, argv: list[str]) -> int:
    from sc2agents.registry import imported
    from sc2gym import UsageError, __version__
    from sc2gym.errors import check_choice, unknown

    if name == "--version":
        print(f"sc2agents {__version__}")
        return 0
    try:
        check_choice("command", name, COMMANDS)
        command, values = COMMANDS[name], _flags(name)
        try:
            arguments = values([name, *argv])[1:]
        except flags.UnrecognizedFlagError as error:
            raise unknown("flag", f"--{error.flagname}", [f"--{flag}" for flag in values]) from None
        except flags.Error as error:
            raise UsageError(f"{error}. See: sc2agents {name} --help") from None
        wanted = len(command.arguments.split())
        if len(arguments) < wanted or (len(arguments) > wanted and "..." not in command.arguments):
            raise UsageError(
                f"{name} takes {command.arguments or 'only flags'}, but got "
                f"{' '.join(arguments) or 'nothing'}. See: sc2agents {name} --help"
            )
        with _showing_log(), imported(getattr(values, "import")):
            status = command.run(arguments, values) or 0
        sys.stdout.flush()
        return status
    except UsageError as error:
        return _fail(f"error: {error}", 2)
    except RunFailed as error:
        return _fail(f"error: {error}", 1)
    except Interrupted as stop:
        return _fail(str(stop), 128 + stop.signal_number)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    except BrokenPipeError:  # as after `| head`; Python would try to flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _fail(message: str, status: int) -> int:
    print(f"sc2agents: {message}", file=sys.stderr)
    return status


@contextlib.contextmanager
def _showing_log() -> Iterator[None]:
    """Print our own messages once, whatever handlers other libraries put on the root logger."""
    handler = logging.StreamHandler()
    loggers = [logging.getLogger(package) for package in ("sc2agents", "sc2gym")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)
            logger.propagate = True


def _flags(name: str) -> Flags:
    values = flags.FlagValues()
    COMMANDS[name].define_flags(values)
    text = "A module of your own to import first, such as mine for ./mine.py. May be repeated."
    flags.DEFINE_multi_string("import", [], text, flag_values=values)
    return values


def _overview() -> str:
    rows = "\n".join(f"  {name:<9} {command.summary}" for name, command in COMMANDS.items())
    return f"usage: sc2agents COMMAND [flags]\n\n{rows}\n\nSee also: sc2agents COMMAND --help"


def _usage(name: str) -> str:
    command, values = COMMANDS[name], _flags(name)
    lines = [" ".join(f"usage: sc2agents {name} {command.arguments} [flags]".split())]
    lines += ["", command.summary, ""]
    for flag in (values[key] for key in values):
        text = flag.help.split(";\n")[0] + (f" Default: {flag.default}." if flag.default else "")
        lines.append(
            textwrap.fill(
                text, 100, initial_indent=f"  --{flag.name:<12} ", subsequent_indent=" " * 17
            )
        )
    return "\n".join(lines)
