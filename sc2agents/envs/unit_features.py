"""A list of units or of objects, as numbers for a network.

Nothing here is learned, so it is worked out once for each observation, in compiled code, and kept
in the rollout. Nothing depends on the order of the rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sc2agents.envs import unit_classes
from sc2agents.envs.unit_classes import ORDERS, STILL
from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.columns import REGION, ObjectList
from sc2gym.objects.records import OBJECT, Object, compiled, distance
from sc2gym.spaces import UnitList

DISTANCE = 8.0  # world units that count as 1
GROUPS = 3
SELECTED, OTHER_OWN, STRANGERS = range(GROUPS)
SURFACES = ("screen", "minimap")
ROLES = OWN, ENEMY, NEUTRAL, FOG = range(1, 5)

# An offset is x, y and length, from the centre of a group or of where that group is heading.
_OFFSET = ("f4", 3)
_OWN = [
    ("from_selection", *_OFFSET), ("from_others_goal", *_OFFSET), ("heading", "f4", 2),
    ("screen", "f4", 2), ("group", "f4", 2),
    *((name, "f4") for name in ("health", "cooldown", "built", "orders", "order_progress")),
    *((name, "f4") for name in ("harvesters", "carrying", "is_enemy")),
]  # fmt: skip
_RELATIONS = [
    ("from_selections_goal", *_OFFSET), ("from_others", *_OFFSET), ("from_strangers", *_OFFSET),
    ("way_to_go", "f4"), ("facing", "f4", 2), ("unfinished", "f4"), ("under_fire", "f4"),
    ("towards", "f4", (2, 2)), ("nearness", "f4", 2),  # of own neighbours, and then of the rest
]  # fmt: skip
_HISTORY = [
    ("velocity", "f4", 2),
    *((name, "f4") for name in ("hit_points", "damage", "recent_damage", "is_weakest")),
    *((name, "f4") for name in ("order_age", "has_target", "ordered_at")),
    *((name, "f4") for name in ("unseen", "unexplored", "closeness", "is_nearest")),
]
FEATURES = np.dtype(_OWN + _RELATIONS + _HISTORY)
OWN_FEATURES = np.dtype(_OWN).itemsize // 4
_UNIT_FEATURES = np.dtype(_OWN + _RELATIONS).itemsize // 4
_EXTREMES = np.dtype([(name, "f4") for name in ("nearest", "weakest", "strongest")])
_WAVELENGTHS = (48.0, 24.0)  # world units; waves tell places apart better than coordinates do
_NOBODY_NEAR = 1e-9  # the closeness of a unit 21 world units away
_WEAPON_REACH, _AIM_ERROR = 6.0, 0.07  # world units between centres, and radians
_SELF, _ENEMY = int(spec.Owner.SELF), int(spec.Owner.ENEMY)
_UNIT_COLUMNS = UnitList.columns
Features = Any  # one FEATURES


class Described(NamedTuple):
    """B lists of U rows, as arrays or tensors. The rows in use come first."""

    features: Any  # [B, U, features]
    classes: Any  # [B, U] int64: kind * ORDERS + order. Kind 0 is an empty row.
    shares: Any  # [B, GROUPS, U]: each unit's weight in the mean over each group
    targets: Any  # [B, SURFACES, 2, U] int64: the kind, or 0 if out of reach; and the pixel
    origins: Any  # [B, SURFACES, 2]: the selection's centre, in widths of the surface
    facts: Any  # [B, facts]: counts of each kind and order, and where the selection is
    used: Any  # [B] int64: rows
    roles: Any  # [B, U] int64: one of ROLES
    log_counts: Any  # [B, U]: of the rows of the same kind
    is_mirrored: Any  # [B] int64: 1 where the whole fight is in view, with the enemy on the left

    @classmethod
    def names(cls, source: str) -> list[str]:
        """Where each lies among the inputs."""
        return [f"{source}/{field}" for field in cls._fields]


def holds_objects(shape: Sequence[int]) -> bool:
    return shape[-1] == ObjectList.columns


def columns_of(name: str) -> slice:
    """Where a field of FEATURES lies in a row of plain numbers."""
    dtype, offset = FEATURES.fields[name][:2]  # type: ignore[index]
    return slice(offset // 4, (offset + dtype.itemsize) // 4)


def mirror_signs() -> Array:
    """[features]: -1 for the x of every pair and offset, which a mirror turns round."""
    signs = np.ones(FEATURES.itemsize // 4, np.float32)
    named = signs.view(FEATURES)
    for name in FEATURES.names or ():
        if FEATURES[name].shape and name not in ("group", "nearness"):
            named[name][..., 0] = -1
    return signs


def shapes(shape: Sequence[int]) -> Described:
    """The shape and type of each array, for one list of this `shape`."""
    rows, objects = shape[0], holds_objects(shape)
    facts = unit_classes.kind_count(objects) + ORDERS + 4 * len(_WAVELENGTHS)
    real, whole = np.dtype(np.float32), np.dtype(np.int64)
    return Described(
        features=((rows, FEATURES.itemsize // 4 if objects else _UNIT_FEATURES), real),
        classes=((rows,), whole),
        shares=((GROUPS, rows), real),
        targets=((len(SURFACES), 2, rows), whole),
        origins=((len(SURFACES), 2), real),
        facts=((facts,), real),
        used=((), whole),
        roles=((rows,), whole),
        log_counts=((rows,), real),
        is_mirrored=((), whole),
    )


def describe(
    lists: Array, ignored: Sequence[str], sides: tuple[int, int], out: Described | None = None
) -> Described:
    """`lists` is [B, U, columns] float32, and `sides` are the SURFACES' sizes in pixels.

    `out` holds zeros or an earlier result, so that its unused rows need no clearing.
    """
    out = out or Described(
        *(np.zeros((len(lists), *shape), kind) for shape, kind in shapes(lists.shape[1:]))
    )
    objects = holds_objects(lists.shape)
    units, features = np.zeros(lists.shape[1], OBJECT), np.zeros(lists.shape[1], FEATURES)
    flat = tuple(part.view(np.float32).reshape(len(part), -1) for part in (units, features))
    extremes = np.empty(unit_classes.kind_count(objects), _EXTREMES)
    kinds = unit_classes.kinds(objects, tuple(ignored))
    _describe(lists, kinds, unit_classes.ORDER_CLASSES, sides, units, features, flat, extremes, out)
    return out


@compiled
def _group(unit: Object) -> int:
    return SELECTED if unit.selected else OTHER_OWN if unit.owner == _SELF else STRANGERS


@compiled
def _heading(unit: Object) -> tuple[float, float]:
    """From a unit to the target of its order, in world units."""
    return (unit.order_x - unit.x, unit.order_y - unit.y) if unit.order_x else (0.0, 0.0)


@compiled
def _from_middle(world: float) -> float:
    return (2 * world - spec.MAP_SIZE) / spec.CAMERA_WIDTH


@compiled
def _offset(out: Array, unit: Object, x: float, y: float) -> None:
    if x:  # an empty group has no centre
        out[0], out[1] = (unit.x - x) / DISTANCE, (unit.y - y) / DISTANCE
        out[2] = math.sqrt(out[0] ** 2 + out[1] ** 2)


@compiled
def _centre(units: Array, shares: Array, ahead: bool) -> tuple[float, float]:
    """Of a group, or of the places that it is heading for."""
    x = y = 0.0
    for index, unit in enumerate(units):
        if shares[index]:
            across, up = _heading(unit) if ahead else (0.0, 0.0)
            x, y = x + shares[index] * (unit.x + across), y + shares[index] * (unit.y + up)
    return x, y


@compiled
def _own(units: Array, shares: Array, features: Array) -> None:
    """A unit's place is given from the selection, since that is who will walk or shoot, and from
    where the other own units are heading, since they may get there first."""
    selection, goal = (
        _centre(units, shares[SELECTED], False),
        _centre(units, shares[SELECTED], True),
    )
    others = _centre(units, shares[OTHER_OWN], False)
    others_goal = _centre(units, shares[OTHER_OWN], True)
    strangers = _centre(units, shares[STRANGERS], False)
    for index, unit in enumerate(units):
        out = features[index]
        _offset(out.from_selection, unit, *selection)
        _offset(out.from_selections_goal, unit, *goal)
        _offset(out.from_others, unit, *others)
        _offset(out.from_others_goal, unit, *others_goal)
        _offset(out.from_strangers, unit, *strangers)
        across, up = _heading(unit)
        out.heading[0], out.heading[1] = across / DISTANCE, up / DISTANCE
        out.way_to_go = math.sqrt(across**2 + up**2) / DISTANCE
        out.screen[0], out.screen[1] = 2 * unit.screen_x - 1, 2 * unit.screen_y - 1
        if unit.type == REGION:  # known by its place on the map, wherever the camera is
            out.screen[0], out.screen[1] = _from_middle(unit.x), -_from_middle(unit.y)
        out.group[0], out.group[1] = _group(unit) == SELECTED, _group(unit) == OTHER_OWN
        out.health = unit.hp / max(unit.max_hp, 1)
        out.cooldown = unit.cooldown / spec.LOOPS_PER_SECOND
        out.built, out.unfinished = unit.build_progress, unit.build_progress < 1
        out.orders = math.log1p(unit.order_count) if unit.order_count else 0
        out.order_progress, out.harvesters = unit.order_progress, unit.harvesters / 16
        out.carrying, out.is_enemy = unit.carrying, unit.owner == _ENEMY
        out.facing[0] = 1  # which way a building or a shard faces means nothing
        if unit.facing and unit.type not in STILL:
            out.facing[0], out.facing[1] = math.cos(unit.facing), math.sin(unit.facing)


@compiled
def _neighbours(units: Array, features: Array) -> None:
    """For own units and then for the rest: which way the nearest lie, and how near they are.

    A neighbour counts for exp(-distance), so this is a soft minimum that also feels a crowd.
    """
    for index, unit in enumerate(units):
        out, side = features[index], int(unit.owner != _SELF)
        for earlier in range(index if unit.type != REGION else 0):
            other, theirs = units[earlier], features[earlier]
            x, y, their_side = other.x - unit.x, other.y - unit.y, int(other.owner != _SELF)
            closeness = np.exp(-np.sqrt(x * x + y * y))
            out.nearness[their_side] += closeness
            out.towards[their_side, 0] += closeness * x
            out.towards[their_side, 1] += closeness * y
            theirs.nearness[side] += closeness
            theirs.towards[side, 0] -= closeness * x
            theirs.towards[side, 1] -= closeness * y
    for out in features[: len(units)]:
        for side in range(2):
            total = out.nearness[side] + np.float32(_NOBODY_NEAR)
            out.towards[side, 0] /= total * DISTANCE / 2
            out.towards[side, 1] /= total * DISTANCE / 2
            out.nearness[side] = np.log(total) / DISTANCE + 0.5


@compiled
def _faced_by_enemies(units: Array, features: Array) -> None:
    """How many enemies in reach face each unit. The game does not name their targets."""
    for shooter, enemy in enumerate(units):
        facing_x, facing_y = features[shooter].facing[0], features[shooter].facing[1]
        for index, unit in enumerate(units[: len(units) if enemy.owner == _ENEMY else 0]):
            away = distance(unit, enemy.x, enemy.y)
            ahead = facing_x * (unit.x - enemy.x) + facing_y * (unit.y - enemy.y)
            miss = (1 - ahead / max(away, 0.1)) / _AIM_ERROR**2
            if away < _WEAPON_REACH and miss < 20:
                features[index].under_fire += math.exp(-max(miss, 0))


@compiled
def _nearest_to_enemies(units: Array, features: Array) -> None:
    """The layers show no aim, but an enemy that is left to itself takes the nearest."""
    for enemy in units:
        nearest, least = -1, _WEAPON_REACH
        for index, unit in enumerate(units[: len(units) if enemy.owner == _ENEMY else 0]):
            if unit.owner == _SELF and distance(unit, enemy.x, enemy.y) < least:
                nearest, least = index, distance(unit, enemy.x, enemy.y)
        if nearest >= 0:
            features[nearest].under_fire += 0.5


@compiled
def _history(units: Array, classes: Array, features: Array, extremes: Array) -> None:
    """What only objects have. `extremes` is room for an _EXTREMES of each kind."""
    for kind in extremes:
        kind.nearest, kind.weakest, kind.strongest = math.inf, math.inf, 0
    for index, unit in enumerate(units):
        kind = extremes[classes[index] // ORDERS]
        kind.nearest = min(kind.nearest, features[index].from_selection[2])
        kind.weakest, kind.strongest = min(kind.weakest, unit.hp), max(kind.strongest, unit.hp)
    for index, unit in enumerate(units):
        out, kind = features[index], extremes[classes[index] // ORDERS]
        out.velocity[0], out.velocity[1] = unit.velocity_x, unit.velocity_y
        out.hit_points = 3 * unit.hp / (unit.hp + 50)
        out.damage, out.recent_damage = min(unit.damage / 16, 3), min(unit.recent_damage / 16, 3)
        out.is_weakest = unit.hp == kind.weakest < kind.strongest
        out.order_age, out.has_target = unit.order_age / (unit.order_age + 8), unit.order_target > 0
        out.unseen, out.unexplored = min(unit.unseen / 100, 3), unit.unexplored
        away = out.from_selection[2]
        out.closeness = 1 / (1 + (away * DISTANCE / 4) ** 2) if away else 0
        out.is_nearest = 0 < away == kind.nearest
        for aimed, target in enumerate(units[: len(units) if unit.order_target else 0]):
            if target.id == unit.order_target:
                features[aimed].ordered_at += (2 - features[aimed].ordered_at) / 3  # tends to 2
                break


@compiled
def _shares(units: Array, shares: Array) -> None:
    for group in range(GROUPS):
        members = 0
        for unit in units:
            members += _group(unit) == group and unit.type != REGION
        for index, unit in enumerate(units):
            if _group(unit) == group and unit.type != REGION:
                shares[group, index] = 1 / members


@compiled
def _pixel(widths: float, side: int) -> int:
    return min(int(np.float32(widths) * np.float32(side)), side - 1)


@compiled
def _aim(units: Array, sides: tuple[int, int], out: Described, game: int) -> None:
    """Where a click on each unit goes, and the centre of the selection or else of the army."""
    shares, origins = out.shares[game], out.origins[game]
    group = SELECTED if shares[SELECTED].sum() else OTHER_OWN
    origins[1, 1] = 1
    for index, unit in enumerate(units):
        for surface, side in enumerate(sides):
            x = unit.x / spec.MAP_SIZE if surface else unit.screen_x
            y = 1 - unit.y / spec.MAP_SIZE if surface else unit.screen_y
            origins[surface, 0] += shares[group, index] * x
            origins[surface, 1] += shares[group, index] * (y - surface)
            if 0 <= x < 1 and 0 <= y < 1 and (surface or unit.type != REGION):
                out.targets[game, surface, 0, index] = out.classes[game, index] // ORDERS
                out.targets[game, surface, 1, index] = _pixel(y, side) * side + _pixel(x, side)


@compiled
def _cast(units: Array, out: Described, game: int) -> None:
    """The roles, and which side the enemy is on. `facts` must hold the plain counts."""
    own = enemies = own_x = enemies_x = fog = 0.0
    for index, unit in enumerate(units):
        role = OWN if unit.owner == _SELF else ENEMY if unit.owner == _ENEMY else NEUTRAL
        out.roles[game, index] = FOG if unit.type == REGION else role
        out.log_counts[game, index] = np.log(out.facts[game, out.classes[game, index] // ORDERS])
        own, own_x = own + (role == OWN), own_x + (role == OWN) * unit.x
        enemies, enemies_x = enemies + (role == ENEMY), enemies_x + (role == ENEMY) * unit.x
        fog += unit.type == REGION
    out.is_mirrored[game] = enemies_x * own < own_x * enemies and not fog


@compiled
def _count(classes: Array, facts: Array) -> None:
    first_order = len(facts) - 4 * len(_WAVELENGTHS) - ORDERS
    for both in classes:
        facts[both // ORDERS] += 1
        facts[first_order + both % ORDERS] += 1


@compiled
def _facts(origin: Array, facts: Array) -> None:
    waves = 2 * len(_WAVELENGTHS)
    counts = len(facts) - 2 * waves
    for index in range(counts):
        if facts[index]:
            facts[index] = np.log1p(facts[index]) / 2
    for wave in range(waves):
        angle = 2 * math.pi * origin[wave % 2] * spec.MAP_SIZE / _WAVELENGTHS[wave // 2]
        facts[counts + wave], facts[counts + waves + wave] = math.sin(angle), math.cos(angle)


@compiled
def _clear(array: Array) -> None:
    for index in range(array.size):
        array.flat[index] = 0


@compiled
def _describe(
    lists: Array, kinds: Array, orders: Array, sides: tuple[int, int], all_units: Array,
    features: Array, flat: tuple[Array, ...], extremes: Array, out: Described,
) -> None:  # fmt: skip
    """The `flat` arrays are the memory of `all_units` and `features`, as plain numbers."""
    flat_units, flat_features = flat
    for game in range(len(lists)):
        used = 0
        _clear(out.classes[game])
        for row in range(lists.shape[1]):
            kind = kinds[min(max(int(lists[game, row, 0]), 0), len(kinds) - 1)]
            if kind:
                for column in range(lists.shape[2]):
                    flat_units[used, column] = lists[game, row, column]
                order = orders[min(max(int(all_units[used].order), 0), len(orders) - 1)]
                out.classes[game, used] = kind * ORDERS + order
                used += 1
        stale = out.features[game, used : out.used[game]]
        units, classes, out.used[game] = all_units[:used], out.classes[game, :used], used
        for part in (flat_features[:used], stale, out.shares[game]):
            _clear(part)
        _clear(out.roles[game])
        _clear(out.log_counts[game])
        _clear(out.targets[game])
        _clear(out.origins[game])
        _clear(out.facts[game])
        _shares(units, out.shares[game])
        _own(units, out.shares[game], features)
        _neighbours(units, features)
        if lists.shape[2] == _UNIT_COLUMNS:
            _faced_by_enemies(units, features)
        else:
            _nearest_to_enemies(units, features)
            _history(units, classes, features, extremes)
        for row in range(used):
            for column in range(out.features.shape[2]):
                out.features[game, row, column] = flat_features[row, column]
        _aim(units, sides, out, game)
        _count(classes, out.facts[game])
        _cast(units, out, game)
        _facts(out.origins[game, 1], out.facts[game])
