"""Notes what the agent's own call should do: who has an order, and where the camera goes."""

import math

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.records import SELF, Setup, View, compiled, distance, inlined
from sc2gym.spec import Column

MOVE, ATTACK = 16, 23
# A unit list names the specific form of an order, and a function the general one.
_SPECIFIC = {3794: MOVE, 1: MOVE, 3674: ATTACK, 3666: 295, 3667: 296}
_CALLS = np.array(
    [
        (
            _SPECIFIC.get(call.ability, call.ability),
            *(surface in call.arguments for surface in ("screen", "minimap")),
            call.name.startswith("select_"),
        )
        for call in spec.FUNCTIONS
    ],
    [("order", "i2"), ("on_screen", "?"), ("on_minimap", "?"), ("selects", "?")],
)
_MOVE_CAMERA, _WAITS = spec.FUNCTION_IDS["move_camera"], np.array(spec.WAITS)
_SCREEN, _MINIMAP, _QUEUED = int(Column.SCREEN_X), int(Column.MINIMAP_X), int(Column.QUEUED)


@inlined
def _clicked(things: Array, x: float, y: float, pixel: float) -> float:
    """The ID of the object there, or 0."""
    nearest, target = math.inf, 0.0
    for thing in things:
        if not thing.unseen and distance(thing, x, y) < min(nearest, thing.radius + pixel / 2):
            nearest, target = distance(thing, x, y), thing.id
    return target


@inlined
def _note(action: Array, setup: Setup, view: View, things: Array) -> None:
    view.waited = _WAITS[action[spec.WAIT] % len(_WAITS)] if len(action) > spec.WAIT else 1
    function = action[0]
    if not (0 <= function < len(_CALLS) and view.available[function]):
        return  # the game takes a function that it did not offer as no_op
    call = _CALLS[function]
    view.has_reselected = call.selects
    x = y = target = 0.0
    if call.on_screen and call.order:
        pixel = spec.CAMERA_WIDTH / setup.screen_size
        x = view.left + (action[_SCREEN] + 0.5) * pixel
        y = view.top - (action[_SCREEN + 1] + 0.5) * pixel
        target = _clicked(things, x, y, pixel)
    elif call.on_minimap:
        pixel = spec.MAP_SIZE / setup.minimap_size
        x = (action[_MINIMAP] + 0.5) * pixel
        y = spec.MAP_SIZE - (action[_MINIMAP + 1] + 0.5) * pixel
    if function == _MOVE_CAMERA:
        view.asked_left, view.asked_top = x - spec.CAMERA_WIDTH / 2, y + spec.CAMERA_WIDTH / 2
    for thing in things[: len(things) if call.order else 0]:
        if thing.selected and thing.owner == SELF and not (action[_QUEUED] and thing.order):
            thing.order, thing.order_age, thing.order_count = call.order, 0, 1
            thing.order_x, thing.order_y, thing.order_target = x, y, target


@compiled
def note(actions: Array, setup: Array, views: Array, followed: Array) -> None:
    """Write each of `actions` [N, entries] on its game's view and selected objects."""
    for game, view in enumerate(views):
        _note(actions[game], setup[0], view, followed[game, : view.followed])
