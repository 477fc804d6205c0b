"""Short clips of the agent in TensorBoard, as it trains."""

import contextlib
import copy
import io
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from sc2agents.agents import Agent
from sc2agents.replay.video import write_gif
from sc2agents.runs.events import Events
from sc2agents.runs.metrics import Row
from sc2gym.batch import Array
from sc2gym.games import Glimpse

_MOMENTS = (0.3, 0.6, 0.95)  # as shares of the budget
_FRAMES, _SIZE, _FPS = 32, 192, 8
_SHARE_OF_TIME = 0.015
_SECONDS_GUESSED = 0.15  # for the first clip; later ones go by the last one's


class Clips:
    """A callback for `train`, which skips any clip that would take too much of the run's time.

    It plays its own game with a copy of the agent, so the run's random streams are untouched.
    """

    def __init__(self) -> None:
        self._shown: float | None = None  # the share of the run up to which clips are made
        self._seconds_each, self._seconds_spent = _SECONDS_GUESSED, 0.0

    def __call__(self, row: Row, agent: Agent) -> None:
        done = row["steps"] / agent.config.run.steps
        self._shown = done if self._shown is None else self._shown
        is_due = any(self._shown < moment <= done for moment in _MOMENTS)
        has_time = _SHARE_OF_TIME * row["seconds"] - self._seconds_spent >= self._seconds_each
        if not (is_due and has_time and agent.config.run.backend == "sim"):
            return
        self._shown, began = done, time.monotonic()
        if agent.source().is_game:
            with torch.random.fork_rng(devices=[]):
                frames = itertools.islice(self._play(copy.deepcopy(agent)), _FRAMES)
                _write(frames, Path(agent.name, "clips"), row["steps"])
        self._seconds_each = time.monotonic() - began
        self._seconds_spent += self._seconds_each

    def _play(self, agent: Agent) -> Iterator[Array]:
        """Always the same opening, so that the clips show what has changed."""
        agent.reset()
        agent.seed(0)
        with agent.make_env() as env:
            game: Any = env.unwrapped
            observation, _ = env.reset(seed=0)
            is_over = False
            while not is_over:
                yield game.picture(0, _SIZE)
                waiting: list[Glimpse] = []
                with game.watching(waiting.append):
                    observation, _, terminated, truncated, _ = env.step(agent.act(observation))
                is_over = terminated or truncated
                yield from (game.picture(0, _SIZE, glimpse) for glimpse in waiting)


def _write(frames: Iterator[Array], folder: Path, steps: int) -> None:
    """In a folder of their own, since TensorBoard follows only a folder's newest file."""
    write_gif(gif := io.BytesIO(), frames, _FPS)
    folder.mkdir(exist_ok=True)
    with contextlib.closing(Events(folder, steps)) as events:
        events.add_gif("clip", gif.getvalue(), _SIZE, steps)
