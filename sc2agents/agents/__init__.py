"""The kinds of agent, and loading them."""

from sc2agents.agents.base import Agent
from sc2agents.agents.loading import find_checkpoint, load
from sc2agents.agents.trained import TrainedAgent
from sc2agents.agents.untrained import FunctionAgent, Player, RandomAgent, ScriptedAgent

__all__ = [
    "Agent",
    "FunctionAgent",
    "Player",
    "RandomAgent",
    "ScriptedAgent",
    "TrainedAgent",
    "find_checkpoint",
    "load",
]
