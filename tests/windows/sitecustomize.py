"""Windows' rules, for every Python that starts with this folder on its path.

Our own modules see the standard library as it is on Windows. Other packages need the real one.
Files under $WINDOWS_DRIVE, pipes and processes follow Windows' rules for everybody.
"""

import builtins
import contextlib
import errno
import fcntl
import multiprocessing.connection
import multiprocessing.process
import os
import re
import sys
import termios
import traceback
import types
import warnings
from pathlib import Path

import psutil

OURS = r"sc2agents|sc2gym|__main__"
DRIVE = os.environ["WINDOWS_DRIVE"]
FIRST_PROCESS = psutil.Process(int(os.environ.setdefault("WINDOWS_PID", str(os.getpid()))))

MISSING_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
MISSING_NAMES = {
    "os": r"fork.*|killpg|[gs]et(e?[ug]id|pgid|pgrp|sid|priority)|sched_.*|nice|sysconf"
    r"|confstr|uname|getloadavg|statvfs|mkfifo|memfd_create|posix_.*|pread|pwrite|wait[34]?"
    r"|register_at_fork|O_(DIRECTORY|NOFOLLOW|NONBLOCK|CLOEXEC)|WNOHANG",
    "signal": r"SIG(?!(ABRT|FPE|ILL|INT|SEGV|TERM|_DFL|_IGN)$).*|pthread_.*|alarm|pause|setitimer",
    "select": r"e?poll",
    "socket": r"AF_UNIX",
}


def refuse(error):
    def call(*arguments, **options):
        raise error

    return call


OTHER_VALUES = {
    "sys": {"platform": "win32"},
    "os": {"name": "nt"},
    "platform": {
        "system": lambda: "Windows",
        # It opens sys.executable, which in the Microsoft Store's Python is an alias.
        "libc_ver": refuse(OSError(errno.EINVAL, "Invalid argument")),
    },
    "ctypes": {"CDLL": refuse(TypeError("there is no C library by that name"))},
}


class OnWindows(types.ModuleType):
    def __getattr__(self, name):
        if re.fullmatch(MISSING_NAMES.get(self.__name__, ""), name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r} on Windows")
        values = OTHER_VALUES.get(self.__name__, {})
        return values[name] if name in values else getattr(sys.modules[self.__name__], name)


def windows_import(name, globals=None, *arguments, real=builtins.__import__, **options):
    is_ours = re.match(OURS, (globals or {}).get("__name__") or "")
    if is_ours and name in MISSING_MODULES:
        raise ModuleNotFoundError(f"No module named {name!r} on Windows")
    module = real(name, globals, *arguments, **options)
    if is_ours and name == "torch":
        module.multiprocessing.set_sharing_strategy("file_system")
    return OnWindows(name) if is_ours and name in MISSING_NAMES | OTHER_VALUES else module


def is_open(path):
    """Or mapped into memory, or holding a file that is."""
    for process in (FIRST_PROCESS, *FIRST_PROCESS.children(recursive=True)):
        with contextlib.suppress(psutil.Error, OSError):
            held = [file.path for file in process.open_files()]
            held += re.findall(r"/.*", Path(f"/proc/{process.pid}/maps").read_text("utf-8"))
            if any(f"{name}/".startswith(f"{path}/") for name in held):
                return True
    return False


def on_drive(*names):
    paths = [os.path.abspath(os.fsdecode(name)) for name in names if not isinstance(name, int)]
    return [path for path in paths if path.startswith(DRIVE)]


def audit(event, arguments):
    if event == "os.fork":
        raise OSError("Windows cannot fork")
    if event in ("os.rename", "os.remove") and not called_by("filelock", "tempfile"):
        for path in filter(is_open, on_drive(*arguments[:2])):
            raise PermissionError(errno.EACCES, "The file is used by another process", path)
    if event in ("open", "os.mkdir"):
        for path in on_drive(arguments[0]):
            if re.search(r'[<>:"|?*]|[. ]$', path):
                raise OSError(errno.EINVAL, "Invalid argument", path)
            if event == "open" and os.path.isdir(path) and not called_by("shutil", "tempfile"):
                raise PermissionError(errno.EACCES, "Permission denied", path)


def called_by(*packages):
    """These have other code for Windows than what runs here."""
    frames = traceback.walk_stack(None)
    return any(frame.f_globals.get("__name__", "").startswith(packages) for frame, _ in frames)


def rename(source, target, real=os.rename):
    if os.path.exists(target):
        raise FileExistsError(errno.EEXIST, "Cannot create a file that already exists", target)
    real(source, target)


def poll(pipe, timeout=0.0, real=multiprocessing.connection.Connection.poll):
    is_ready = real(pipe, timeout)
    if is_ready and not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        raise BrokenPipeError(errno.EPIPE, "The pipe has been ended")
    return is_ready


builtins.__import__ = windows_import
sys.addaudithook(audit)
os.rename = rename
multiprocessing.connection.Connection.poll = poll
multiprocessing.process.BaseProcess.terminate = multiprocessing.process.BaseProcess.kill
# With PYTHONWARNDEFAULTENCODING set: text with no stated encoding would be cp1252 there.
warnings.filterwarnings("error", category=EncodingWarning, module=OURS)
warnings.filterwarnings("ignore", category=EncodingWarning, append=True)
