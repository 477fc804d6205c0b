"""Train, replay and compare reinforcement-learning agents on the StarCraft II minigames."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sc2agents.agents import Agent, load
    from sc2agents.datasets.episodes import Episode
    from sc2agents.errors import RunFailed
    from sc2agents.evaluation import Result, evaluate
    from sc2agents.offline.training import train_offline
    from sc2agents.replay.exporting import export
    from sc2agents.replay.recording import record
    from sc2agents.training.trainer import train
    from sc2gym import UsageError, __version__

__all__ = [
    "Agent",
    "Episode",
    "Result",
    "RunFailed",
    "UsageError",
    "__version__",
    "evaluate",
    "export",
    "load",
    "record",
    "train",
    "train_offline",
]

# Imported on first use, so that `sc2agents --help` does not wait for torch.
_HOMES = {
    "Agent": "sc2agents.agents",
    "Episode": "sc2agents.datasets.episodes",
    "Result": "sc2agents.evaluation",
    "RunFailed": "sc2agents.errors",
    "UsageError": "sc2gym",
    "__version__": "sc2gym",
    "evaluate": "sc2agents.evaluation",
    "export": "sc2agents.replay.exporting",
    "load": "sc2agents.agents",
    "record": "sc2agents.replay.recording",
    "train": "sc2agents.training.trainer",
    "train_offline": "sc2agents.offline.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sc2agents' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
