"""Runs one game, and kills it when the process that asked for it has gone, however that went.

A script, which imports nothing of ours so that it starts at once. Its job arrives on standard
input as one line of JSON. Any further input, or the end of it, means stop.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1
_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, _JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 9, 0x2000


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 64-bit Windows lays it out."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("limit_flags", ctypes.c_uint32),
        ("other_limits_and_counters", ctypes.c_uint64 * 15),
    )


def signal_on_parent_death(number: int) -> None:
    """On Linux, have this process signalled when the thread that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def _take_children_along() -> None:
    """On Windows, join a job whose processes are killed when its one handle, ours, is closed."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = _JobLimits(limit_flags=_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        kernel.SetInformationJobObject(
            job, _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        )
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))


def _kill(game: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            game.kill()
        else:
            os.killpg(game.pid, signal.SIGKILL)  # the program may be a wrapper script


def _watch(owner: int, game: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        os.read(0, 1)
    else:
        # A fork of the owner can hold the pipe open, so watch the owner itself too.
        while os.getppid() == owner and not select.select([0], [], [], 0.5)[0]:
            pass
    _kill(game)


def main() -> None:
    line = b""
    while (byte := os.read(0, 1)) not in (b"\n", b""):  # unbuffered: a stop may follow at once
        line += byte
    job = json.loads(line)
    try:
        # The guard may be killed along with its owner, as by `killall -9 python`.
        if sys.platform == "win32":
            _take_children_along()
            game = subprocess.Popen(job["command"], stdin=subprocess.DEVNULL)
        else:
            game = subprocess.Popen(
                job["command"],
                stdin=subprocess.DEVNULL,
                process_group=0,
                preexec_fn=lambda: signal_on_parent_death(signal.SIGKILL),
            )
        threading.Thread(target=_watch, args=(job["owner"], game), daemon=True).start()
        print(f"(exit status {game.wait()})")
        _kill(game)
    except OSError as error:
        print(error)
    finally:
        shutil.rmtree(job["temp_folder"], ignore_errors=True)


if __name__ == "__main__":
    main()
