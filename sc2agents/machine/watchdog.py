"""Ends a wait in this very process, which no other process could end in good order."""

import contextlib
import logging
import math
import signal
import sys
import threading
from collections.abc import Iterator

from sc2agents.errors import RunFailed

_TICK_SECONDS = 0.5  # counted one by one, so that time spent under Ctrl-Z is not
_log = logging.getLogger(__name__)


class Watchdog:
    """Raises `RunFailed` in the main thread. Where no signal can do that, it logs the error."""

    def __init__(self, message: str) -> None:
        self._message, self._left = message, math.inf
        self._closed, self._undo = threading.Event(), contextlib.ExitStack()
        self._can_raise = False
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGVTALRM, self._raise) or signal.SIG_DFL
            self._undo.callback(signal.signal, signal.SIGVTALRM, before)
            self._can_raise = True
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        self._undo.callback(thread.join)

    @contextlib.contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        self._left = seconds
        try:
            yield
        finally:
            self._left = math.inf

    def close(self) -> None:
        self._closed.set()
        self._undo.close()

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            self._left -= _TICK_SECONDS
            if self._left < 0:
                self._left = math.inf
                if sys.platform != "win32" and self._can_raise:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGVTALRM)
                else:
                    _log.error(self._message)

    def _raise(self, *_: object) -> None:
        raise RunFailed(self._message)
