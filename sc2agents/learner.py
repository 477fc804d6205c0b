"""What an algorithm offers a runner. Neither knows anything else of the other."""

import abc
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field
from torch import Tensor

from sc2agents.health import Gauges
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser, OptimiserOptions, Turn
from sc2agents.rollout import Rollout
from sc2gym.batch import MAX_GAMES

Statistics = dict[str, Tensor]  # scalars for the log


class LearnerOptions(OptimiserOptions):
    games: int = Field(16, ge=1, le=MAX_GAMES)  # whose experience makes one update
    unroll: int = Field(8, ge=1, le=10_000)  # steps of each game in one update
    gamma: float = Field(0.99, ge=0, le=1)


OptionsT = TypeVar("OptionsT", bound=LearnerOptions)


class Learner(abc.ABC, Generic[OptionsT]):
    # Whether the network's logits are action values, to be maximised, and not a policy to sample.
    learns_action_values: ClassVar[bool] = False

    def __init__(self, network: Network, optimiser: Optimiser, options: OptionsT) -> None:
        self.network, self.optimiser, self.options = network, optimiser, options
        self.gauges = Gauges(network, options.gamma, has_policy=not self.learns_action_values)

    @abc.abstractmethod
    def update(self, rollout: Rollout, progress: float) -> Statistics:
        """Learn from a rollout, `progress` (0 to 1) of the way through training."""

    def onward(self, progress: float) -> float:
        """For a schedule of exploration: `progress`, but it does not go back when a run is given
        more steps, and reaches 1 by `exploration_steps`."""
        return self.optimiser.turn.onward(progress)

    def turn_at(self, turn: Turn) -> None:
        self.optimiser.turn = turn

    def epsilon(self, progress: float) -> float | None:
        """How often actors should act at random; None has them sample from the policy."""
        return None

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Take over the weights of a network that has been trained already."""
        self.network.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        """Everything but the network that a resumed run needs: tensors and plain values only."""
        return {"optimiser": self.optimiser.state_dict(), "turn": list(self.optimiser.turn)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state["optimiser"])
        self.turn_at(Turn(*state.get("turn", ())))
