"""What every stored format needs: all-or-nothing writes, text decoding and a version check."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from sc2gym.errors import UsageError

_SECONDS_FOR_A_READER = 5.0


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever interrupts this, `path` holds either its old contents or all of `data`."""
    with _drafting(path, ".partial") as draft:
        draft.write_bytes(data)


def write_file(path: Path, data: bytes) -> None:
    """The same for a file that the user asked for, with any failure put in words."""
    with writing(path):
        write_atomically(path, data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path with the same suffix, which becomes `path` only if the block ends well."""
    with writing(path), _drafting(path, f".partial{path.suffix}") as draft:
        yield draft


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make room for a file that the user asked for, and put any failure in words."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"Cannot write {path}: {reason}. Choose another path.") from None


@contextlib.contextmanager
def _drafting(path: Path, ending: str) -> Iterator[Path]:
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay what it is
        yield path
        return
    path = Path(os.path.realpath(path))  # a link stays a link
    draft = path.with_name(f".{path.name}{ending}")
    try:
        draft.unlink(missing_ok=True)  # one in a folder from elsewhere could be a link
        yield draft
        with draft.open("rb+") as file:  # some disks say that they are full only now
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        _replace_when_free(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _replace_when_free(draft: Path, path: Path) -> None:
    """Windows replaces no file that a reader or a virus scanner has open."""
    deadline = time.monotonic() + _SECONDS_FOR_A_READER
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(0.05)
    return os.replace(draft, path)


def decoded(data: bytes) -> str:
    """Text as editors and spreadsheets save it: by its byte order mark, or else as listed."""
    from bs4 import UnicodeDammit  # slow to import

    if not data:  # of which it would warn
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def quoted(path: str | Path) -> str:
    """As one word of a command that the user can paste into this system's shell."""
    text = str(path)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\-]+", text):
        return text
    # cmd.exe knows only double quotes, and expands %NAME% even inside them.
    parts = text.split("%") if text.count("%") > 1 else [text]
    return "^%".join('"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", part) + '"' for part in parts)


def check_format(found: object, newest: int, path: Path) -> None:
    if type(found) is not int or not 1 <= found <= newest:
        raise UsageError(
            f"{path} is in format {found!r}, but this version of sc2agents reads up to format "
            f"{newest}. Upgrade sc2agents."
        )
