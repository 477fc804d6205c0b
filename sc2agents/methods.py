"""The one table that pairs each algorithm with a way of getting experience."""

from typing import Any, Literal, NamedTuple

from sc2agents.algorithms.a2c import A2C, A2COptions
from sc2agents.algorithms.a3c import A3COptions
from sc2agents.algorithms.bc import BC, BCOptions
from sc2agents.algorithms.bcq import BCQ, BCQOptions, OfflineDQN, OfflineDQNOptions
from sc2agents.algorithms.dqn import DQN, DQNOptions
from sc2agents.algorithms.impala import Impala, ImpalaOptions
from sc2agents.algorithms.ppo import PPO, PPOOptions
from sc2agents.learner import Learner, LearnerOptions


class Method(NamedTuple):
    learner: type[Learner[Any]]
    options: type[LearnerOptions]
    runner: Literal["in_step", "hogwild", "asynchronous", "dataset"]


METHODS = {
    "a2c": Method(A2C, A2COptions, "in_step"),
    "a3c": Method(A2C, A3COptions, "hogwild"),
    "ppo": Method(PPO, PPOOptions, "in_step"),
    "impala": Method(Impala, ImpalaOptions, "asynchronous"),
    "dqn": Method(DQN, DQNOptions, "in_step"),
}
OFFLINE_METHODS = {
    "bc": Method(BC, BCOptions, "dataset"),
    "dqn": Method(OfflineDQN, OfflineDQNOptions, "dataset"),
    "bcq": Method(BCQ, BCQOptions, "dataset"),
}
