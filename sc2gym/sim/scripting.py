"""What a map is, and what its rules can call. A map's file needs no other import."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from sc2gym import spec
from sc2gym.errors import UsageError, check_integer
from sc2gym.sim import abilities, kinds, loop, orders
from sc2gym.sim.compiler import Kernel, declare_copies, is_rule, rule
from sc2gym.sim.harvest import nearest_field
from sc2gym.sim.population import create, kill, put, remove, renew
from sc2gym.sim.selection import select_army
from sc2gym.sim.state import (
    MAX_CAPACITY,
    MAX_SPAWN,
    NOBODY,
    Game,
    Point,
    Unit,
    coin,
    distance,
    length,
    uniform,
    units,
)

__all__ = [
    "NOBODY",
    "Game",
    "Map",
    "Point",
    "Unit",
    "abilities",
    "clearance",
    "coin",
    "create",
    "distance",
    "just_wiped_out",
    "kill",
    "kinds",
    "length",
    "on_circle",
    "put",
    "remove",
    "renew",
    "rule",
    "select_army",
    "send_to_mine",
    "uniform",
    "units",
]

Rectangle = tuple[int, int, int, int]  # left, bottom, right, top
MAX_LOOPS = 2**19  # the real game's limit


@rule
def _nothing(game: Game) -> None:
    pass


@dataclasses.dataclass(frozen=True, eq=False)
class Map:
    """A minigame. Its three rules are functions of a `Game`, marked with `@rule`."""

    name: str
    loops: int  # the length of an episode
    spawn: Callable[[Game], None]  # creates the first units, unless the user gives their own
    each_loop: Callable[[Game], None]  # keeps `game.score`; may set `game.defeated`
    capacity: int  # the most units that can exist at once; passing it is an error
    begin: Callable[[Game], None] = _nothing  # runs after the first spawn, whoever made it
    playable: Rectangle = (22, 20, 44, 36)
    revealable: Rectangle = (22, 20, 44, 36)  # the rest is always dark
    camera: tuple[float, float] = (33, 25)
    camera_locked: bool = True
    fog: bool = False
    minerals: int = 0
    # For some kinds of unit, the abilities to keep in place of the whole command card.
    buttons: Mapping[int, tuple[int, ...]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("spawn", "begin", "each_loop"):
            if not is_rule(getattr(self, name)):
                raise UsageError(f"A map's {name} must be a function that is marked with @rule.")
        check_integer("A map's loops", self.loops, 1, MAX_LOOPS)
        check_integer("A map's capacity", self.capacity, 1, MAX_CAPACITY - MAX_SPAWN)
        for name in ("playable", "revealable"):
            left, bottom, right, top = (
                check_integer(f"Each edge of {name}", edge, 0, spec.MAP_SIZE)
                for edge in getattr(self, name)
            )
            if left >= right or bottom >= top:
                raise UsageError(f"{name} is empty. Give it as (left, bottom, right, top).")
        for kind, kept in self.buttons.items():
            if not set(kept) <= set(abilities.BUTTONS.get(kind, ())):
                raise UsageError(f"buttons can only keep abilities that a {kinds.NAMES[kind]} has.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "script"}

    @functools.cached_property
    def script(self) -> Kernel:
        spawn, begin, each_loop = self.spawn, self.begin, self.each_loop

        def script(game: Game, event: int) -> None:
            if event == loop.EACH_LOOP:
                each_loop(game)
            elif event == loop.SPAWN:
                spawn(game)
            else:
                begin(game)

        rules = spawn, begin, each_loop
        for one in rules:
            declare_copies(one)
        script.__qualname__ = "-".join(
            f"{r.__module__.rpartition('.')[2]}.{r.__name__}" for r in rules
        )
        # The cache knows only this package's source, so other people's rules are not kept in it.
        return Kernel(script, cached=all(r.__module__.startswith("sc2gym.sim.") for r in rules))


@rule
def clearance(game: Game, kind: int, x: float, y: float) -> float:
    """The distance from a point to the nearest living unit of a kind; infinite without one."""
    nearest = math.inf
    for unit in units(game):
        if (unit.kind == kind or unit.row == kind) and unit.alive:
            nearest = min(nearest, length(unit.x - x, unit.y - y))
    return nearest


@rule
def on_circle(x: float, y: float, radius: float, degrees: float) -> Point:
    angle = degrees * math.pi / 180
    return x + radius * math.cos(angle), y + radius * math.sin(angle)


@rule
def just_wiped_out(game: Game, owner: int) -> bool:
    """Whether an owner's last unit died in this loop."""
    return game.tally.forces[owner] == 0 and game.tally.last_death[owner] == game.loop


@rule
def send_to_mine(game: Game, x: float, y: float) -> None:
    """Send every SCV, and rally every Command Center, to the mineral field nearest a point."""
    slot = nearest_field(game, x, y, False)
    if slot == NOBODY:
        return
    field = units(game)[slot]
    for unit in units(game):
        if unit.kind == kinds.SCV:
            orders.give(game, unit, abilities.GATHER, field.x, field.y, slot, False)
        elif unit.kind == kinds.COMMAND_CENTER:
            rally = unit.rally
            rally.ability, rally.x, rally.y, rally.target = abilities.MOVE, field.x, field.y, slot
