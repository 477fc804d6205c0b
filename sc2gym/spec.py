"""Layers, functions, arguments and minigames: plain data, tested against pysc2's tables."""

import csv
import enum
from importlib import resources
from typing import NamedTuple

from sc2gym.errors import unknown

LOOPS_PER_SECOND = 16
MAP_SIZE = 64  # world units a side, for every minigame
CAMERA_WIDTH = 24  # world units across the screen
RULES_VERSION = 2  # of the simulator. Raise it with any change to the rules that moves scores.


class Layer(NamedTuple):
    """A feature layer. `scale` is its nominal maximum + 1; hit points can exceed it."""

    name: str
    scale: int
    categorical: bool


def _by_name(*layers: Layer) -> dict[str, Layer]:
    return {layer.name: layer for layer in layers}


# Both tables are in pysc2's order.
SCREEN_LAYERS = _by_name(
    Layer("height_map", 256, False),
    Layer("visibility_map", 4, True),
    Layer("creep", 2, True),
    Layer("power", 2, True),
    Layer("player_id", 17, True),
    Layer("player_relative", 5, True),
    Layer("unit_type", 1962, True),
    Layer("selected", 2, True),
    Layer("unit_hit_points", 1600, False),
    Layer("unit_hit_points_ratio", 256, False),
    Layer("unit_energy", 1000, False),
    Layer("unit_energy_ratio", 256, False),
    Layer("unit_shields", 1000, False),
    Layer("unit_shields_ratio", 256, False),
    Layer("unit_density", 16, False),
    Layer("unit_density_aa", 256, False),
    Layer("effects", 16, True),
    Layer("hallucinations", 2, True),
    Layer("cloaked", 2, True),
    Layer("blip", 2, True),
    Layer("buffs", 290, True),
    Layer("buff_duration", 256, False),
    Layer("active", 2, True),
    Layer("build_progress", 256, False),
    Layer("pathable", 2, True),
    Layer("buildable", 2, True),
    Layer("placeholder", 2, True),
)
MINIMAP_LAYERS = _by_name(
    Layer("height_map", 256, False),
    Layer("visibility_map", 4, True),
    Layer("creep", 2, True),
    Layer("camera", 2, True),
    Layer("player_id", 17, True),
    Layer("player_relative", 5, True),
    Layer("selected", 2, True),
    Layer("unit_type", 1962, True),
    Layer("alerts", 2, True),
    Layer("pathable", 2, True),
    Layer("buildable", 2, True),
)


class Owner(enum.IntEnum):
    """The values of the `player_relative` layer."""

    NONE = 0
    SELF = 1
    ALLY = 2
    NEUTRAL = 3
    ENEMY = 4


class Player(enum.IntEnum):
    """The entries of the `player` vector."""

    PLAYER_ID = 0
    MINERALS = 1
    VESPENE = 2
    FOOD_USED = 3
    FOOD_CAP = 4
    FOOD_ARMY = 5
    FOOD_WORKERS = 6
    IDLE_WORKER_COUNT = 7
    ARMY_COUNT = 8
    WARP_GATE_COUNT = 9
    LARVA_COUNT = 10


class UnitColumn(enum.IntEnum):
    """The columns of a unit list. Each is something the real game's API reports.

    The game tells a player the orders, cooldown and cargo of their own units only, so those
    columns are 0 for other units.
    """

    TYPE = 0  # the game's type id; 0 marks an empty row
    OWNER = 1  # an Owner
    X = 2  # world units, x to the right
    Y = 3  # world units, y up
    SCREEN_X = 4  # in screen widths from the left edge; outside [0, 1) when off screen
    SCREEN_Y = 5  # in screen heights from the top edge
    RADIUS = 6
    FACING = 7  # radians, anticlockwise from +x
    HP = 8
    MAX_HP = 9
    SELECTED = 10
    COOLDOWN = 11  # game loops until the weapon can fire
    BUILD_PROGRESS = 12  # 1 when finished
    ORDER_COUNT = 13  # for a building, the length of its production queue
    ORDER = 14  # the specific ability id of the current order; 0 when idle
    ORDER_X = 15  # the world position of that order's target point or unit; 0 without one
    ORDER_Y = 16
    ORDER_PROGRESS = 17  # of the unit in production, from 0 to 1
    RESOURCES = 18  # minerals or gas left in a field, geyser or Refinery
    HARVESTERS = 19  # workers assigned to a Command Center or Refinery
    CARRYING = 20  # 1 for minerals, 2 for gas


UNIT_TYPES = {
    "Marine": 48,
    "SCV": 45,
    "Zergling": 105,
    "Baneling": 9,
    "Roach": 110,
    "Beacon": 317,
    "MineralShard": 1680,
    "MineralField": 341,
    "VespeneGeyser": 342,
    "CommandCenter": 18,
    "SupplyDepot": 19,
    "Barracks": 21,
    "Refinery": 20,
}
# `sim.register_unit` adds to this. It leaves UNIT_TYPES alone, since networks are laid out by that.
UNIT_NAMES = {type_id: name for name, type_id in UNIT_TYPES.items()}


class Column(enum.IntEnum):
    """The entries of an action: a pysc2 function id, then every type of argument."""

    FUNCTION = 0
    SCREEN_X = 1
    SCREEN_Y = 2
    MINIMAP_X = 3
    MINIMAP_Y = 4
    SCREEN2_X = 5
    SCREEN2_Y = 6
    QUEUED = 7
    CONTROL_GROUP_ACT = 8
    CONTROL_GROUP_ID = 9
    SELECT_POINT_ACT = 10
    SELECT_ADD = 11
    SELECT_UNIT_ACT = 12
    SELECT_UNIT_ID = 13
    SELECT_WORKER = 14
    BUILD_QUEUE_ID = 15
    UNLOAD_ID = 16


# With `waits=True` an action has one more entry. It picks how many steps pass before the next.
WAIT = len(Column)
WAITS = (1, 2, 4, 8, 16)


class Argument(NamedTuple):
    """An argument type. A point fills two columns, x then y, and its size is a resolution."""

    name: str
    column: Column
    size: int = 0  # the number of values, unless it is a point
    surface: str = ""  # "screen" or "minimap" for a point


ARGUMENTS = {
    argument.name: argument
    for argument in (
        Argument("screen", Column.SCREEN_X, surface="screen"),
        Argument("minimap", Column.MINIMAP_X, surface="minimap"),
        Argument("screen2", Column.SCREEN2_X, surface="screen"),
        Argument("queued", Column.QUEUED, 2),
        Argument("control_group_act", Column.CONTROL_GROUP_ACT, 5),
        Argument("control_group_id", Column.CONTROL_GROUP_ID, 10),
        Argument("select_point_act", Column.SELECT_POINT_ACT, 4),
        Argument("select_add", Column.SELECT_ADD, 2),
        Argument("select_unit_act", Column.SELECT_UNIT_ACT, 4),
        Argument("select_unit_id", Column.SELECT_UNIT_ID, 500),
        Argument("select_worker", Column.SELECT_WORKER, 4),
        Argument("build_queue_id", Column.BUILD_QUEUE_ID, 10),
        Argument("unload_id", Column.UNLOAD_ID, 500),
    )
}


class Function(NamedTuple):
    id: int
    name: str
    arguments: tuple[str, ...]
    ability: int  # 0 for the functions of the interface
    general_ability: int  # the ability that this one is a specific form of, or 0


def _read_functions() -> tuple[Function, ...]:
    lines = resources.files("sc2gym").joinpath("functions.csv").read_text("ascii").splitlines()
    return tuple(
        Function(int(number), name, tuple(arguments.split()), int(ability), int(general))
        for number, name, arguments, ability, general in csv.reader(lines[1:])
    )


FUNCTIONS = _read_functions()  # indexed by id
FUNCTION_IDS = {function.name: function.id for function in FUNCTIONS}
# Those that the interface and the minigames' own units can offer, in the order of their ids.
MINIGAME_FUNCTIONS = tuple(
    FUNCTIONS[number].name
    for numbers in (
        (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 42, 44, 79, 91, 140, 168, 261, 264, 269, 274),
        (318, 319, 331, 332, 333, 334, 335, 336, 343, 344, 451, 452, 453, 477, 490),
    )
    for number in numbers
)


def function_named(name: str) -> Function:
    if name not in FUNCTION_IDS:
        raise unknown("function", name, FUNCTION_IDS)
    return FUNCTIONS[FUNCTION_IDS[name]]


class Minigame(NamedTuple):
    name: str
    loops: int  # the length of an episode
    published: dict[str, float]  # mean scores on the real game


# Table 1 of Vinyals et al. 2017 (arXiv 1708.04782). It gives BuildMarines' lowest two as "<1".
_PLAYERS = ("random", "Atari-net", "FullyConv", "FullyConv LSTM", "human", "grandmaster")
MINIGAMES = {
    name: Minigame(name, seconds * LOOPS_PER_SECOND, dict(zip(_PLAYERS, scores, strict=True)))
    for name, seconds, scores in (
        ("MoveToBeacon", 120, (1, 25, 26, 26, 26, 28)),
        ("CollectMineralShards", 120, (17, 96, 103, 104, 133, 177)),
        ("FindAndDefeatZerglings", 180, (4, 49, 45, 44, 46, 61)),
        ("DefeatRoaches", 120, (1, 101, 100, 98, 41, 215)),
        ("DefeatZerglingsAndBanelings", 120, (23, 81, 62, 96, 729, 727)),
        ("CollectMineralsAndGas", 420, (12, 3356, 3978, 3351, 6880, 7566)),
        ("BuildMarines", 900, (0, 0, 3, 6, 138, 133)),
    )
}
