"""Reads recordings of the real game, and plays their orders through the public environment."""

import dataclasses
import functools
import gzip
import itertools
import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.sim.remote import RemoteGame

SCREEN = 84
CAMERA = (33, 25)
RULES: dict[str, dict[str, float]] = {"Game": {}}  # set before the first replay
NAMES = {"NaturalMinerals": "MineralShard", "Beacon_Terran": "Beacon"}
FUNCTIONS = {
    "move": "Move_screen",
    "attack": "Attack_screen",
    "patrol": "Patrol_screen",
    "smart": "Smart_screen",
    "hold": "HoldPosition_quick",
    "stop": "Stop_quick",
    "build_supply_depot": "Build_SupplyDepot_screen",
    "build_barracks": "Build_Barracks_screen",
    "train_marine": "Train_Marine_quick",
}

Episode = dict[str, Any]  # each kind of row is a list of named tuples
Death = tuple[float, str]  # the loop, and the type of unit


def load(folder: Path) -> dict[str, list[Episode]]:
    """The episodes of each map."""
    by_map = defaultdict(list)
    for path in sorted(folder.rglob("*.json.gz")):
        recording = json.loads(gzip.decompress(path.read_bytes()))
        if "episodes" not in recording:  # a log of calls
            continue
        for table, names in recording["columns"].items():
            row = NamedTuple(table, [(name, Any) for name in names.split()])
            for episode in recording["episodes"]:
                episode[table] = [row(*values) for values in episode[table]]
        by_map[recording["map"]] += [e for e in recording["episodes"] if e["spawns"]]
    return by_map


@functools.cache
def environment(map_name: str, step_mul: int) -> Any:
    options = {"screen_size": SCREEN, "screen_layers": (), "minimap_layers": (), "rules": RULES}
    return gym.make("SC2Game-v0", map_name=map_name, step_mul=step_mul, **options).unwrapped


def pixel(x: float, y: float) -> tuple[int, int]:
    scale = SCREEN / spec.CAMERA_WIDTH
    point = (x - CAMERA[0]) * scale + SCREEN / 2, (CAMERA[1] - y) * scale + SCREEN / 2
    return min(max(int(point[0]), 0), SCREEN - 1), min(max(int(point[1]), 0), SCREEN - 1)


def first_wave(episode: Episode) -> list[Any]:
    return [unit for unit in episode["spawns"] if unit.loop == 0]


def real_deaths(episode: Episode) -> list[Death]:
    ids = {unit.id for unit in first_wave(episode)}
    deaths = [d for d in episode["deaths"] if d.id in ids]
    # The map removes the surviving Marines when the last enemy dies. Those are not losses.
    enemies = [d.loop for d in deaths if d.type != "Marine"]
    is_won = len(enemies) == sum(unit.type != "Marine" for unit in first_wave(episode))
    end = max(enemies) if is_won and enemies else math.inf
    return [
        (d.loop, NAMES.get(d.type, d.type)) for d in deaths if d.type != "Marine" or d.loop < end
    ]


def replayed_score(map_name: str, episode: Episode, seed: int) -> int:
    """A whole episode's score. Its orders go straight to the units, wherever the camera is."""
    game, wave = RemoteGame(Settings(map_name), rules=RULES), first_wave(episode)
    game.reset(seed, [(NAMES.get(u.type, u.type), u.x + 0.5, u.y + 0.5) for u in wave])
    tags = {unit.id: tag for tag, unit in enumerate(wave, 1)}
    for order in episode["commands"]:
        game.advance(order.loop - game.game_loop)
        ability = spec.function_named(FUNCTIONS[order.ability]).ability
        units = [tags[number] for number in order.selected_ids]
        game.command(ability, units, (order.x, order.y), tags.get(order.target_id), order.queued)
    game.advance(episode["length"] - game.game_loop)
    return game.score().score


def _logged_call(
    call: dict[str, Any], before: dict[str, str], after: dict[str, str]
) -> tuple[str, dict[str, Any]]:
    """Which idle worker the game selects follows no known rule, so click the one that it did."""
    name = call["name"][0]
    if name == "select_idle_worker":
        left = sorted(set(before["Idle workers"].split()) - set(after["Idle workers"].split()))
        place = (after["Selected idle workers"].split() or left)[0]
        return "select_point", {"screen": tuple(map(int, place.split(",")))}
    taken = spec.function_named(name).arguments
    points = (("screen", "x1", "y1"), ("screen2", "x2", "y2"))
    return name, {point: (call[x], call[y]) for point, x, y in points if point in taken}


def replayed_log(log: dict[str, Any], seed: int) -> list[float] | None:
    """The score after each call of a CollectMineralsAndGas log, or None for the wrong start."""
    options = {"map_name": "CollectMineralsAndGas", "screen_size": 32, "step_mul": 32}
    env: Any = gym.make("SC2Game-v0", **options, rules=RULES).unwrapped
    env.reset(seed=seed)
    if any(unit.type == "SCV" and unit.x > CAMERA[0] for unit in env.units()):
        return None  # the log's SCVs start on the left
    env.step(env.action("no_op"))  # its first observation has idle workers, so it is not loop 0
    rewards, before = [], log["first"]
    for row in log["rows"]:
        name, arguments = _logged_call(row["call"], before, row["obs"])
        rewards.append(env.step(env.action(name, **arguments))[1])
        before = row["obs"]
    return list(itertools.accumulate(rewards))


@dataclasses.dataclass
class Replay:
    """An episode's orders, given as clicks to a game that starts at the recorded cells' centres."""

    map_name: str
    episode: Episode
    seed: int
    step_mul: int = 0  # by default, the longest that keeps every order on its own loop

    def __post_init__(self) -> None:
        self.orders = [c for c in self.episode["commands"] if c.ability in FUNCTIONS]
        self.step_mul = self.step_mul or math.gcd(8, *(order.loop for order in self.orders))
        self.env = environment(self.map_name, self.step_mul)
        wave = first_wave(self.episode)
        spawn = [(NAMES.get(u.type, u.type), u.x + 0.5, u.y + 0.5) for u in wave]
        self.observation, _ = self.env.reset(seed=self.seed, options={"units": spawn})
        self.units = {unit.tag: unit for unit in self.env.units()}
        self.tags = dict(zip((unit.id for unit in wave), self.units, strict=True))
        self.loop, self.is_over = 0, False
        # The enemies that the player aimed at and killed, in the order of their deaths.
        aimed = {order.target_id for order in self.orders if order.ability == "attack"}
        deaths = [d for d in self.episode["deaths"] if d.id in self.tags and d.type != "Marine"]
        self.victims = [death for death in deaths if death.id in aimed]

    def step(self) -> None:
        self.observation, _, *ends, _ = self.env.step(self._next_action())
        self.loop, self.is_over = self.loop + self.step_mul, any(ends)
        self.units = {unit.tag: unit for unit in self.env.units()}

    def deaths(self, until: int) -> list[Death]:
        """Play the first wave. A death is dated to the middle of the step that it fell in."""
        deaths: list[Death] = []
        alive = self.units
        while self.loop < until and not self.is_over:
            self.step()
            gone = [unit.type for tag, unit in alive.items() if tag not in self.units]
            alive = {tag: unit for tag, unit in alive.items() if tag in self.units}
            is_won = all(unit.type == "Marine" for unit in alive.values())
            when = self.loop - (self.step_mul - 1) / 2
            deaths += [(when, name) for name in gone if name != "Marine" or not is_won]
            if is_won:
                break
        return deaths

    def _target(self, order: Any) -> Any:
        """The unit that the order is aimed at, or else the order itself, for its point.

        A player moves on when it sees its target die, and here that happens at another time. So an
        attack first finishes what the player had finished, and skips to what it would finish next.
        """
        wanted = [order.target_id]
        if order.ability == "attack" and order.target_id is not None:
            finished = [death.id for death in self.victims if death.loop <= order.loop]
            wanted = [*finished, order.target_id, *(death.id for death in self.victims)]
        alive = (self.units[tag] for tag in map(self.tags.get, wanted) if tag in self.units)
        return next(alive, order)

    def _next_action(self) -> Any:
        """Select for the next order at once, and give the order when it is due."""
        if not self.orders:
            return self.env.action("no_op")
        order = self.orders[0]
        wanted = {self.tags.get(number) for number in order.selected_ids} & self.units.keys()
        selected = {tag for tag, unit in self.units.items() if unit.selected}
        is_fight = self.map_name.startswith("Defeat")  # there, losses differ from the recording's
        if len(wanted) == 1 and wanted != selected and not is_fight:
            unit = self.units[wanted.pop()]
            return self.env.action("select_point", screen=pixel(unit.x, unit.y))
        if len(wanted) > 1 and not wanted <= selected:
            return self.env.action("select_army")
        if order.loop > self.loop:
            return self.env.action("no_op")
        self.orders.pop(0)
        arguments = {"queued": order.queued}
        if order.x is not None:
            target = self._target(order)
            arguments["screen"] = pixel(target.x, target.y)
        return self.env.action(FUNCTIONS[order.ability], **arguments)
