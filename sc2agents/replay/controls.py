"""Turns a person's clicks and keys into the function calls that an agent makes."""

import collections
import dataclasses
import math
from typing import NamedTuple

import numpy as np

from sc2gym import spec
from sc2gym.adapters import function_call
from sc2gym.batch import Array, Scene, Settings
from sc2gym.drawing import Point
from sc2gym.spec import UnitColumn


class Button(NamedTuple):
    label: str
    function: str  # of one that is aimed, without its "_screen" or "_minimap"


BUTTONS = {
    "a": Button("Attack", "Attack"),
    "m": Button("Move", "Move"),
    "p": Button("Patrol", "Patrol"),
    "h": Button("Hold position", "HoldPosition_quick"),
    "s": Button("Stop", "Stop_quick"),
    "g": Button("Gather", "Harvest_Gather"),
    "d": Button("Build a Supply Depot", "Build_SupplyDepot"),
    "b": Button("Build a Barracks", "Build_Barracks"),
    "r": Button("Build a Refinery", "Build_Refinery"),
    "c": Button("Build a Command Center", "Build_CommandCenter"),
    "w": Button("Train an SCV", "Train_SCV_quick"),
    "t": Button("Train a Marine", "Train_Marine_quick"),
    "x": Button("Cancel the last in the queue", "Cancel_Last_quick"),
    "f1": Button("Select an idle worker", "select_idle_worker"),
    "f2": Button("Select the army", "select_army"),
}
# BuildMarines takes the first away from its workers and buildings.
_RIGHT_CLICKS = ("Smart_screen", "Harvest_Gather_screen", "Rally_Workers_screen")
_ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
_CAMERA_STRIDE = 6  # world units for each press of an arrow
_SHORTEST_DRAG = 0.015  # of the screen's width
_CLICK_MARGIN = 0.2  # world units round a unit
_MOST_WAITING = 6


class Held(NamedTuple):
    shift: bool = False
    control: bool = False


@dataclasses.dataclass
class _Wish:
    """A call that waits for its step. Its points are in the world, since the camera may move."""

    function: str
    numbers: dict[str, int]
    points: dict[str, Point] = dataclasses.field(default_factory=dict)
    tag: int | None = None  # the unit that was clicked, which may move too


class Controls:
    """As an agent does, a person makes one call a step. Faster ones wait their turn."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._wishes: collections.deque[_Wish] = collections.deque()
        self.aiming: Button | None = None  # the order that the next left click gives

    def press(self, key: str, held: Held, scene: Scene) -> None:
        button = BUTTONS.get(key)
        if button and button.function in spec.FUNCTION_IDS:
            every_worker = 2 * held.control
            numbers: dict[str, int] = {"queued": held.shift, "select_add": held.shift}
            self._wish(button.function, numbers | {"select_worker": every_worker + held.shift})
        elif button or key == "escape":
            self.aiming = button
        elif len(key) == 1 and key.isdecimal():
            use = 1 if held.control else 2 if held.shift else 0  # set, append or recall
            numbers = {"control_group_act": use, "control_group_id": int(key)}
            self._wish("select_control_group", numbers)
        elif key in _ARROWS:
            (x, y), (across, up) = scene.camera, _ARROWS[key]
            point = x + _CAMERA_STRIDE * across, y + _CAMERA_STRIDE * up
            self._wish("move_camera", {}, {"minimap": point})

    def click(self, surface: str, place: Point, is_right: bool, held: Held, scene: Scene) -> None:
        """`place` is in the surface's widths from its top left, and `scene` is what is shown."""
        aiming, self.aiming = self.aiming, self.aiming if held.shift and not is_right else None
        point = _to_world(surface, place, scene)
        tag = _unit_at(point, scene) if surface == "screen" else None
        numbers: dict[str, int] = {"queued": held.shift}
        if is_right:
            if not aiming:  # or it only calls the order off
                self._wish(f"Smart_{surface}", numbers, {surface: point}, tag)
        elif aiming:
            if (function := f"{aiming.function}_{surface}") in spec.FUNCTION_IDS:
                self._wish(function, numbers, {surface: point}, tag)
        elif surface == "minimap":
            self._wish("move_camera", {}, {surface: point})
        else:
            numbers = {"select_point_act": 2 * held.control + held.shift}
            self._wish("select_point", numbers, {surface: point}, tag)

    def drag(self, start: Point, end: Point, held: Held, scene: Scene) -> None:
        """The left button went down and came up on the screen."""
        if math.dist(start, end) < _SHORTEST_DRAG:
            return self.click("screen", start, False, held, scene)
        corners = {"screen": start, "screen2": end}
        points = {name: _to_world("screen", place, scene) for name, place in corners.items()}
        self._wish("select_rect", {"select_add": held.shift}, points)

    def next_action(self, scene: Scene, available: Array) -> tuple[Array, str]:
        """The step's action, and the name of any call that was dropped as unavailable."""
        dropped = ""
        while self._wishes:
            wish = self._wishes[0]
            if wish.function == "Smart_screen":
                offered = (name for name in _RIGHT_CLICKS if available[spec.FUNCTION_IDS[name]])
                wish.function = next(offered, wish.function)
            if available[spec.FUNCTION_IDS[wish.function]]:
                return self._action(self._wishes.popleft(), scene), dropped
            if scene.game_loop == 0:  # the opening selection shows only after a step
                break
            dropped = self._wishes.popleft().function
        return function_call(self._settings, "no_op"), dropped

    def _wish(
        self,
        function: str,
        numbers: dict[str, int],
        points: dict[str, Point] | None = None,
        tag: int | None = None,
    ) -> None:
        taken = spec.function_named(function).arguments
        numbers = {name: int(number) for name, number in numbers.items() if name in taken}
        wish = _Wish(function, numbers, points or {}, tag)
        is_overruled = self._wishes and self._wishes[-1].function == function
        if is_overruled and points and not any(numbers.values()):  # as by clicking again and again
            self._wishes.pop()
        if len(self._wishes) < _MOST_WAITING:
            self._wishes.append(wish)

    def _action(self, wish: _Wish, scene: Scene) -> Array:
        clicked = scene.units[scene.tags == wish.tag][:, [UnitColumn.X, UnitColumn.Y]].tolist()
        pixels = {}
        for name, point in wish.points.items():
            surface = spec.ARGUMENTS[name].surface
            (left, top, side), size = _frame(surface, scene), self._settings.size(surface)
            x, y = clicked[0] if clicked else point
            shares = np.array([x - left, top - y]) / side
            pixels[name] = np.clip(shares * size, 0, size - 1).astype(int)
        return function_call(self._settings, wish.function, **wish.numbers, **pixels)


def is_offered(button: Button, available: Array) -> bool:
    name = button.function if button.function in spec.FUNCTION_IDS else f"{button.function}_screen"
    return bool(available[spec.FUNCTION_IDS[name]])


def _frame(surface: str, scene: Scene) -> tuple[float, float, float]:
    """A surface's left and top edges in the world, and its width."""
    if surface == "minimap":
        return 0, len(scene.visibility), max(scene.visibility.shape)
    half = spec.CAMERA_WIDTH / 2
    return scene.camera[0] - half, scene.camera[1] + half, spec.CAMERA_WIDTH


def _to_world(surface: str, place: Point, scene: Scene) -> Point:
    left, top, side = _frame(surface, scene)
    return left + place[0] * side, top - place[1] * side


def _unit_at(point: Point, scene: Scene) -> int | None:
    """The tag of the smallest unit there. A beacon lets a click through."""
    units = scene.units
    spans = np.hypot(units[:, UnitColumn.X] - point[0], units[:, UnitColumn.Y] - point[1])
    is_hit = spans < units[:, UnitColumn.RADIUS] + _CLICK_MARGIN
    is_hit &= units[:, UnitColumn.TYPE] != spec.UNIT_TYPES["Beacon"]
    hits = np.flatnonzero(is_hit).tolist()
    best = min(hits, key=lambda row: (units[row, UnitColumn.RADIUS], spans[row]), default=None)
    return None if best is None else int(scene.tags[best])
