"""The trained agents that ship with the package: two checkpoints for each minigame."""

from pathlib import Path

from sc2agents.envs.environments import EnvFunction, EnvSource, maps_in
from sc2gym.errors import UsageError
from sc2gym.spec import MINIGAMES

NAME = "pretrained"  # reads the unit list
LAYERS_NAME = "pretrained-layers"  # reads the feature layers alone
NAMES = (NAME, LAYERS_NAME)
FOLDER = Path(__file__).parent


def file_for(env: str | EnvFunction | None, name: str = NAME) -> Path:
    source = EnvSource.find(next(iter(maps_in(env)), env) or "MoveToBeacon")
    if source.is_move_only or source.map_name not in MINIGAMES:
        raise UsageError(
            f"No agent ships for {source.name}. The pretrained agents play the full interface of: "
            f"{', '.join(MINIGAMES)}."
        )
    return FOLDER / f"{source.map_name}{name.removeprefix(NAME)}.pt"
