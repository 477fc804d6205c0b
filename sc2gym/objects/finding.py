"""Finds the objects in one frame.

The game draws each type of unit with one outline, its stamp, and `unit_density` counts the stamps
on each pixel. So the screen is taken apart stamp by stamp, until no density is left to explain.
That separates units that touch, and finds those that lie under others.
"""

import math

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.records import (
    ABSENT,
    BLANK,
    MOST_OBJECTS,
    Object,
    Planes,
    View,
    compiled,
    distance,
    place,
)
from sc2gym.spaces import DOT

# As drawn, in world units. Any other type is found as a patch of like pixels.
RADII = {
    "Marine": 0.375, "SCV": 0.375, "Zergling": 0.375, "Baneling": 0.375, "Roach": 0.5,
    "MineralShard": 0.5, "Beacon": 1.875, "MineralField": 1.125, "VespeneGeyser": 1.5,
    "CommandCenter": 2.75, "SupplyDepot": 1.25, "Barracks": 1.8125, "Refinery": 1.6875,
}  # fmt: skip
_RADIUS_OF = np.zeros(spec.SCREEN_LAYERS["unit_type"].scale, np.float32)
_RADIUS_OF[[spec.UNIT_TYPES[name] for name in RADII]] = list(RADII.values())
_REFINERY = spec.UNIT_TYPES["Refinery"]
_SMALL = 1.0  # only units of a smaller radius can hide wholly under their like
_USUAL_LEFT, _USUAL_TOP = 21.0, 37.0  # where the maps that lock the camera hold it


def stamps(size: int) -> Array:
    """[width, row]: the pixels that a stamp leaves empty at each end of a row of its square."""
    widest = int(2 * max(RADII.values()) * size / spec.CAMERA_WIDTH) + 2
    insets = np.zeros((widest, widest), np.int64)
    for width in range(4, widest):  # smaller ones fill their square
        rise = np.arange(width) + 0.5 - width / 2
        insets[width, :width] = np.ceil(width / 2 - 0.5 - np.sqrt(width**2 / 4 - rise**2))
    return insets


@compiled
def _occupied(plane: Array, room: Array, pixels: Array) -> int:
    """Copy `plane` to `room`, and list its pixels that are not 0. Returns their count."""
    flat = plane.reshape(-1)
    for pixel in range(len(flat)):
        room[pixel] = flat[pixel]
    fours, count = room.view(np.uint64), 0  # most of a layer is empty: skip it four at a time
    for four in range((len(flat) + 3) // 4):
        if fours[four]:
            for pixel in range(4 * four, min(4 * four + 4, len(flat))):
                pixels[count] = pixel
                count += room[pixel] > 0
    return count


@compiled
def _value(layers: Array, plane: int, y: int, x: int, otherwise: int) -> int:
    return otherwise if plane == ABSENT else int(layers[plane, y, x])


@compiled
def _span(insets: Array, size: int, width: int, left: int, top: int, y: int) -> range:
    """A stamp's pixels in row `y`. They are unsigned, which spares each a test of its sign."""
    inset = insets[width, y - top]
    start, stop = max(left + inset, 0), max(min(left + width - inset, size), 0)
    return range(np.uint64(y * size + start), np.uint64(y * size + stop))


@compiled
def _misfit(
    looks: Array, room: Array, density: Array, insets: Array, look: int, width: int,
    left: int, top: int, limit: int,
) -> int:  # fmt: skip
    """How many pixels speak against a stamp of this `look` there. It stops once past `limit`."""
    size, misfit = len(density), 0
    for y in range(max(top, 0), min(top + width, size)):
        for pixel in _span(insets, size, width, left, top, y):
            is_full = room[pixel] <= 0
            is_alone = density.flat[pixel] == 1  # or else another unit may be drawn over this one
            misfit += is_full if looks[pixel] == look else width * (is_full | is_alone)
        if misfit > limit:
            break
    return misfit


@compiled
def _fit(
    looks: Array, room: Array, density: Array, insets: Array, pixel: int, width: int
) -> tuple[int, int, int]:
    """The stamp that best covers `pixel`: its left column, its top row and its misfit."""
    size, look = len(density), looks[pixel]
    y, x = divmod(pixel, size)
    # Pixels are visited in reading order, so this one is most likely the stamp's first.
    left, top = x - insets[width, 0], y
    least = _misfit(looks, room, density, insets, look, width, left, top, 2**30)
    starts_here = not least and x > 0 and y > 0 and room[pixel - 1] <= 0
    for above in range(pixel - size, pixel - size + (insets[width, 0] + 1) * starts_here):
        starts_here &= room[above] <= 0
    for row in range(0 if starts_here else width):
        for column in range(insets[width, row], width - insets[width, row]):
            misfit = _misfit(looks, room, density, insets, look, width, x - column, y - row, least)
            if misfit <= least:  # of equals, the one that explains the earliest pixels
                left, top, least = x - column, y - row, misfit
    return left, top, least


@compiled
def _lift(
    looks: Array, room: Array, claimed: Array, insets: Array, size: int, look: int, width: int,
    left: int, top: int,
) -> None:  # fmt: skip
    """Take a stamp off the screen."""
    for y in range(max(top, 0), min(top + width, size)):
        for pixel in _span(insets, size, width, left, top, y):
            room[pixel] -= 1
            claimed[pixel] |= looks[pixel] == look


@compiled
def _lift_patch(
    looks: Array, room: Array, claimed: Array, queue: Array, size: int, first: int
) -> tuple[float, float, int]:
    """Take off the touching pixels that look like `first`. Returns their centre and their count."""
    queue[0], claimed[first] = first, True
    done, count, sum_x, sum_y = 0, 1, 0, 0
    while done < count:
        y, x = divmod(queue[done], size)
        room[queue[done]] -= 1
        done, sum_x, sum_y = done + 1, sum_x + x, sum_y + y
        for near_y, near_x in ((y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x)):
            near = near_y * size + near_x
            is_inside = 0 <= near_x < size and 0 <= near_y < size
            if is_inside and not claimed[near] and looks[near] == looks[first]:
                queue[count], claimed[near] = near, True
                count += 1
    return sum_x / count + 0.5, sum_y / count + 0.5, count


@compiled
def _describe(thing: Object, screen: Array, planes: Planes, y: int, x: int) -> None:
    thing.type, thing.owner = screen[planes.unit_type, y, x], screen[planes.player_relative, y, x]
    thing.selected = _value(screen, planes.selected, y, x, 0)
    thing.hp = _value(screen, planes.unit_hit_points, y, x, 0)
    thing.max_hp = thing.hp * 255 / max(_value(screen, planes.unit_hit_points_ratio, y, x, 255), 1)
    progress = _value(screen, planes.build_progress, y, x, 0)  # 0 once it is finished
    thing.build_progress = progress / 255 if progress else 1.0
    thing.order_count = _value(screen, planes.active, y, x, ABSENT)


@compiled
def _aim(thing: Object, density: Array, x: float, y: float) -> None:
    """Give it the least crowded of the pixels at its centre, so that a click there hits it."""
    size, least = len(density), 2**30
    for row in range(math.floor(y - 0.25), math.floor(y + 0.25) + 1):
        for column in range(math.floor(x - 0.25), math.floor(x + 0.25) + 1):
            if 0 <= row < size and 0 <= column < size and density[row, column] < least:
                least = density[row, column]
                thing.screen_x, thing.screen_y = (column + 0.5) / size, (row + 0.5) / size


@compiled
def _read_screen(
    screen: Array,
    planes: Planes,
    insets: Array,
    view: View,
    found: Array,
    scratch: tuple[Array, ...],
) -> None:
    looks, room, claimed, pixels, queue = scratch
    size, density = screen.shape[1], screen[planes.unit_density]
    scale = size / spec.CAMERA_WIDTH
    count = _occupied(density, room, pixels)
    for plane, shift in (
        (planes.unit_type, 24), (planes.unit_hit_points, 4), (planes.selected, 3),
        (planes.player_relative, 0),
    ):  # fmt: skip
        layer = screen[plane].reshape(-1)
        for pixel in pixels[: 0 if plane == ABSENT else count]:
            looks[np.uint64(pixel)] += int(layer[np.uint64(pixel)]) << shift
    # First the units that show, and then those that only the density gives away.
    for hidden in (False, True):
        for pixel in pixels[:count]:
            while room[pixel] > 0 if hidden else not claimed[pixel]:
                row, column = divmod(pixel, size)
                kind = screen[planes.unit_type, row, column]
                radius = _RADIUS_OF[kind] if 0 < kind < len(_RADIUS_OF) else 0.0
                if kind <= 0 or view.found == MOST_OBJECTS or (hidden and not 0 < radius < _SMALL):
                    break
                if radius:
                    width = max(int(2 * radius * scale + 0.5), 1)
                    left, top, misfit = _fit(looks, room, density, insets, pixel, width)
                    # A sliver beside a stamp that fitted loosely is no unit.
                    if misfit > (0 if hidden else width * width / 2 + width):
                        break
                    _lift(looks, room, claimed, insets, size, looks[pixel], width, left, top)
                    if kind == _REFINERY:  # and the geyser under it
                        _lift(looks, room, claimed, insets, size, 0, width, left, top)
                    x, y = left + width / 2, top + width / 2
                else:
                    x, y, area = _lift_patch(looks, room, claimed, queue, size, pixel)
                    radius = math.sqrt(area / math.pi) / scale
                found[view.found] = BLANK[0]
                thing = found[view.found]
                view.found += 1
                thing.radius = radius
                _describe(thing, screen, planes, row, column)
                place(thing, view, view.left + x / scale, view.top - y / scale)
                _aim(thing, density, x, y)
    for pixel in pixels[:count]:
        looks[pixel], claimed[pixel] = 0, False


@compiled
def _find_camera(camera: Array, view: View) -> None:
    flat, scale = camera.reshape(-1), spec.MAP_SIZE / len(camera)
    stride = len(camera) // 8  # narrower than the camera's box
    for pixel in range(0, len(flat), stride):
        if flat[pixel]:
            y, x = divmod(pixel, len(camera))
            while x and camera[y, x - 1]:
                x -= 1
            view.left, view.top = x * scale, spec.MAP_SIZE - y * scale
            return


@compiled
def _read_minimap(
    minimap: Array, planes: Planes, view: View, found: Array, scratch: tuple[Array, ...]
) -> None:
    """Add the dots that the screen does not show."""
    looks, room, claimed, pixels, queue = scratch
    size, on_screen = minimap.shape[1], view.found
    scale = spec.MAP_SIZE / size
    count = _occupied(minimap[planes.player_relative], room, pixels)
    for pixel in pixels[:count]:
        row, column = divmod(pixel, size)
        x, y = (column + 0.5) * scale, spec.MAP_SIZE - (row + 0.5) * scale
        shown = scale < min(x - view.left, view.top - y)
        shown &= max(x - view.left, view.top - y) < spec.CAMERA_WIDTH - scale
        for thing in found[: 0 if shown else on_screen]:  # it may straddle the screen's edge
            shown |= thing.owner == room[pixel] and distance(thing, x, y) < thing.radius + scale
        if not shown:
            looks[pixel] = 8 * _value(minimap, planes.selected, row, column, 0) + room[pixel]
    for pixel in pixels[:count]:
        if looks[pixel] and not claimed[pixel] and view.found < MOST_OBJECTS:
            found[view.found] = BLANK[0]
            dot = found[view.found]
            view.found += 1
            dot.type, dot.build_progress, dot.order_count = DOT, 1, ABSENT
            dot.selected, dot.owner = divmod(looks[pixel], 8)
            x, y, area = _lift_patch(looks, room, claimed, queue, size, pixel)
            dot.radius = math.sqrt(area / math.pi) * scale
            place(dot, view, x * scale, spec.MAP_SIZE - y * scale)
    for pixel in pixels[:count]:
        looks[pixel], claimed[pixel] = 0, False


def scratch_for(size: int) -> tuple[Array, ...]:
    """For each pixel: what it looks like, the density left there and whether a stamp has claimed
    it; then two lists of pixels. `find` leaves the looks and the claims clean."""
    types = (np.int64, np.int16, np.bool_, np.int64, np.int64)
    return tuple(np.zeros(4 * (size * size // 4 + 1), dtype) for dtype in types)


@compiled
def find(
    games: Array, screens: Array, on_screen: Planes, minimaps: Array, on_minimap: Planes,
    insets: Array, scratch: tuple[Array, ...], views: Array, found: Array,
) -> None:  # fmt: skip
    """Fill `found` [N, MOST_OBJECTS] for some `games`, from layers [N, layers, y, x]."""
    for game in games:
        view = views[game]
        view.found, view.left, view.top = 0, _USUAL_LEFT, _USUAL_TOP
        if on_minimap.camera != ABSENT:
            _find_camera(minimaps[game, on_minimap.camera], view)
        _read_screen(screens[game], on_screen, insets, view, found[game], scratch)
        if on_minimap.camera != ABSENT and on_minimap.player_relative != ABSENT:
            _read_minimap(minimaps[game], on_minimap, view, found[game], scratch)
