"""Fits outlines to the pixels of one surface, and lifts them off it.

A pixel is one index, in reading order. A stamp is its width, its left column and its top row.
"""

from typing import NamedTuple

import numpy as np

from sc2gym.batch import Array
from sc2gym.objects.records import ABSENT, Planes, inlined

Stamp = tuple[int, int, int]
_ONE, _TWO, _THREE = np.arange(1, 4, dtype=np.uint64)


class Sheet(NamedTuple):
    """A screen or a minimap while it is taken apart."""

    layers: Array  # [layers, pixels]
    planes: Planes
    size: int
    insets: Array  # [width, row]
    room: Array  # [pixels]: the density that no stamp has explained yet
    claimed: Array  # [pixels]: 1 once the unit that shows there has been found
    pixels: Array  # room for a list of pixels
    queue: Array  # and for another


@inlined
def value(sheet: Sheet, plane: int, pixel: int, otherwise: int) -> int:
    if plane == ABSENT:
        return otherwise
    return int(sheet.layers[np.uint64(plane), np.uint64(pixel)])


@inlined
def type_at(sheet: Sheet, pixel: int) -> int:
    return int(sheet.layers[np.uint64(sheet.planes.unit_type), np.uint64(pixel)])


@inlined
def look_at(sheet: Sheet, pixel: int) -> int:
    """A number that is the same on all the pixels where one unit shows."""
    planes = sheet.planes
    look = value(sheet, planes.unit_type, pixel, 0) << 24
    look += value(sheet, planes.unit_hit_points, pixel, 0) << 5
    look += value(sheet, planes.active, pixel, 0) << 4
    look += value(sheet, planes.selected, pixel, 0) << 3
    return look + value(sheet, planes.player_relative, pixel, 0)


@inlined
def begin(sheet: Sheet, plane: int) -> None:
    """Start on a new frame, whose `plane` is the density to explain."""
    density, room, claimed = sheet.layers[plane], sheet.room, sheet.claimed
    for pixel in range(len(density)):
        room[pixel] = density[pixel]
    for pixel in range(len(density)):
        claimed[pixel] = 0


@inlined
def occupied(sheet: Sheet) -> int:
    """List in `sheet.pixels` those that have room left, and return their count."""
    fours, count, end = sheet.room.view(np.uint64), 0, sheet.size**2
    for first in range(0, (end + 3) // 4, 4):  # most of a layer is empty: skip 16 at a time
        at = np.uint64(first)
        if fours[at] | fours[at + _ONE] | fours[at + _TWO] | fours[at + _THREE]:
            for pixel in range(np.uint64(4 * first), np.uint64(min(4 * first + 16, end))):
                sheet.pixels[np.uint64(count)] = pixel
                count += sheet.room[pixel] > 0
    return count


@inlined
def rows_of(sheet: Sheet, stamp: Stamp) -> range:
    width, _, top = stamp
    return range(max(top, 0), min(top + width, sheet.size))


@inlined
def span(sheet: Sheet, stamp: Stamp, y: int) -> range:
    """A stamp's pixels in row `y`. They are unsigned, which spares each a test of its sign."""
    (width, left, top), size = stamp, sheet.size
    inset = sheet.insets[np.uint64(width), np.uint64(y - top)]
    start, stop = max(left + inset, 0), max(min(left + width - inset, size), 0)
    return range(np.uint64(y * size + start), np.uint64(y * size + stop))


@inlined
def has_room(sheet: Sheet, stamp: Stamp) -> bool:
    for y in rows_of(sheet, stamp):
        for pixel in span(sheet, stamp, y):
            if sheet.room[pixel] <= 0:
                return False
    return True


@inlined
def misfit(sheet: Sheet, stamp: Stamp, kind: int, limit: int) -> int:
    """How many pixels speak against a unit of this `kind` there. It stops once past `limit`."""
    against = 0
    for y in rows_of(sheet, stamp):
        for pixel in span(sheet, stamp, y):
            if type_at(sheet, pixel) == kind:
                against += sheet.room[pixel] <= 0
            elif sheet.room[pixel] + sheet.claimed[pixel] <= 1:  # what shows needs room too
                against += stamp[0]
        if against > limit:
            break
    return against


@inlined
def fit(sheet: Sheet, pixel: int, width: int) -> tuple[Stamp, int]:
    """The stamp that best covers `pixel` with the type that shows there, and its misfit."""
    y, x = divmod(pixel, sheet.size)
    best, least = (width, x, y), 2**30
    for row in range(width):
        for column in range(sheet.insets[width, row], width - sheet.insets[width, row]):
            stamp = width, x - column, y - row
            against = misfit(sheet, stamp, type_at(sheet, pixel), least)
            if against <= least:  # of equals, the one that explains the earliest pixels
                best, least = stamp, against
    return best, least


@inlined
def lift(sheet: Sheet, stamp: Stamp, kind: int) -> None:
    """Take a stamp off, and claim its pixels that show this `kind`."""
    for y in rows_of(sheet, stamp):
        for pixel in span(sheet, stamp, y):
            sheet.room[pixel] -= 1
            sheet.claimed[pixel] |= type_at(sheet, pixel) == kind


@inlined
def claim(sheet: Sheet, stamp: Stamp, shown: int) -> None:
    """Claim a stamp's pixels that look like the pixel `shown`."""
    look = look_at(sheet, shown)
    for y in rows_of(sheet, stamp):
        for pixel in span(sheet, stamp, y):
            sheet.claimed[pixel] |= look_at(sheet, pixel) == look


@inlined
def lift_patch(sheet: Sheet, first: int) -> tuple[float, float, int]:
    """Take off the touching pixels that look like `first`. Returns their centre and their count."""
    queue, claimed, size, look = sheet.queue, sheet.claimed, sheet.size, look_at(sheet, first)
    queue[0], claimed[first] = first, 1
    done, count, sum_x, sum_y = 0, 1, 0, 0
    while done < count:
        y, x = divmod(queue[done], size)
        sheet.room[queue[done]] -= 1
        done, sum_x, sum_y = done + 1, sum_x + x, sum_y + y
        for near_y, near_x in ((y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x)):
            near = near_y * size + near_x
            is_inside = 0 <= near_x < size and 0 <= near_y < size
            if is_inside and not claimed[near] and look_at(sheet, near) == look:
                queue[count], claimed[near] = near, 1
                count += 1
    return sum_x / count + 0.5, sum_y / count + 0.5, count
