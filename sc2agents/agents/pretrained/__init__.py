"""The trained agents that ship with the package. All read feature layers, with nothing masked."""

from pathlib import Path

from sc2agents.envs.environments import EnvFunction, EnvSource, maps_in
from sc2gym.errors import UsageError
from sc2gym.spec import MINIGAMES

NAME = "pretrained"  # one network for every map, which was taught
LAYERS_NAME = "pretrained-layers"  # the one recipe's run on each map
NAMES = (NAME, LAYERS_NAME)
FOLDER = Path(__file__).parent


def file_for(env: str | EnvFunction | None, name: str = NAME) -> Path:
    """`pretrained` may try any map, a user's own too."""
    source = EnvSource.find(next(iter(maps_in(env)), env) or "MoveToBeacon", "sc2")
    if name == NAME and source.is_game and not source.is_move_only:
        return FOLDER / "all.pt"
    if source.is_move_only or source.map_name not in MINIGAMES:
        raise UsageError(
            f"No agent ships for {source.name}. The pretrained agents play the full interface of: "
            f"{', '.join(MINIGAMES)}."
        )
    return FOLDER / f"{source.map_name}-layers.pt"
