"""What a game is made of. Distances are in world units and times in game loops."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.sim import kinds, mechanics
from sc2gym.sim.compiler import array_reader, record, rule
from sc2gym.sim.kinds import Kind

NOBODY = -1  # in a field that holds a unit's slot
MAX_ORDERS = 32
MAX_OBSTACLES = 160
MAX_CAPACITY = 2048  # of a table of units
MAX_SPAWN = 200  # units in a custom spawn, for which the table is made longer
SCAN_LOOPS = 8  # between the looks that a shard, or a fighter, takes around it
NODES_PER_CELL = 2  # paths are searched on a lattice this fine
LATTICE = spec.MAP_SIZE * NODES_PER_CELL
OWNERS = len(spec.Owner)
UNPLANNED, DIRECT, DETOUR, DEAD_END = range(4)  # a unit's route: what its waypoint is

RECTANGLE = record(left="f4", bottom="f4", right="f4", top="f4")
# A rectangle with its corners cut off.
SHAPE = record(x="f4", y="f4", half_width="f4", half_height="f4", corner_cut="f4")
# With a target, (x, y) is where that unit was last seen.
ORDER = record(x="f4", y="f4", target="i2", ability="i2")

UNIT = record(
    # First what every scan of the table reads, so that it shares a cache line.
    x="f4",
    y="f4",
    radius="f4",
    hp="f4",
    slot="i2",  # its row in the game's table, which is kept in order of age
    kind="i1",  # the built-in one that it behaves and counts as
    row="i1",  # of its stats: its kind, or else a registered one
    owner="i1",
    alive="?",
    mobile="?",
    solid="?",  # collides with other units
    planted="?",  # fighting or holding position, so friends cannot push it
    walking="?",
    resting="?",  # nothing about it can change until it is ordered or an enemy comes
    visible="?",  # to the player
    inside="?",  # a Refinery
    selected="?",
    addressed="?",  # by the command that is being given
    finished="?",  # False while under construction
    order_count="i1",
    phase="i1",  # of its scans
    moved_at="i4",  # the last loop in which it moved
    tag="i4",
    groups="i4",  # a bit for each control group
    timer="i4",  # how far along its mining, its training or its own construction is
    # Movement
    facing_x="f4",
    facing_y="f4",
    speed="f4",
    post_x="f4",  # where a patrol or an unordered chase began
    post_y="f4",
    waypoint_x="f4",
    waypoint_y="f4",
    goal_x="f4",  # what the waypoint leads to
    goal_y="f4",
    route="i1",
    strides="i1",  # on this route, since it was at its mark
    mark_x="f4",
    mark_y="f4",
    side="i1",  # the way that it is going round other units: 1 left, -1 right, or 0
    # Combat
    away="?",  # from its post
    bereft="?",  # it is to choose a target, once any backswing ends
    target="i2",
    missile_target="i2",  # a missile outlives the unit that fired it, which then keeps its slot
    missile_x="f4",
    missile_y="f4",
    cooldown="f4",
    windup="i4",
    backswing="i4",
    shields="f4",
    hurt_at="i4",
    quiet_until="i4",  # the loop from which it may call for help again
    # Economy
    carrying="i1",
    source="i2",  # the field or Refinery that a worker goes back to
    user="i2",  # the worker who is mining or building this
    resources="i4",
    rally=ORDER.dtype,
    shape=SHAPE.dtype,
    orders=(ORDER.dtype, MAX_ORDERS),  # for a building, its production queue
)

# A game's tally. It is cleared at every reset.
TALLY = record(
    spawned="i4",
    collected_minerals="i4",
    collected_gas="i4",
    spent_minerals="i4",
    idle_worker_loops="i4",
    idle_production_loops="i4",
    alive=("i4", kinds.MOST),
    deaths=("i4", kinds.MOST),  # not counting what a map removes
    forces=("i4", OWNERS),  # living units by owner
    last_death=("i4", OWNERS),  # the loop of each owner's latest loss
    last_planted=("i4", OWNERS),  # the latest loop in which each owner had a planted unit
    memory=("f8", 8),  # for a map's own use
)

# A stretch of a game's table that holds all the units of some sort, and perhaps others.
STRETCH = record(table="i8", count="i8")

GAME = record(
    # The table of units lives outside this record, because its size depends on the map.
    table="i8",
    count="i8",
    capacity="i8",
    stats="i8",  # the address of its table of KIND
    stats_size="i8",
    script="i8",  # the address of the map's compiled rules
    workspace="i8",  # the address of its thread's WORKSPACE
    workspace_size="i8",
    # These spare a loop's searches most of the table. Only a running loop may use them.
    walkers=STRETCH.dtype,
    sides=(STRETCH.dtype, OWNERS),
    random_state="u8",
    loop="i4",
    score="i4",
    reported_score="i4",
    minerals="i4",
    gas="i4",
    restarted="?",  # the episode follows another, without the map being loaded afresh
    defeated="?",
    dictated="?",  # nothing dies unless a `Puppet` removes it
    overflowed="?",  # a unit did not fit in the table
    untidy="?",  # the table holds dead units
    fog="?",
    camera_locked="?",
    camera_x="f4",
    camera_y="f4",
    time_limit="i4",
    screen_size="i4",
    minimap_size="i4",
    obstacle_count="i4",
    rules=mechanics.RECORD.dtype,
    playable=RECTANGLE.dtype,
    revealable=RECTANGLE.dtype,
    tally=TALLY.dtype,
    buttons=("i4", kinds.COUNT),  # for each kind, a bit for each ability on its command card
    # Grids of bits: a word for each row, bottom row first, with x counting up from bit 0.
    in_sight=("u8", spec.MAP_SIZE),
    explored=("u8", spec.MAP_SIZE),
    near_obstacle=("u8", spec.MAP_SIZE),
    walls=("u8", (LATTICE, NODES_PER_CELL)),
    region=("u8", (LATTICE, NODES_PER_CELL)),  # all that the last search to fail could reach
    obstacles=(SHAPE.dtype, MAX_OBSTACLES),
)

_NODES = (LATTICE + 1) * LATTICE + 1  # with the walls along the top and right edges
PATH_BUCKETS = 32  # more than one step of a path can add to its estimated cost
# Scratch memory that a thread's games share. Nothing in it outlasts the rule that wrote it.
WORKSPACE = record(
    # For paths. A node is row * LATTICE + column.
    goal=SHAPE.dtype,
    search="i8",  # counts searches, so that nothing needs clearing between them
    lowest="i8",
    first=("i2", PATH_BUCKETS),  # the frontier: a ring of linked lists, by estimated cost
    following=("i2", _NODES),
    reached_in=("i8", _NODES),
    cost=("i4", _NODES),
    parent=("i2", _NODES),
    # For collisions: the solid units, packed.
    body_x=("f4", MAX_CAPACITY),
    body_y=("f4", MAX_CAPACITY),
    body_radius=("f4", MAX_CAPACITY),
    body_slot=("i4", MAX_CAPACITY),
)

Workspace: TypeAlias = Annotated[Any, WORKSPACE]
Game: TypeAlias = Annotated[Any, GAME]
Unit: TypeAlias = Annotated[Any, UNIT]
Order: TypeAlias = Annotated[Any, ORDER]
Shape: TypeAlias = Annotated[Any, SHAPE]
Area: TypeAlias = Annotated[Any, RECTANGLE]
Lattice: TypeAlias = Annotated[Any, GAME.typeof("walls")]
Stretch: TypeAlias = Annotated[Any, STRETCH]
Point: TypeAlias = tuple[float, float]

# `units(game)` is the table, oldest first. Units that died in this loop are still in it.
# `units(stretch)` is a part of it.
units = array_reader(UNIT, "table", "count")


_workspaces = array_reader(WORKSPACE, "workspace", "workspace_size")
_stats = array_reader(kinds.KIND, "stats", "stats_size")


@rule
def workspace(game: Game) -> Workspace:
    return _workspaces(game)[0]


@rule
def unit_at(game: Game, slot: int) -> Unit:
    return units(game)[np.uint64(slot)]  # unsigned, so that NOBODY does not mean the last one


@rule
def data_of(game: Game, kind: int) -> Kind:
    return _stats(game)[np.uint64(kind)]


@rule
def stats_of(game: Game, unit: Unit) -> Kind:
    return data_of(game, unit.row)


@rule
def is_alive(game: Game, slot: int) -> bool:
    return slot != NOBODY and unit_at(game, slot).alive


@rule
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@rule
def distance(a: Unit, b: Unit) -> float:
    """Between centres."""
    return length(a.x - b.x, a.y - b.y)


@rule
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@rule
def uniform(game: Game, low: float, high: float) -> float:
    """A draw from the game's own stream (SplitMix64)."""
    game.random_state += np.uint64(0x9E3779B97F4A7C15)
    bits = game.random_state
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return low + (high - low) * (bits >> np.uint64(11)) * 2.0**-53


@rule
def coin(game: Game) -> bool:
    return uniform(game, 0, 1) < 0.5


@rule
def bit_run(first: int, last: int) -> int:
    """A row of a grid with the cells from `first` to `last` set, as far as they are on the map."""
    first, last = max(first, 0), min(last, spec.MAP_SIZE - 1)
    if first > last:
        return 0
    return int(~np.uint64(0) >> np.uint64(spec.MAP_SIZE - 1 - last + first) << np.uint64(first))
