"""What the protocol tells of a game once: its map, its players, and its units' data."""

import math

import numpy as np
from s2clientprotocol import common_pb2 as common
from s2clientprotocol import data_pb2 as data
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.sim import abilities, kinds
from sc2gym.sim.remote import UNIT_DATA
from sc2gym.spec import UnitColumn
from sc2gym.standin.folder import map_path
from sc2gym.standin.observation import write_image
from sc2gym.standin.world import PLAYER_ID, World

_RACES = {spec.Owner.SELF: common.Terran, spec.Owner.ENEMY: common.Zerg}
_BUILDING = (data.Armored, data.Mechanical, data.Structure)
_ATTRIBUTES = {
    "Marine": (data.Light, data.Biological),
    "SCV": (data.Light, data.Biological, data.Mechanical),
    "Zergling": (data.Light, data.Biological),
    "Baneling": (data.Biological,),
    "Roach": (data.Armored, data.Biological),
} | dict.fromkeys(("CommandCenter", "Barracks", "SupplyDepot", "Refinery"), _BUILDING)
# pysc2's viewer lets a person play, by these keys.
_HOTKEYS = {
    abilities.MOVE: "M",
    abilities.ATTACK: "A",
    abilities.PATROL: "P",
    abilities.HOLD: "H",
    abilities.STOP: "S",
    abilities.GATHER: "G",
    abilities.RETURN: "C",
    abilities.HALT: "Escape",
    abilities.BUILD_SUPPLY_DEPOT: "BS",
    abilities.BUILD_BARRACKS: "BB",
    abilities.BUILD_REFINERY: "BR",
    abilities.BUILD_COMMAND_CENTER: "BC",
    abilities.TRAIN_SCV: "S",
    abilities.TRAIN_MARINE: "A",
    abilities.RALLY_UNITS: "Y",
    abilities.RALLY_WORKERS: "Y",
    abilities.CANCEL: "Escape",
    abilities.CANCEL_LAST: "Escape",
}


def write_game_info(world: World, race_requested: int, info: api.ResponseGameInfo) -> None:
    info.map_name = world.settings.map_name
    info.local_map_path = map_path(world.settings.map_name)
    info.options.CopyFrom(world.options)
    info.player_info.add(
        player_id=PLAYER_ID,
        type=api.Participant,
        race_requested=race_requested,
        race_actual=common.Terran,
    )
    start = info.start_raw
    left, bottom, right, top = world.playable
    start.playable_area.p0.CopyFrom(common.PointI(**world.to_raw(left, bottom)))
    start.playable_area.p1.CopyFrom(common.PointI(**world.to_raw(right, top)))

    free = np.zeros((spec.MAP_SIZE, spec.MAP_SIZE), np.uint8)  # [y, x], bottom row first
    start.map_size.y, start.map_size.x = world.raw_part(free).shape
    write_image(start.terrain_height, world.raw_part(free), 8)
    free[bottom:top, left:right] = 1
    write_image(start.placement_grid, world.raw_part(free), 1)
    for unit in world.scene().units:
        kind = UNIT_DATA[spec.UNIT_NAMES[int(unit[UnitColumn.TYPE])]]
        x = math.floor(unit[UnitColumn.X] - kind["width"] / 2)
        y = math.floor(unit[UnitColumn.Y] - kind["height"] / 2)
        free[y : y + kind["height"], x : x + kind["width"]] = 0
    write_image(start.pathing_grid, world.raw_part(free), 1)


def write_data(request: api.RequestData, response: api.ResponseData) -> None:
    """Only the units and abilities that are simulated. There are no upgrades or effects."""
    response.SetInParent()
    if request.unit_type_id:
        response.units.extend(_unit_type(name) for name in UNIT_DATA)
    if request.ability_id:
        functions = {f.ability: f for f in reversed(spec.FUNCTIONS) if f.ability in abilities.BY_ID}
        response.abilities.extend(_ability(functions[key]) for key in sorted(functions))


def _unit_type(name: str) -> data.UnitTypeData:
    kind = UNIT_DATA[name]
    unit = data.UnitTypeData(
        unit_id=kind["type_id"],
        name=name,
        available=True,
        race=_RACES.get(kind["owner"], common.NoRace),
        attributes=_ATTRIBUTES.get(name, ()),
        mineral_cost=kind["minerals"],
        vespene_cost=kind["gas"],
        food_required=kind["supply"],
        food_provided=kind["supply_given"],
        build_time=kind["build_loops"],
        has_minerals=name == "MineralField",
        has_vespene=name in ("VespeneGeyser", "Refinery"),
        sight_range=kind["sight"],
        movement_speed=kind["speed"] * spec.LOOPS_PER_SECOND,
        armor=kind["armor"],
    )
    for ability, _, product in abilities.TABLE.tolist():
        if product == kinds.NAMES.index(name):
            unit.ability_id = ability
    if name == "Barracks":
        unit.tech_requirement = spec.UNIT_TYPES["SupplyDepot"]
    if kind["damage"]:
        weapon = unit.weapons.add(
            type=data.Weapon.Any if name == "Marine" else data.Weapon.Ground,
            damage=kind["damage"],
            attacks=1,
            range=kind["range"],
            speed=kind["period"] / spec.LOOPS_PER_SECOND,
        )
        if bonus := kind["bonus_to_light"]:
            weapon.damage_bonus.add(attribute=data.Light, bonus=bonus)
    return unit


def _ability(function: spec.Function) -> data.AbilityData:
    ability = abilities.BY_ID[function.ability]
    product = abilities.TABLE["product"][ability]
    footprint = 0 if product == abilities.NO_PRODUCT else kinds.TABLE["width"][product] / 2
    if ability not in abilities.AIMED:
        target = "None"
    elif ability in (abilities.GATHER, abilities.BUILD_REFINERY):
        target = "Unit"
    else:
        target = "Point" if footprint else "PointOrUnit"
    return data.AbilityData(
        ability_id=function.ability,
        friendly_name=" ".join(function.name.split("_")[:-1]),
        hotkey=_HOTKEYS.get(ability, ""),
        remaps_to_ability_id=function.general_ability,
        available=True,
        target=target,
        allow_minimap=target == "PointOrUnit",
        is_building=bool(footprint),
        footprint_radius=float(footprint),
    )
