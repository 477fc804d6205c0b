"""The maps that can be played: the seven minigames, and any that the user registers."""

from sc2gym.errors import UsageError, unknown
from sc2gym.sim.maps import (
    build_marines,
    collect_mineral_shards,
    collect_minerals_and_gas,
    defeat_roaches,
    defeat_zerglings_and_banelings,
    find_and_defeat_zerglings,
    move_to_beacon,
)
from sc2gym.sim.scripting import Map

_MINIGAMES = {
    module.MAP.name: module.MAP
    for module in (
        move_to_beacon,
        collect_mineral_shards,
        find_and_defeat_zerglings,
        defeat_roaches,
        defeat_zerglings_and_banelings,
        collect_minerals_and_gas,
        build_marines,
    )
}
_MAPS: dict[str, Map] = dict(_MINIGAMES)


def register_map(game_map: Map) -> None:
    """Make a map playable by its name, in this process. It replaces an earlier one of that name."""
    if not isinstance(game_map, Map):
        raise UsageError(f"register_map takes a sc2gym.sim.scripting.Map, not {game_map!r}.")
    if game_map.name in _MINIGAMES:
        raise UsageError(f"{game_map.name} is one of the minigames. Give your map its own name.")
    _MAPS[game_map.name] = game_map


def registered_maps() -> dict[str, Map]:
    """The user's own maps, by name."""
    return {name: game_map for name, game_map in _MAPS.items() if name not in _MINIGAMES}


def map_named(name: str) -> Map:
    if name not in _MAPS:
        raise unknown("map", name, _MAPS)
    return _MAPS[name]
