"""What the training loop asks of a runner."""

import dataclasses
import numbers
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, SupportsFloat

import numpy as np
from torch import Tensor

from sc2agents.learner import Learner
from sc2agents.rollout import Inputs, Rollout
from sc2gym.errors import UsageError


@dataclasses.dataclass
class Report:
    """What one update used and found."""

    steps: int
    scores: list[float]  # of the episodes that ended
    faults: int
    statistics: dict[str, SupportsFloat]  # a GPU's stay there until a row of the log is written
    shaped_returns: list[float] = dataclasses.field(default_factory=list)
    game_steps: int = 0  # that passed in the games: more than `steps`, if the agent waits
    map_index: int = 0
    moments: list[list[float]] = dataclasses.field(default_factory=list)  # one for each learner

    @classmethod
    def of(cls, rollout: Rollout, statistics: Mapping[str, Any]) -> "Report":
        """`rollout` is on the CPU."""
        scores, shaped = rollout.scores.numpy(), rollout.shaped_returns.numpy()
        played = ~(rollout.first[1:] | rollout.faults).numpy()  # `live`, and the detours
        return cls(
            steps=int(np.count_nonzero(played)),
            scores=scores[~np.isnan(scores)].tolist(),
            faults=int(np.count_nonzero(rollout.faults.numpy())),
            statistics={name: _number(name, value) for name, value in statistics.items()},
            moments=rollout.moments.mean(1).tolist() if rollout.moments.numel() else [],
            map_index=int(rollout.map_index[0, 0]),
            game_steps=int(rollout.waits.numpy()[played].sum()),
            shaped_returns=shaped[~np.isnan(shaped)].tolist(),
        )


def _number(name: str, value: Any) -> SupportsFloat:
    if isinstance(value, Tensor) and value.numel() == 1:
        return value.item() if value.is_cpu else value.detach()
    if isinstance(value, numbers.Real):
        return float(value)
    found = f"of shape {tuple(value.shape)}" if hasattr(value, "shape") else reprlib.repr(value)
    raise UsageError(f"Each statistic that update returns is one number, but {name!r} is {found}.")


def learn_from(
    learner: Learner[Any], rollout: Rollout, progress: float, sent: Sequence[Inputs] = ()
) -> Report:
    """One update, on the learner's device. `sent` is as in `Rollout.to`."""
    learner.network.return_scale.map_index = int(rollout.map_index[0, 0])
    on_device = rollout.to(learner.network.device, sent)
    figures = learner.gauges.read(rollout, on_device)
    with learner.network.tracking_inputs(on_device):
        statistics = learner.update(on_device, progress)
    if not isinstance(statistics, dict):
        raise UsageError(
            f"{type(learner).__name__}.update must return a dictionary of statistics, which may be "
            f"empty, not {reprlib.repr(statistics)}."
        )
    return Report.of(rollout, figures | statistics)


class Runner(Protocol):
    @property
    def restarts(self) -> int:
        """How many actors have been lost."""

    def advance(self, progress: float) -> list[Report]:
        """Work towards the next update, and report any that were made.

        It waits for other processes only briefly, so that the caller can save or stop.
        """

    def close(self) -> None: ...
