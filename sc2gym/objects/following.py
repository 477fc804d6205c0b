"""Carries what is known of each object from one frame to the next."""

import math

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.columns import DOT
from sc2gym.objects.matching import moves
from sc2gym.objects.ordering import ATTACK, MOVE
from sc2gym.objects.outlines import speed_of
from sc2gym.objects.records import (
    ABSENT,
    MARINE,
    MOST_OBJECTS,
    SCV,
    SELF,
    Object,
    Setup,
    View,
    came_near,
    distance,
    inlined,
    place,
)

_STEADY = 0.3  # world units; a smaller change of place may be the pixels' rounding
_FADE = 0.75
_EDGE = 0.45  # in screen widths from its middle; what lies further out may have left it
_ARMY, _WORKERS = int(spec.Player.ARMY_COUNT), int(spec.Player.FOOD_WORKERS)


@inlined
def _inherit(now: Object, before: Object) -> None:
    now.type, now.owner, now.radius = before.type, before.owner, before.radius
    now.hp, now.max_hp = before.hp, before.max_hp


@inlined
def _reckon(dot: Object, before: Object, setup: Setup, view: View) -> None:
    """Put a dot at the place within its pixels where the unit is expected."""
    across, up, _, _ = moves(before, view.waited * setup.step_mul, view.waited)
    if not before.order_x:
        across = up = 0.0
    half = dot.radius * math.sqrt(math.pi) / 2
    x = min(max(before.x + across, dot.x - half), dot.x + half)
    y = min(max(before.y + up, dot.y - half), dot.y + half)
    place(dot, view, x, y)
    if before.type != DOT:
        _inherit(dot, before)


@inlined
def _continue(now: Object, before: Object, steps: int, fade: float) -> None:
    if before.type != DOT:
        now.damage, now.max_hp = max(before.hp - now.hp, 0), max(before.max_hp, now.max_hp)
    spread = (1 - fade) / (1 - _FADE) / steps  # as if the damage had come evenly through a wait
    now.id, now.recent_damage = before.id, fade * before.recent_damage + spread * now.damage
    across, up = now.x - before.x, now.y - before.y
    now.velocity_x, now.velocity_y = across / steps, up / steps
    has_moved = across**2 + up**2 > _STEADY**2
    now.facing, now.order_age = before.facing, before.order_age + steps
    if has_moved:
        facing = math.atan2(up, across)
        now.facing = facing + 2 * math.pi * (facing < 0)
    if before.order and now.order_count != 0:  # 0 is the `active` layer's word for idle
        has_arrived = before.order == MOVE or (before.order == ATTACK and not before.order_target)
        has_arrived &= steps > 1 or not has_moved
        if not (has_arrived and distance(now, before.order_x, before.order_y) < 1):
            now.order, now.order_target = before.order, before.order_target
            now.order_x, now.order_y = before.order_x, before.order_y


@inlined
def _count_heads(things: Array, covered: Array, player: Array) -> None:
    """The player's numbers tell whether the own units that are covered are Marines or SCVs."""
    marines, workers = -player[_ARMY], -player[_WORKERS]  # how many too many have been found
    for thing in things:
        marines, workers = marines + (thing.type == MARINE), workers + (thing.type == SCV)
    for is_new in (True, False):
        for index, thing in enumerate(things[: len(things) if marines else 0]):
            if covered[index] and is_new == (not thing.id):
                if thing.type == SCV and marines < 0 < workers:
                    thing.type, marines, workers = MARINE, marines + 1, workers - 1
                elif thing.type == MARINE and workers < 0 < marines:
                    thing.type, marines, workers = SCV, marines - 1, workers + 1


@inlined
def _share_dots(
    found: Array, dots: Array, before: Array, setup: Setup, view: View, player: Array, fade: float
) -> None:
    """Own units that the player's numbers count, and nothing shows, are off the screen, most likely
    under another's dot."""
    missing = player[_ARMY] + player[_WORKERS]
    for thing in found[: view.found]:
        missing -= thing.owner == SELF and (thing.type in (MARINE, SCV, DOT))
    loops = view.waited * setup.step_mul
    for lost in before[: len(before) if missing > 0 else 0]:
        if missing > 0 and lost.id and lost.owner == SELF and view.found < MOST_OBJECTS:
            across, up, _, _ = moves(lost, loops, view.waited)
            found[view.found] = lost
            now, least = found[view.found], math.inf
            place(now, view, lost.x + across, lost.y + up)
            x, y, now.radius = now.x, now.y, 0
            is_away = max(abs(now.screen_x - 0.5), abs(now.screen_y - 0.5)) > _EDGE
            for dot in dots:
                away = distance(dot, x, y) + (dot.owner != SELF)
                if away < least and distance(dot, lost.x, lost.y) < speed_of(lost.type) * loops + 2:
                    now.x, now.y, now.radius, least, is_away = dot.x, dot.y, dot.radius, away, True
                    now.selected = dot.selected if view.has_reselected else lost.selected
            if is_away:
                now.order_count, now.order, now.order_target = ABSENT, 0, 0
                now.order_x = now.order_y = now.damage = 0
                _reckon(now, lost, setup, view)
                _continue(now, lost, view.waited, fade)
                view.found, missing, lost.id = view.found + 1, missing - 1, 0


@inlined
def _remember(view: View, found: Array, before: Array) -> None:
    """Keep what has vanished into the fog, until a unit comes near and finds it gone."""
    for lost in before:
        is_hidden = lost.id != 0 and lost.owner != SELF and view.found < MOST_OBJECTS
        for thing in found[: view.found if is_hidden else 0]:
            is_hidden &= thing.owner != SELF or not came_near(thing, view.waited, lost.x, lost.y)
        if is_hidden:
            lost.velocity_x = lost.velocity_y = lost.damage = 0
            lost.unseen += view.waited
            place(lost, view, lost.x, lost.y)
            found[view.found] = lost
            view.found += 1


@inlined
def _follow_targets(things: Array) -> None:
    target = 0  # most often the same as the last one's
    for thing in things:
        if thing.order_target:
            if things[target].id != thing.order_target:
                target = 0
                while target < len(things) - 1 and things[target].id != thing.order_target:
                    target += 1
            if things[target].id == thing.order_target:
                thing.order_x, thing.order_y = things[target].x, things[target].y
                continue
            thing.order_target = 0
            if thing.order == ATTACK:  # a move goes on to where its target was
                thing.order = thing.order_x = thing.order_y = 0


@inlined
def follow(
    found: Array, covered: Array, partners: Array, before: Array, setup: Setup, view: View,
    player: Array, dots: Array,
) -> None:  # fmt: skip
    """Add to what was `found` all that its `partners` among those `before` tell, and what they
    alone tell of. Those that have been continued lose their IDs. `dots` is room for objects."""
    fade, dot_count = _FADE**view.waited, 0
    for index, now in enumerate(found[: view.found]):
        if now.type == DOT:
            dots[dot_count] = now
            dot_count += 1
        if partners[index] != ABSENT:
            old = before[partners[index]]
            if now.type == DOT:
                _reckon(now, old, setup, view)
            elif covered[index] and old.type != DOT:
                if not view.has_reselected or old.type != now.type:
                    now.selected = old.selected and not view.has_reselected
                if old.type != now.type or old.order_age == 0:
                    now.order_count = old.order_count
                _inherit(now, old)
            _continue(now, old, view.waited, fade)
            old.id = 0
    if len(player):
        _count_heads(found[: view.found], covered, player)
        _share_dots(found, dots[:dot_count], before, setup, view, player, fade)
    if view.has_fog:
        _remember(view, found, before)
    things = found[: view.found]
    for thing in things:
        if not thing.id:
            view.last_id += 1
            thing.id = view.last_id
    _follow_targets(things)
    for thing in things:
        if thing.order_count == ABSENT:
            thing.order_count = thing.order != 0
