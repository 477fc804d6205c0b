"""From an agent's name to the agent."""

from pathlib import Path

from sc2agents.agents import pretrained
from sc2agents.agents.base import Agent
from sc2agents.agents.trained import PretrainedAgent, TrainedAgent
from sc2agents.agents.untrained import FunctionAgent, Player, RandomAgent, ScriptedAgent
from sc2agents.envs.environments import (
    EnvFunction,
    import_typed,
)
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.folder import RunFolder
from sc2gym.errors import UsageError, unknown

_BUILT_IN = (*pretrained.NAMES, "random", "scripted")
_PREFIX = "builtin:"


def load(
    agent: str | Path | Player,
    *,
    env: str | EnvFunction | None = None,
    backend: str | None = None,
    device: str = "cpu",
) -> Agent:
    """Open a run folder (at its latest), a checkpoint, "pretrained", "pretrained-layers", "random"
    or "scripted".

    A function from one observation to one action becomes an agent too.
    `env` and `backend` choose what it plays; by default, what it was trained on.
    """
    import_typed(env)
    loaded: Agent
    name = built_in(agent)
    if callable(agent):
        loaded = FunctionAgent(agent)
    elif name == "random":
        loaded = RandomAgent()
    elif name == "scripted":
        loaded = ScriptedAgent()
    elif name:
        loaded = PretrainedAgent(name, env, device)
    else:
        loaded = TrainedAgent(str(agent), find_checkpoint(agent), device)
    loaded.move_to(env, backend)
    return loaded


def find_checkpoint(agent: str | Path, env: str | EnvFunction | None = None) -> Checkpoint:
    """`env` says which of the pretrained agents is meant."""
    if not isinstance(agent, str | Path):
        raise UsageError(f"An agent is named by a path or a word, not by {agent!r}.")
    name = built_in(agent)
    if name and name not in pretrained.NAMES:
        raise UsageError(f"The {name} agent has no weights. Give a trained one.")
    path = pretrained.file_for(env, name) if name else Path(agent).expanduser()
    if path.is_file():
        return Checkpoint.load(path)
    if not path.is_dir():
        hint = unknown("agent", str(agent), _BUILT_IN)
        raise UsageError(f"{hint} Or give a run folder or a checkpoint: {path} does not exist.")
    if checkpoint := RunFolder(path).latest():
        return checkpoint
    raise UsageError(f"{path} holds no checkpoint. Give the folder that `train` printed.")


def built_in(agent: object) -> str | None:
    """The built-in agent that is meant, if any."""
    if not isinstance(agent, str) or (name := agent.removeprefix(_PREFIX)) not in _BUILT_IN:
        return None
    if name == agent and (Path(name).is_file() or any(Path(name).glob("**/checkpoints/*.pt"))):
        raise UsageError(
            f"{name} is both a built-in agent and one of yours in this folder. Write ./{name} for "
            f"yours, or {_PREFIX}{name} for the other."
        )
    return name
