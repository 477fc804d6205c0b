"""Finds the objects in one frame.

The game draws each type of unit with one outline, its stamp, and `unit_density` counts the stamps
on each pixel. So the screen is taken apart stamp by stamp, the large ones first, until no density
is left. That separates units that touch, and finds those under others, whichever is drawn on top.
"""

import math

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects import stamps
from sc2gym.objects.columns import DOT
from sc2gym.objects.outlines import SMALL, is_small, radius_of, width_of
from sc2gym.objects.records import (
    ABSENT,
    BLANK,
    MARINE,
    MOST_OBJECTS,
    SELF,
    Object,
    View,
    inlined,
    place,
)
from sc2gym.objects.stamps import Sheet, Stamp, type_at, value

_REFINERY, _GEYSER = spec.UNIT_TYPES["Refinery"], spec.UNIT_TYPES["VespeneGeyser"]
_CAMERA_DOUBT = 0.7  # in the minimap's pixels


@inlined
def _add(view: View, found: Array) -> Object:
    found[view.found] = BLANK[0]
    view.found += 1
    return found[view.found - 1]


@inlined
def _describe(thing: Object, sheet: Sheet, pixel: int) -> None:
    planes = sheet.planes
    thing.type, thing.owner = type_at(sheet, pixel), value(sheet, planes.player_relative, pixel, 0)
    thing.selected = value(sheet, planes.selected, pixel, 0)
    thing.hp = value(sheet, planes.unit_hit_points, pixel, 0)
    thing.max_hp = thing.hp * 255 / max(value(sheet, planes.unit_hit_points_ratio, pixel, 255), 1)
    progress = value(sheet, planes.build_progress, pixel, 0)  # 0 once it is finished
    thing.build_progress = progress / 255 if progress else 1.0
    thing.order_count = value(sheet, planes.active, pixel, ABSENT)
    thing.radius = radius_of(thing.type)


@inlined
def _put(thing: Object, sheet: Sheet, view: View, x: float, y: float) -> None:
    """Place it at (x, y), in pixels. It gets the least crowded pixel there, which a click hits."""
    size, least, pixel = sheet.size, 2**30, spec.CAMERA_WIDTH / sheet.size
    place(thing, view, view.left + x * pixel, view.top - y * pixel)
    for row in range(max(math.floor(y - 0.25), 0), min(math.floor(y + 0.25) + 1, size)):
        for column in range(max(math.floor(x - 0.25), 0), min(math.floor(x + 0.25) + 1, size)):
            density = value(sheet, sheet.planes.unit_density, row * size + column, 0)
            if density < least:
                least = density
                thing.screen_x, thing.screen_y = (column + 0.5) / size, (row + 0.5) / size


@inlined
def _stamp_of(thing: Object, sheet: Sheet, view: View) -> Stamp:
    width, scale = width_of(thing.type, sheet.size), sheet.size / spec.CAMERA_WIDTH
    left, top = (thing.x - view.left) * scale - width / 2, (view.top - thing.y) * scale - width / 2
    return width, math.floor(left + 0.5), math.floor(top + 0.5)


@inlined
def _take_large(sheet: Sheet, view: View, found: Array, stamp: Stamp, shown: int) -> None:
    thing, (width, left, top) = _add(view, found), stamp
    _describe(thing, sheet, shown)
    _put(thing, sheet, view, left + width / 2, top + width / 2)
    stamps.lift(sheet, stamp, type_at(sheet, shown))
    if thing.type == _REFINERY:  # its geyser is no object, but adds to the density
        narrower = width_of(_GEYSER, sheet.size)
        for shift in range((width - narrower + 1) ** 2):
            down, across = divmod(shift, width - narrower + 1)
            if stamps.has_room(sheet, (narrower, left + across, top + down)):
                stamps.lift(sheet, (narrower, left + across, top + down), 0)
                break


@inlined
def _keep_large(sheet: Sheet, view: View, found: Array, before: Array) -> None:
    """Buildings stay where they were, which is quicker to check than to find out."""
    for old in before:
        if radius_of(old.type) >= SMALL and view.found < MOST_OBJECTS:
            width, left, top = stamp = _stamp_of(old, sheet, view)
            x, y = left + width // 2, top + width // 2
            if 0 <= x < sheet.size and 0 <= y < sheet.size:
                middle = y * sheet.size + x
                is_there = type_at(sheet, middle) == old.type and not sheet.claimed[middle]
                if is_there and not stamps.misfit(sheet, stamp, int(old.type), 0):
                    _take_large(sheet, view, found, stamp, middle)


@inlined
def _find_large(sheet: Sheet, view: View, found: Array, pixels: Array) -> None:
    """A type that no minigame has is found as a patch of like pixels."""
    for pixel in pixels:
        kind = type_at(sheet, pixel)
        if sheet.claimed[pixel] or kind <= 0 or is_small(kind) or view.found == MOST_OBJECTS:
            continue
        if radius_of(kind):
            width = width_of(kind, sheet.size)
            stamp, against = stamps.fit(sheet, pixel, width)
            if against <= width * width / 2 + width:  # or it is a sliver beside a loose fit
                _take_large(sheet, view, found, stamp, pixel)
        else:
            thing, (x, y, area) = _add(view, found), stamps.lift_patch(sheet, pixel)
            _describe(thing, sheet, pixel)
            _put(thing, sheet, view, x, y)
            thing.radius = math.sqrt(area / math.pi) * spec.CAMERA_WIDTH / sheet.size


@inlined
def _pixel_showing(sheet: Sheet, stamp: Stamp, first: int, most_room: int) -> int:
    """Where a small unit that is not yet found shows, and few stamps are left to be its owner."""
    for y in stamps.rows_of(sheet, stamp):
        for pixel in stamps.span(sheet, stamp, y):
            is_free = not sheet.claimed[pixel] and is_small(type_at(sheet, pixel))
            if is_free and (sheet.room[pixel] <= most_room or pixel == first):
                return np.int64(pixel)  # type: ignore[return-value]
    return ABSENT


@inlined
def _find_small(sheet: Sheet, view: View, found: Array, covered: Array, pixels: Array) -> None:
    """With the large stamps off, the first pixel that has room left begins a small one."""
    size, narrowest, first = sheet.size, width_of(MARINE, sheet.size), view.found
    y = 0
    for pixel in pixels:
        while pixel >= (y + 1) * size:
            y += 1
        x = pixel - y * size
        while sheet.room[pixel] > 0 and view.found < MOST_OBJECTS:
            corner = narrowest, x - sheet.insets[narrowest, 0], y
            shown = _pixel_showing(sheet, corner, pixel, 1)
            kind = type_at(sheet, pixel if shown == ABSENT else shown)
            width = width_of(kind, size) if is_small(kind) else narrowest
            stamp = width, x - sheet.insets[width, 0], y
            if not stamps.has_room(sheet, stamp):  # cut by an edge, or no unit
                stamp, against = stamps.fit(sheet, pixel, width)
                if against > (width * width / 2 + width if shown == pixel else 0):
                    break
            if not radius_of(kind):
                break
            covered[view.found] = shown == ABSENT
            thing = _add(view, found)
            _describe(thing, sheet, pixel if shown == ABSENT else shown)
            if not is_small(kind):  # a guess, which following may correct
                thing.type, thing.owner, thing.radius = MARINE, SELF, radius_of(MARINE)
                thing.hp = thing.max_hp = 45 * (sheet.planes.unit_hit_points != ABSENT)
                thing.selected, thing.build_progress, thing.order_count = 0, 1, ABSENT
            _put(thing, sheet, view, stamp[1] + width / 2, stamp[2] + width / 2)
            stamps.lift(sheet, stamp, ABSENT)
            if shown != ABSENT:
                stamps.claim(sheet, stamp, shown)
    # What still shows in a crowd, and is nobody's, belongs to one that seemed covered.
    for index in range(first, view.found):
        if covered[index]:
            stamp = _stamp_of(found[index], sheet, view)
            shown = _pixel_showing(sheet, stamp, ABSENT, 2**30)
            if shown != ABSENT:
                covered[index] = False
                _describe(found[index], sheet, shown)
                stamps.claim(sheet, stamp, shown)


@inlined
def read_screen(sheet: Sheet, view: View, before: Array, found: Array, covered: Array) -> None:
    """Start `found` afresh. Of those that are `covered`, only the place is sure."""
    view.found, covered[:] = 0, False
    stamps.begin(sheet, sheet.planes.unit_density)
    _keep_large(sheet, view, found, before)
    pixels = sheet.pixels[: stamps.occupied(sheet)]
    _find_large(sheet, view, found, pixels)
    _find_small(sheet, view, found, covered, pixels)


@inlined
def _edge(asked: float, known: float, pixel: int, scale: float) -> float:
    """Where in a pixel of the minimap the camera's edge lies."""
    for guess in (asked, known):
        if pixel - 1e-3 <= guess / scale < pixel + 1 - 1e-3:
            return guess
    return (pixel + 0.5) * scale


@inlined
def find_camera(sheet: Sheet, view: View) -> None:
    camera, size = sheet.layers[sheet.planes.camera], sheet.size
    scale = spec.MAP_SIZE / size
    for pixel in range(0, len(camera), size // 4):  # narrower than the camera's box
        if camera[pixel]:
            y, x = divmod(pixel, size)
            while x and camera[y * size + x - 1]:
                x -= 1
            left = _edge(view.asked_left, view.left, x, scale)
            down = _edge(spec.MAP_SIZE - view.asked_top, spec.MAP_SIZE - view.top, y, scale)
            top = spec.MAP_SIZE - down
            view.has_panned = abs(left - view.left) + abs(top - view.top) > 1e-3
            view.left, view.top = view.asked_left, view.asked_top = left, top
            return


@inlined
def _begins_square(sheet: Sheet, pixel: int) -> bool:
    look, last = stamps.look_at(sheet, pixel), sheet.size**2 - 1
    for offset in (1, sheet.size, sheet.size + 1):
        if stamps.look_at(sheet, min(pixel + offset, last)) != look:
            return False
    return True


@inlined
def read_minimap(sheet: Sheet, view: View, found: Array) -> None:
    """Add the dots that the screen does not show."""
    on_screen, scale = view.found, spec.MAP_SIZE / sheet.size
    doubt = _CAMERA_DOUBT * scale
    stamps.begin(sheet, sheet.planes.player_relative)
    pixels = sheet.pixels[: stamps.occupied(sheet)]
    for pixel in pixels:
        row, column = divmod(pixel, sheet.size)
        x, y = (column + 0.5) * scale, spec.MAP_SIZE - (row + 0.5) * scale
        shown = scale / 2 < min(x - view.left, view.top - y)
        shown &= max(x - view.left, view.top - y) < spec.CAMERA_WIDTH - scale / 2
        for thing in found[: 0 if shown else on_screen]:  # it may straddle the screen's edge
            apart = max(abs(thing.x - x), abs(thing.y - y))
            shown |= thing.owner == sheet.room[pixel] and apart < thing.radius + scale / 2 + doubt
        sheet.claimed[pixel] = shown
    for pixel in pixels:
        if sheet.claimed[pixel]:
            continue
        x, y, area = stamps.lift_patch(sheet, pixel)
        # A building fills a square. Otherwise, if a small unit is one pixel, each is another.
        is_split = scale >= 1 and not (area >= 4 and _begins_square(sheet, pixel))
        for part in sheet.queue[: min(area if is_split else 1, MOST_OBJECTS - view.found)]:
            if is_split:
                x, y, area = part % sheet.size + 0.5, part // sheet.size + 0.5, 1
            dot = _add(view, found)
            dot.type, dot.build_progress, dot.order_count = DOT, 1, ABSENT
            dot.owner = value(sheet, sheet.planes.player_relative, pixel, 0)
            dot.selected = value(sheet, sheet.planes.selected, pixel, 0)
            dot.radius = math.sqrt(area / math.pi) * scale
            place(dot, view, x * scale, spec.MAP_SIZE - y * scale)
