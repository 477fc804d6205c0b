"""What the algorithms that learn from a log share."""

import abc
from typing import Any, ClassVar, TypeVar

from pydantic import Field
from torch import Tensor

from sc2agents.datasets.roles import Given
from sc2agents.learner import Learner, LearnerOptions
from sc2agents.networks.network import Network
from sc2agents.networks.support import Support
from sc2agents.optimiser import Optimiser
from sc2agents.rollout import Inputs, Rollout


class LoggedOptions(LearnerOptions):
    # No game is played, so these two are not options here.
    games: ClassVar[int] = 0  # type: ignore[misc]
    unroll: ClassVar[int] = 0  # type: ignore[misc]

    batch_size: int = Field(128, ge=1, le=65_536)
    n_step: int = Field(1, ge=1, le=100)  # logged rewards in a target, before it bootstraps
    max_grad_norm: float = Field(10.0, gt=0)
    validation_share: float = Field(0.1, ge=0, le=0.9)  # of the episodes
    num_actions: int | None = Field(None, ge=1, le=16_384)  # of a CSV
    time_limit: int | None = Field(None, ge=0)  # of a CSV: the length of an episode that timed out
    columns: Given = {}  # of a CSV: which hold what, where their names do not say  # noqa: RUF012


OptionsT = TypeVar("OptionsT", bound=LoggedOptions)


class LoggedLearner(Learner[OptionsT]):
    """Its rollouts are stretches of the log, `n_step` long."""

    models_behaviour: ClassVar[bool] = False
    # Whether the lowest validation loss marks the best agent. A small Bellman error does not.
    validation_chooses: ClassVar[bool] = False

    def __init__(self, network: Network, optimiser: Optimiser, options: OptionsT) -> None:
        super().__init__(network, optimiser, options)
        self.support = Support(network, self.models_behaviour)

    @abc.abstractmethod
    def validation_losses(self, rollout: Rollout) -> Tensor:
        """[N]: the loss on the first step of each stretch. Nothing is learned."""

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"support": self.support.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.support.load_state_dict(state["support"])


def first_inputs(rollout: Rollout) -> Inputs:
    return {name: stacked[0] for name, stacked in rollout.inputs.items()}
