"""Follows objects from frame to frame, and remembers the orders that the agent gave them."""

import math

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.records import (
    ABSENT,
    MOST_OBJECTS,
    SELF,
    SURE_SIGHT,
    Object,
    View,
    compiled,
    distance,
    place,
)
from sc2gym.spaces import DOT

CALL = np.dtype([(column.name.lower(), "i8") for column in spec.Column])
_MOVE, _ATTACK = 16, 23
# A unit list names the specific form of an order, and a function the general one.
_SPECIFIC = {3794: _MOVE, 1: _MOVE, 3674: _ATTACK, 3666: 295, 3667: 296}
_ORDER_OF = np.array([_SPECIFIC.get(call.ability, call.ability) for call in spec.FUNCTIONS])
_ON_SCREEN = np.array(["screen" in call.arguments for call in spec.FUNCTIONS])
_ON_MINIMAP = np.array(["minimap" in call.arguments for call in spec.FUNCTIONS])
_STEADY = 0.3  # world units; a slower change of place may be the pixels' rounding
_FADE = 0.75


@compiled
def note_orders(
    calls: Array, screen_size: int, minimap_size: int, views: Array, followed: Array
) -> None:
    """Write each game's call, one of `calls` [N], on its selected units."""
    for game in range(len(calls)):
        call, view = calls[game], views[game]
        things = followed[game, : view.followed]
        if not _ORDER_OF[call.function]:
            continue
        x = y = target = 0.0
        if _ON_SCREEN[call.function]:
            pixel = spec.CAMERA_WIDTH / screen_size
            x = view.left + (call.screen_x + 0.5) * pixel
            y = view.top - (call.screen_y + 0.5) * pixel
            nearest = math.inf
            for thing in things:
                if not thing.unseen and distance(thing, x, y) < min(
                    nearest, thing.radius + pixel / 2
                ):
                    nearest, target = distance(thing, x, y), thing.id
        elif _ON_MINIMAP[call.function]:
            pixel = spec.MAP_SIZE / minimap_size
            x, y = (call.minimap_x + 0.5) * pixel, spec.MAP_SIZE - (call.minimap_y + 0.5) * pixel
        for thing in things:
            if thing.selected and thing.owner == SELF and not (call.queued and thing.order):
                thing.order, thing.order_age = _ORDER_OF[call.function], 0
                thing.order_x, thing.order_y, thing.order_target = x, y, target


@compiled
def _unlikeness(now: Object, before: Object, reach: float, steps: int) -> float:
    """About the square of how far `now` is from where `before` should be; inf if it cannot be."""
    is_dot = now.type == DOT or before.type == DOT
    if now.owner != before.owner or not (is_dot or now.type == before.type):
        return math.inf
    x, y = now.x - before.x, now.y - before.y
    if x * x + y * y > (reach + 2 * is_dot + 2 * (before.unseen > 0)) ** 2:
        return math.inf
    went_x, went_y = before.velocity_x * steps, before.velocity_y * steps
    missed = min(x * x + y * y, (x - went_x) ** 2 + (y - went_y) ** 2)
    if not is_dot and now.hp != before.hp:
        missed += 2.0 if now.hp > before.hp + 1 else 0.2  # wounds come fast, and heal slowly
    return missed + 0.2 * (now.selected != before.selected)


@compiled
def _continue(now: Object, before: Object, steps: int) -> None:
    if now.type == DOT:
        now.type, now.hp, now.max_hp = before.type, before.hp, before.max_hp
    elif before.type != DOT:
        now.damage, now.max_hp = max(before.hp - now.hp, 0), max(before.max_hp, now.max_hp)
    fade = _FADE**steps
    spread = (1 - fade) / (1 - _FADE) / steps  # as if the damage had come evenly through the wait
    now.id, now.recent_damage = before.id, fade * before.recent_damage + spread * now.damage
    now.velocity_x, now.velocity_y = (now.x - before.x) / steps, (now.y - before.y) / steps
    has_moved = distance(now, before.x, before.y) > _STEADY
    now.facing = before.facing
    if has_moved:
        now.facing = math.atan2(now.velocity_y, now.velocity_x) % (2 * math.pi)
    now.order_age = before.order_age + steps
    has_arrived = before.order == _MOVE or (before.order == _ATTACK and not before.order_target)
    has_arrived &= (steps > 1 or not has_moved) and distance(
        now, before.order_x, before.order_y
    ) < 1
    if now.order_count != 0 and not has_arrived:  # 0 is the `active` layer's word for idle
        now.order, now.order_target = before.order, before.order_target
        now.order_x, now.order_y = before.order_x, before.order_y


@compiled
def _match(found: Array, before: Array, reach: float, steps: int) -> None:
    """Pair the objects of two frames, the surest pairs first. A paired `before` loses its ID."""
    for limit in (0.1, 0.5, 1.5, math.inf):
        first = 0
        for now in found:
            if now.id:
                continue
            while first < len(before) and not before[first].id:
                first += 1
            best, least = ABSENT, limit
            for index in range(first, len(before)):
                if before[index].id:
                    unlikeness = _unlikeness(now, before[index], reach, steps)
                    if unlikeness < least:
                        best, least = index, unlikeness
                        if least == 0:
                            break
            if best != ABSENT:
                _continue(now, before[best], steps)
                before[best].id = 0


@compiled
def _remember(view: View, found: Array, before: Array) -> None:
    """Keep what has vanished into the fog, until a unit comes near and finds it gone."""
    for lost in before:
        is_hidden = lost.id != 0 and lost.owner != SELF and view.found < MOST_OBJECTS
        for thing in found[: view.found if is_hidden else 0]:
            is_hidden &= thing.owner != SELF or distance(thing, lost.x, lost.y) > SURE_SIGHT
        if is_hidden:
            lost.velocity_x = lost.velocity_y = lost.damage = 0
            lost.unseen += view.waited
            place(lost, view, lost.x, lost.y)
            found[view.found] = lost
            view.found += 1


@compiled
def _follow_target(thing: Object, things: Array) -> None:
    for target in things:
        if target.id == thing.order_target:
            thing.order_x, thing.order_y = target.x, target.y
            return
    thing.order_target = 0
    if thing.order == _ATTACK:  # a move goes on to where its target was
        thing.order = thing.order_x = thing.order_y = 0


@compiled
def follow(
    games: Array, stride: float, blur: float, views: Array, found: Array, followed: Array
) -> None:
    """Make `followed` [N, MOST_OBJECTS] what was `found`, with what the last frame adds to it.

    A unit can move `stride` in a step, and pixels can make it seem to move `blur` further.
    """
    for game in games:
        view = views[game]
        before = followed[game, : view.followed]
        _match(found[game, : view.found], before, stride * view.waited + blur, view.waited)
        if view.has_fog:
            _remember(view, found[game], before)
        things = found[game, : view.found]
        for thing in things:
            if not thing.id:
                view.last_id += 1
                thing.id = view.last_id
        for index, thing in enumerate(things):
            if thing.order_target:
                _follow_target(thing, things)
            if thing.order_count == ABSENT:
                thing.order_count = thing.order != 0
            followed[game, index] = thing
        view.followed = view.found
        view.step += view.waited


@compiled
def list_objects(
    games: Array, views: Array, followed: Array, lists: Array, counts: Array, scratch: Array
) -> None:
    """Write the objects into `lists` [N, rows], of zeros, and their number into `counts` [N].

    If they do not fit, the commonest type gives up its last rows: one Barracks says more than the
    fortieth Marine.
    """
    ranks, with_rank = scratch[0], scratch[1]
    for game in games:
        things, rows = followed[game, : views[game].followed], lists[game]
        ranks[: len(things)], last_rank, spare = 0, 0, len(things)
        if len(things) > len(rows):
            with_rank[:] = 0
            for index, thing in enumerate(things):
                for earlier in range(index - 1, -1, -1):
                    if things[earlier].type == thing.type:
                        ranks[index] = ranks[earlier] + 1
                        break
                with_rank[ranks[index]] += 1
            spare = len(rows)
            while with_rank[last_rank] < spare:
                spare -= with_rank[last_rank]
                last_rank += 1
        counts[game] = 0
        for index, thing in enumerate(things):
            if ranks[index] < last_rank or (ranks[index] == last_rank and spare > 0):
                spare -= ranks[index] == last_rank
                rows[counts[game]] = thing
                counts[game] += 1
