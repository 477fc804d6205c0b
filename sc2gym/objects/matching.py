"""Tells which object of the last frame each object of this one is."""

import math
from typing import Any, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.columns import DOT
from sc2gym.objects.ordering import ATTACK
from sc2gym.objects.outlines import is_small, speed_of
from sc2gym.objects.records import ABSENT, MOST_OBJECTS, Object, Setup, View, inlined

# What is expected of the last frame's objects, in columns so that comparing them vectorises.
# `ahead` is the likeliest move, and `way` the longest along which it may have stopped.
_EXPECTED = "x y ahead_x ahead_y way_x way_y per_way reach type owner hp selected active small"
EXPECTATIONS = np.dtype(
    [
        *((name, "f4", MOST_OBJECTS) for name in (*_EXPECTED.split(), "unlikeness", "least")),
        *((name, "i4", MOST_OBJECTS) for name in ("index", "best", "is_taken")),
    ]
)
Expectations: TypeAlias = Any
_LIMITS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, math.inf)  # the surest pairs are made first
_REGROWTH = 0.02  # hit points a game loop, at most
real = np.float32


@inlined
def moves(thing: Object, loops: int, steps: int) -> tuple[float, float, float, float]:
    """Its likeliest move in these steps, and then the longest that it may have stopped along."""
    went_x, went_y = thing.velocity_x * steps, thing.velocity_y * steps
    if not thing.order_x:
        return went_x, went_y, went_x, went_y
    x, y = thing.order_x - thing.x, thing.order_y - thing.y
    stride, away = speed_of(thing.type) * loops, math.sqrt(x * x + y * y) + 1e-6
    share = min(stride / away, 1.0)
    is_on_its_way = not thing.order_age or (went_x * x + went_y * y) / away > stride / 3
    if is_on_its_way and not (thing.order == ATTACK and thing.order_target and away < 6):
        return share * x, share * y, share * x, share * y
    return went_x, went_y, share * x, share * y


@inlined
def _pair_the_unchanged(found: Array, before: Array, partners: Array, is_taken: Array) -> None:
    """Most objects stand where they stood, and in the same order."""
    start = 0
    for index, now in enumerate(found):
        for earlier in range(start, min(start + 16, len(before))):
            old = before[earlier]
            if old.x == now.x and old.y == now.y and old.type == now.type and old.hp == now.hp:
                is_restless = old.velocity_x or old.velocity_y or old.order_x
                if old.selected == now.selected and not (is_restless or is_taken[earlier]):
                    partners[index], is_taken[earlier] = earlier, True
                start = earlier + 1
                break


@inlined
def _expect(before: Array, setup: Setup, view: View, out: Expectations) -> int:
    """List the objects that are not yet taken. Returns their count."""
    count, loops = 0, view.waited * setup.step_mul
    blur = 2 * spec.CAMERA_WIDTH / setup.screen_size
    blur += view.has_panned * spec.MAP_SIZE / setup.minimap_size
    for index, old in enumerate(before):
        if not out.is_taken[index]:
            ahead_x, ahead_y, way_x, way_y = moves(old, loops, view.waited)
            out.index[count], out.x[count], out.y[count] = index, old.x, old.y
            out.ahead_x[count], out.ahead_y[count] = ahead_x, ahead_y
            out.way_x[count], out.way_y[count] = way_x, way_y
            out.per_way[count] = 1 / (way_x**2 + way_y**2 + 1e-6)
            # What waits in the fog is looked for where it was left.
            stride = speed_of(old.type) * (setup.step_mul if old.unseen else loops)
            out.reach[count] = stride + blur + 2 * (old.unseen > 0 or old.type == DOT)
            out.type[count], out.owner[count], out.hp[count] = old.type, old.owner, old.hp
            out.selected[count], out.active[count] = old.selected, old.order_count
            out.small[count] = is_small(old.type)
            count += 1
    return count


@inlined
def _compare(
    now: Object, is_covered: bool, setup: Setup, view: View, old: Expectations, count: int
) -> None:
    """Set each `unlikeness`: about the square of how far `now` is from where that one should be."""
    is_dot, steps = now.type == DOT, real(view.waited)
    shows = real(not (is_dot or is_covered))
    x, y, kind, owner, hp, selected = now.x, now.y, now.type, now.owner, now.hp, now.selected
    active, slack, halt = now.order_count, real(2 * is_dot), real(0.3) * steps
    regrown = real(1 + _REGROWTH * setup.step_mul * steps)
    keeps_selection, zero = shows * real(not view.has_reselected), real(0)
    for at in range(np.uint64(count)):
        across, up = x - old.x[at], y - old.y[at]
        missed = (across - old.ahead_x[at]) ** 2 + (up - old.ahead_y[at]) ** 2
        along = (across * old.way_x[at] + up * old.way_y[at]) * old.per_way[at]
        along = zero if along < zero else real(1) if along > real(1) else along
        halted = (across - along * old.way_x[at]) ** 2 + (up - along * old.way_y[at]) ** 2 + halt
        cost, reach = halted if halted < missed else missed, (old.reach[at] + slack) ** 2
        was_dot = old.type[at] == real(DOT)
        # Wounds come fast, and heal slowly.
        hurt = real(2) * steps if hp > old.hp[at] + regrown else real(0.2) * real(hp != old.hp[at])
        hurt += real(0.1) * steps * real(active != old.active[at])
        cost += zero if was_dot else shows * hurt
        cost += real(selected != old.selected[at]) * (real(0.2) + keeps_selection * reach)
        is_like = (owner == old.owner[at]) & (is_dot | was_dot | (kind == old.type[at]))
        could_be = is_like | (is_covered & (old.small[at] > zero))
        could_be &= (across * across + up * up <= reach) & (old.reach[at] > zero)
        old.unlikeness[at] = cost + real(0.3) * real(not is_like) if could_be else real(math.inf)


@inlined
def match(
    found: Array, covered: Array, before: Array, setup: Setup, view: View, old: Expectations,
    partners: Array,
) -> None:  # fmt: skip
    """Set each of `partners` to an index into `before`, or to ABSENT."""
    partners[: len(found)], old.is_taken[: len(before)] = ABSENT, False
    _pair_the_unchanged(found, before, partners, old.is_taken)
    left = count = _expect(before, setup, view, old)
    old.best[: len(found)], old.least[: len(found)] = ABSENT, 0
    for limit in _LIMITS:
        for index, now in enumerate(found[: len(found) if left else 0]):
            if partners[index] != ABSENT or old.least[index] >= limit:
                continue
            best = old.best[index]
            if best == ABSENT or not old.reach[best]:  # not yet compared, or beaten to it
                _compare(now, covered[index], setup, view, old, count)
                least = real(math.inf)
                for at in range(np.uint64(count)):
                    if old.unlikeness[at] < least:
                        best, least = np.int32(at), old.unlikeness[at]
                old.best[index], old.least[index] = best, least
            if old.least[index] < limit:
                partners[index], old.reach[best] = old.index[best], 0
                left -= 1
