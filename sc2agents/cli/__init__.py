"""The command line: the only place with flags."""

import argparse
import atexit
import contextlib
import errno
import gc
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, NoReturn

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

COMMANDS: dict[str, ModuleType] = {
    "train": train,
    "eval": evaluate,
    "watch": watch,
    "play": play,
    "record": record,
    "replay": replay,
    "sweep": sweep,
    "compare": compare,
    "offline": offline,
    "list": listing,
    "doctor": doctor,
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(argv: list[str] | None = None) -> NoReturn:
    if argv is None:  # the process is ours
        argv = sys.argv[1:]
        _collect_less_garbage()
    sys.exit(_run(["--help"] if argv in ([], ["help"]) else argv))


def _collect_less_garbage() -> None:
    """Importing torch and Numba makes a million lasting objects. By default Python searches them
    for garbage again and again, and once more at exit, which costs every command seconds."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def _run(argv: list[str]) -> int:
    values = _parse(argv)
    from sc2agents.errors import Interrupted, RunFailed  # these load Gymnasium; --help need not
    from sc2agents.registry import imported
    from sc2gym import UsageError

    try:
        with _showing_log(), imported(getattr(values, "import")):
            status = COMMANDS[values.command].run(values) or 0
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
    except OSError as error:
        if error.errno not in _NO_ROOM and "No usable temporary directory" not in str(error):
            raise
        return _fail(f"error: {error.strerror}. Make room on the disk, or set TMPDIR.", 2)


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


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="sc2agents", epilog="See also: sc2agents COMMAND --help")
    parser.add_argument("--version", action=_Version, nargs=0, help="Print the version.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.define(command)
        text = "A module of your own to import first, such as mine for ./mine.py. May be repeated."
        command.add_argument("--import", action="append", default=[], metavar="MODULE", help=text)
    if not argv[0].startswith("-") and argv[0] not in COMMANDS:
        parser.refuse_unknown("command", argv[0], COMMANDS)
    values, extra = parser.parse_known_args(argv)
    command = commands.choices[values.command]
    if extra and extra[0].startswith("-"):
        command.refuse_unknown("flag", extra[0].partition("=")[0], command._option_string_actions)
    elif extra:
        command.error(f"{values.command} has no place for {extra[0]!r}")
    return values


class _Parser(argparse.ArgumentParser):
    """A mistake gives one line, and not the whole usage."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=_Help, **options)

    def error(self, message: str) -> NoReturn:
        sys.exit(_fail(f"error: {message}. See: {self.prog} --help", 2))

    def refuse_unknown(self, kind: str, name: str, choices: Iterable[str]) -> NoReturn:
        from sc2gym.errors import unknown

        sys.exit(_fail(f"error: {unknown(kind, name, list(choices))}", 2))


class _Help(argparse.HelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        has_default = action.default not in (None, []) and action.nargs != 0
        return (action.help or "").replace("%", "%%") + " Default: %(default)s." * has_default


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from sc2gym import __version__  # which loads Gymnasium

        print(f"sc2agents {__version__}")
        parser.exit()
