"""Keeps compiled code on disk, under a digest of everything that it was made from.

Numba's own cache watches one file per function, by path, so it would miss an edit to a rule that
the function calls. This one cannot go stale, and every copy of the same source shares it.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import filelock
import llvmlite.binding
import numba
import platformdirs

Code = TypeVar("Code")

_PACKAGE = Path(__file__).parent
_LOCK_SECONDS = 300
_SEAL_BYTES = hashlib.sha256().digest_size


def source_digest(package: Path) -> str:
    tables = [package.parent / "spec.py", package.parent / "functions.csv"]
    digest = hashlib.sha256()
    for path in [*tables, *sorted(package.rglob("*.py"))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


# Taken at import, so that it describes the code in memory even if the files are edited later.
_SOURCE = source_digest(_PACKAGE)


def _processor_features() -> str:
    try:
        return llvmlite.binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system
        return ""


def folder() -> Path:
    root = os.environ.get("SC2GYM_CACHE_DIR") or platformdirs.user_cache_dir("sc2gym", False)
    config: Any = numba.config
    toolchain = (
        numba.__version__,
        llvmlite.__version__,
        sys.implementation.cache_tag,
        llvmlite.binding.get_process_triple(),
        config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        config.CPU_FEATURES or _processor_features(),
        bool(config.ENABLE_AVX),
        bool(config.BOUNDSCHECK),
        repr(config.OPT),
    )
    return Path(root) / hashlib.sha256(repr((_SOURCE, toolchain)).encode()).hexdigest()[:24]


def fetch(
    name: str,
    build: Callable[[], Code],
    store: Callable[[Code], bytes],
    restore: Callable[[bytes], Code],
) -> Code:
    """The stored code called `name`, or else what `build` makes, stored if the disk allows."""
    path = folder() / f"{name}.bin"
    if payload := _read(path):
        return restore(payload)
    with contextlib.ExitStack() as stack:
        # The lock only saves work: of processes that start together, one compiles.
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), _LOCK_SECONDS))
        if payload := _read(path):
            return restore(payload)
        code = build()
        with contextlib.suppress(OSError):
            payload = store(code)
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        return code


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    seal, payload = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
    return payload if hashlib.sha256(payload).digest() == seal else None
