"""The live window of render_mode="human"."""

import os
import time
import warnings
from collections.abc import Callable
from typing import Any

from sc2gym.batch import Array

SIZE = 640
_INVISIBLE_DRIVERS = ("offscreen", "dummy")  # what SDL falls back on when there is no display


class NoDisplay(RuntimeError):
    """There is nowhere to put a window."""


def open_display(title: str, size: tuple[int, int]) -> Any:
    """pygame, with its one window open."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM only closes the window
    import pygame

    try:
        pygame.display.init()
        driver = pygame.display.get_driver()
        if driver in _INVISIBLE_DRIVERS and driver != os.environ.get("SDL_VIDEODRIVER"):
            raise pygame.error("none was found")
        pygame.display.set_mode(size)
        pygame.display.set_caption(title)
    except pygame.error as error:
        pygame.display.quit()
        raise NoDisplay(error) from None
    return pygame


class Window:
    """Opens with the first frame. With no display, or once its user closes it, it does nothing."""

    def __init__(self, title: str, fps: float) -> None:
        self._title, self._interval = title, 1 / fps
        self._pygame: Any = None
        self._is_dismissed = False
        self._due = 0.0

    def show(self, frame: Callable[[int], Array]) -> None:
        """Show `frame(size)`, no sooner than the frame rate allows."""
        # pygame has one window, which another environment may have closed.
        is_open = self._pygame is not None and self._pygame.display.get_init()
        if not is_open and not self._is_dismissed:
            self._open()
        if self._is_dismissed:
            return
        pygame = self._pygame
        screen = pygame.display.get_surface()
        picture = frame(SIZE)
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + self._interval
        screen.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self._is_dismissed = True
            self.close()

    def close(self) -> None:
        if self._pygame is not None:
            self._pygame.display.quit()
            self._pygame = None

    def _open(self) -> None:
        try:
            self._pygame = open_display(self._title, (SIZE, SIZE))
        except NoDisplay as error:
            self._is_dismissed, self._pygame = True, None
            warnings.warn(
                f'render_mode="human" needs a display ({error}), so nothing is shown. Use '
                'render_mode="rgb_array", or `sc2agents watch`.',
                stacklevel=2,
            )
