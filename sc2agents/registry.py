"""The user's own code: its names, importing it, and sending it to other processes.

Only what the user types causes an import. A stored file names its modules, for the error message.
"""

import contextlib
import functools
import importlib
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from sc2gym.errors import UsageError

T = TypeVar("T")
MODULE_NAME = r"\w+(\.\w+)*"
REGISTRIES: dict[str, "Registry[Any]"] = {}  # by kind
IMPORTED: dict[str, str] = {}  # each module given with --import, and the folder it was given in


class Registry(dict[str, T]):
    """Things of one kind by name: ours, and those that the user adds."""

    def __init__(self, kind: str, built_in: Mapping[str, T]) -> None:
        super().__init__(built_in)
        self.kind, self._reserved = kind, {*built_in, "auto", "none"}
        self.sources: dict[str, Any] = {}  # the user's class or function behind each added name
        REGISTRIES[kind] = self

    def check_name(self, name: str) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(
                f'Give the {self.kind} a name of one word, as in @register_{self.kind}("mine"), '
                f"not {name!r}."
            )
        if name in self._reserved:
            raise UsageError(f"The {self.kind} {name!r} is built in. Give yours its own name.")

    def add(self, name: str, entry: T, source: Any) -> None:
        """It replaces an earlier one of that name, so that a notebook's cell can be run again."""
        self.check_name(name)
        self[name], self.sources[name] = entry, source

    def name_for(self, source: Any, register: Callable[[str], Callable[[Any], Any]]) -> Any:
        """Lets a class or function stand for its name. One that has none is registered now."""
        if not callable(source):
            return source
        for name, known in self.sources.items():
            if known is source:
                return name
        register(name := _own_name(source))(source)
        return name


def _own_name(source: Any) -> str:
    """Lambdas, closures and partials share names, so theirs end in a digest of what differs."""
    details: list[Any] = []
    while isinstance(source, functools.partial):
        details += [source.args, source.keywords]
        source = source.func
    name = getattr(source, "__name__", type(source).__name__).strip("<>")
    if (code := getattr(source, "__code__", None)) and (name == "lambda" or source.__closure__):
        cells = [cell.cell_contents for cell in source.__closure__ or ()]
        values = [*code.co_consts, *cells, *(source.__defaults__ or ())]
        details += [code.co_code, code.co_names]
        details += [value for value in values if isinstance(value, int | float | str)]
    return f"{name}-{zlib.crc32(repr(details).encode()):08x}" if details else name


def modules_behind(sources: Iterable[Any]) -> list[str]:
    """The modules that were given with --import, or that define these classes and functions."""
    modules = set(IMPORTED)
    for source in sources:
        while isinstance(source, functools.partial):
            source = source.func
        modules.add(str(source.__module__))
    return sorted(name for name in modules if re.fullmatch(MODULE_NAME, name))


def import_module(name: str, folder: str | None = None) -> None:
    """Import a module that the user named. It may lie in `folder`, by default the working one."""
    if name.endswith(".py") or not re.fullmatch(MODULE_NAME, name):
        raise UsageError(
            f"--import takes a module's name, such as mine for ./mine.py or examples.reward for "
            f"./examples/reward.py, not {name!r}."
        )
    folder = folder or os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that a stray random.py there shadows nothing
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"Cannot import {name!r}: {error}. It is looked for among the installed packages, "
            f"and in {folder}."
        ) from error
    own, found = Path(folder, f"{name}.py"), getattr(module, "__file__", None)
    if own.is_file() and not (found and own.samefile(found)):
        raise UsageError(f"Python already has a module named {name}. Rename {own}.")


@contextlib.contextmanager
def imported(names: Sequence[str]) -> Iterator[None]:
    """Import modules here, and meanwhile in every process that is sent work."""
    try:
        for name in names:
            import_module(name)
            IMPORTED[name] = os.getcwd()
        yield
    finally:
        IMPORTED.clear()


@contextlib.contextmanager
def suggesting(modules: Any) -> Iterator[None]:
    """Adds to a refusal which of `modules`, those that a stored run used, are missing here."""
    try:
        yield
    except UsageError as error:
        advice, listed = "", modules if isinstance(modules, list | tuple) else ()
        modules = [name for name in map(str, listed) if re.fullmatch(MODULE_NAME, name)]
        if missing := [name for name in modules if name not in sys.modules]:
            flags = " ".join(f"--import={name}" for name in missing)
            advice = f" The run used code of its own. If you trust that code, pass {flags}"
            advice += ", or in Python import it first."
        elif modules and str(error).startswith("Unknown"):
            advice = f" The run took it from {', '.join(modules)}. Register it by that name first."
        if advice in str(error):
            raise
        raise UsageError(f"{error}{advice}") from None


def pickled(job: Any) -> bytes:
    """For `pickle.loads` in another process, which first imports what the user imported here."""
    return pickle.dumps(_Parcel(dict(IMPORTED), cloudpickle.dumps(job)))


class _Parcel(NamedTuple):
    imports: dict[str, str]
    job: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.imports, self.job)


def _unpack(imports: dict[str, str], job: bytes) -> Any:
    for name, folder in imports.items():
        import_module(name, folder)
    IMPORTED.update(imports)
    return pickle.loads(job)
