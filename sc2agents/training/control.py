"""What a user may add to a run: scores along the way, and callbacks."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from sc2agents.agents import Agent, TrainedAgent
from sc2agents.envs.environments import EnvFunction
from sc2agents.evaluation import Result
from sc2agents.runs.metrics import MetricsLog, Row
from sc2agents.training.loop import Run
from sc2gym.errors import UsageError

Callback = Callable[[Row, Agent], Any]
BEST = "best.pt"
_SEED = 999  # not the final score's, so that the episodes which choose an agent do not score it


class PeriodicEvaluation:
    """Scores a copy of the agent each `eval_every` steps and at the end, and keeps the best.

    It plays the same episodes each time, so that two scores differ only by the agent.
    """

    def __init__(
        self, run: Run, function: EnvFunction | None, score: Callable[[Agent, int], list[Result]]
    ) -> None:
        self._function, self._score = function, score
        self._scored_at = run.counters.steps

    def __call__(self, run: Run, log: MetricsLog) -> Row:
        """What to add to the next row of metrics: nothing, unless a score is due."""
        steps, every, total = run.counters.steps, run.config.run.eval_every, run.config.run.steps
        if not every or (steps // every == self._scored_at // every and steps < total):
            return {}
        self._scored_at, checkpoint = steps, run.checkpoint()
        with torch.random.fork_rng(devices=[]):
            agent = TrainedAgent(str(run.folder.path), checkpoint, function=self._function)
            means = {result.env: result.mean for result in self._score(agent, _SEED)}
        by_map = {f"eval_score/{name}": means[name] for name in run.config.maps}
        mean = _typical(list(means.values()))
        if mean > log.best_eval_score:
            # The copy's weights, since A3C's workers have gone on changing the run's.
            scored = dataclasses.replace(checkpoint, weights=agent.network.state_dict())
            scored.save(run.folder.path / BEST)
        return {"eval_score": mean} | by_map


def _typical(scores: list[float]) -> float:
    """Like a geometric mean, in which each map counts alike, but it takes scores of any sign."""
    return float(np.sinh(np.arcsinh(scores).mean())) if len(scores) > 1 else scores[0]


class Callbacks:
    """An observer that shows each row to the user's functions. One that answers True stops it."""

    def __init__(self, callbacks: Sequence[Callback], function: EnvFunction | None) -> None:
        if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
            raise UsageError(
                f"callbacks is a list of functions of (row, agent), not {callbacks!r}."
            )
        self._callbacks, self._function = callbacks, function
        self._agent: TrainedAgent | None = None

    def __call__(self, run: Run, log: MetricsLog, row: Row) -> bool:
        answers = [callback(dict(row), self._live_agent(run)) for callback in self._callbacks]
        # Not any truthy value: a callback that only writes the row somewhere may return a count.
        return any(isinstance(a, bool | np.bool_ | torch.Tensor) and a for a in answers)

    def _live_agent(self, run: Run) -> Agent:
        if self._agent is None:
            name, network = str(run.folder.path), run.learner.network
            self._agent = TrainedAgent(name, run.checkpoint(), str(network.device), self._function)
            self._agent.network = network
        self._agent.train_steps, self._agent.moments = run.counters.steps, run.moments
        return self._agent
