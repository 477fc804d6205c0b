"""Train, replay and compare reinforcement-learning agents on the StarCraft II minigames."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sc2agents.agents import Agent, load
    from sc2agents.algorithms.a2c import A2C
    from sc2agents.algorithms.dqn import DQN
    from sc2agents.algorithms.impala import Impala
    from sc2agents.algorithms.ppo import PPO
    from sc2agents.envs.wrappers import register_wrapper
    from sc2agents.errors import RunFailed
    from sc2agents.evaluation import Result, evaluate
    from sc2agents.methods import register_algorithm
    from sc2agents.networks import register_network
    from sc2agents.networks.cores import register_memory
    from sc2agents.offline.training import train_offline
    from sc2agents.replay.clips import Clips
    from sc2agents.replay.exporting import Episode, export
    from sc2agents.replay.recording import record
    from sc2agents.training.trainer import train
    from sc2gym import UsageError, __version__

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "Agent",
    "Clips",
    "Episode",
    "Impala",
    "Result",
    "RunFailed",
    "UsageError",
    "__version__",
    "evaluate",
    "export",
    "load",
    "record",
    "register_algorithm",
    "register_memory",
    "register_network",
    "register_wrapper",
    "train",
    "train_offline",
]

# Imported on first use, so that `sc2agents --help` does not wait for torch.
_HOMES = {
    "A2C": "sc2agents.algorithms.a2c",
    "Agent": "sc2agents.agents",
    "Clips": "sc2agents.replay.clips",
    "DQN": "sc2agents.algorithms.dqn",
    "Episode": "sc2agents.replay.exporting",
    "Impala": "sc2agents.algorithms.impala",
    "PPO": "sc2agents.algorithms.ppo",
    "Result": "sc2agents.evaluation",
    "RunFailed": "sc2agents.errors",
    "UsageError": "sc2gym",
    "__version__": "sc2gym",
    "evaluate": "sc2agents.evaluation",
    "export": "sc2agents.replay.exporting",
    "load": "sc2agents.agents",
    "record": "sc2agents.replay.recording",
    "register_algorithm": "sc2agents.methods",
    "register_memory": "sc2agents.networks.cores",
    "register_network": "sc2agents.networks",
    "register_wrapper": "sc2agents.envs.wrappers",
    "train": "sc2agents.training.trainer",
    "train_offline": "sc2agents.offline.training",
}


def __getattr__(name: str) -> Any:
    if name == "compare":
        return importlib.import_module("sc2agents.compare")
    if name not in _HOMES:
        raise AttributeError(f"module 'sc2agents' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
