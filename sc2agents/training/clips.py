"""Short clips of the agent in TensorBoard, as it trains."""

import io
import itertools
import time
from collections.abc import Iterator
from typing import Any

from sc2agents.agents import TrainedAgent
from sc2agents.envs.environments import EnvSource
from sc2agents.replay.video import write_gif
from sc2agents.runs.metrics import MetricsLog, Row
from sc2agents.training.loop import Run
from sc2gym.batch import Array
from sc2gym.games import Glimpse

_MOMENTS = (0.3, 0.6, 0.95)  # as shares of the budget
_FRAMES, _SIZE, _FPS = 32, 192, 8
_SHARE_OF_TIME = 0.015
_SECONDS_GUESSED = 0.15  # for the first clip; later ones go by the last one's


class Clips:
    """An observer of a run. It skips any clip that would take too much of the run's time.

    It plays its own game with a copy of the network, so the run's random streams are untouched.
    """

    def __init__(self, source: EnvSource, run: Run) -> None:
        self._source = source
        done = run.counters.steps / run.config.run.steps
        is_free = source.is_game and run.backend == "sim"
        self._moments = [moment for moment in _MOMENTS if moment > done and is_free]
        self._seconds_each, self._seconds_spent = _SECONDS_GUESSED, 0.0

    def __call__(self, run: Run, log: MetricsLog, row: Row) -> None:
        done = run.counters.steps / run.config.run.steps
        allowance = _SHARE_OF_TIME * run.counters.seconds - self._seconds_spent
        if not self._moments or done < self._moments[0] or allowance < self._seconds_each:
            return
        self._moments = [moment for moment in self._moments if moment > done]
        from tensorboard.compat.proto.summary_pb2 import Summary  # slow, but the log has loaded it

        began, gif = time.monotonic(), io.BytesIO()
        write_gif(gif, itertools.islice(self._play(run), _FRAMES), _FPS)
        image = Summary.Image(height=_SIZE, width=_SIZE, encoded_image_string=gif.getvalue())
        summary = Summary(value=[Summary.Value(tag="clip", image=image)])
        log.events._get_file_writer().add_summary(summary, run.counters.steps)
        self._seconds_each = time.monotonic() - began
        self._seconds_spent += self._seconds_each

    def _play(self, run: Run) -> Iterator[Array]:
        """Always the same opening, so that the clips show what has changed."""
        agent = TrainedAgent("clip", run.checkpoint())
        agent.seed(0)
        with self._source.make() as env:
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
