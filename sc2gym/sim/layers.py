"""Feature layers, drawn straight into the caller's memory."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.sim import interface, kinds, view
from sc2gym.sim.compiler import (
    VECTOR_BYTES,
    array_of,
    array_reader,
    fill_vector,
    record,
    rule,
    trailing_zeros,
)
from sc2gym.sim.state import NOBODY, Game, Unit, clamp, data_of, stats_of, units
from sc2gym.sim.terrain import EDGE, GROUND

# What a layer can show. The layers that are not named here are blank in the minigames.
PAINTED = (
    "visibility_map", "camera", "pathable", "buildable", "unit_density_aa",
    "unit_density", "player_id", "player_relative", "unit_type", "selected", "unit_hit_points",
    "unit_hit_points_ratio", "unit_shields", "unit_shields_ratio", "active", "build_progress",
)  # fmt: skip
VISIBILITY, CAMERA, PATHABLE, BUILDABLE, DENSITY_AA = range(5)
DENSITY, PLAYER_ID, PLAYER_RELATIVE, UNIT_TYPE, SELECTED, HP, HP_RATIO = range(5, 12)
SHIELDS, SHIELDS_RATIO, ACTIVE, BUILD_PROGRESS, BLANK = range(12, 17)

NO_PLANE = -1
SEEN, VISIBLE = 1, 2
PLAYER_IDS = np.array([0, 1, 0, 16, 2])  # by owner
FULL_COVER = 16  # of a pixel, in unit_density_aa
SUBPIXELS = 4

# The screen or the minimap of the game that is being drawn.
CANVAS = record(
    address="i8",
    byte_count="i8",
    pixel_count="i8",
    size="i8",
    wide="?",  # int16, not uint8
    on_minimap="?",
    layer_count="i8",
    layers=("i8", len(spec.SCREEN_LAYERS)),
    paints=("i8", BLANK),  # by layer, of the unit that is being drawn
    inked="i8",  # a bit for each plane that a unit has marked
)
Canvas: TypeAlias = Annotated[Any, CANVAS]
Grid: TypeAlias = Annotated[Any, array_of("u8")]
_bytes = array_reader("u1", "address", "byte_count")
_wide_pixels = array_reader("i2", "address", "pixel_count")


def make_canvas(
    names: tuple[str, ...], size: int, wide: bool, on_minimap: bool, blank: tuple[str, ...]
) -> Any:
    layers = [PAINTED.index(n) if n in PAINTED and n not in blank else BLANK for n in names]
    padded = layers + [BLANK] * (len(spec.SCREEN_LAYERS) - len(layers))
    pixels = len(names) * size * size
    fields = (
        0,
        pixels * (2 if wide else 1),
        pixels,
        size,
        wide,
        on_minimap,
        len(names),
        padded,
        0,
        0,
    )
    return np.array([fields], CANVAS.dtype)


@rule
def _fill(canvas: Canvas, start: int, stop: int, value: int) -> None:
    """Runs are short, so most take one vector. At the very end of the memory none fits."""
    first, end = start << canvas.wide, stop << canvas.wide  # in bytes
    if stop - start <= 1 or end + VECTOR_BYTES > canvas.byte_count:
        for pixel in range(start, stop):
            _set(canvas, pixel, value)
        return
    pattern = value if canvas.wide else value * 0x101
    while first < end:
        fill_vector(canvas.address + first, min(end - first, VECTOR_BYTES), pattern)
        first += VECTOR_BYTES


@rule
def _clear(canvas: Canvas) -> None:
    """The compiler makes this one memset."""
    memory = _bytes(canvas)
    for byte in range(len(memory)):
        memory[np.uint64(byte)] = 0


@rule
def _set(canvas: Canvas, pixel: int, value: int) -> None:
    if canvas.wide:
        _wide_pixels(canvas)[np.uint64(pixel)] = value
    else:
        _bytes(canvas)[np.uint64(pixel)] = value


@rule
def _add(canvas: Canvas, pixel: int, amount: int) -> None:
    index = np.uint64(pixel)
    before = _wide_pixels(canvas)[index] if canvas.wide else _bytes(canvas)[index]
    _set(canvas, pixel, min(before + amount, 255))


@rule
def _first_pixel(canvas: Canvas, position: float) -> int:
    """The first pixel whose middle is at or past a position that is measured in pixels."""
    return math.ceil(clamp(position - 0.5, 0, canvas.size))


@rule
def _paint_box(
    game: Game, canvas: Canvas, plane: int, box: tuple[float, float, float, float], value: int
) -> None:
    """The box is (left, bottom, right, top) in the world."""
    left, top, scale = view.frame(game, canvas.on_minimap)
    start = _first_pixel(canvas, (box[0] - left) * scale)
    stop = _first_pixel(canvas, (box[2] - left) * scale)
    first_row = _first_pixel(canvas, (top - box[3]) * scale)
    for row in range(first_row, _first_pixel(canvas, (top - box[1]) * scale)):
        line = (plane * canvas.size + row) * canvas.size
        _fill(canvas, line + start, line + stop, value)


@rule
def _paint_cells(game: Game, canvas: Canvas, plane: int, value: int) -> None:
    """Paint the explored cells as SEEN, or those in sight as VISIBLE."""
    for y in range(int(game.revealable.bottom), int(game.revealable.top)):
        cells = game.in_sight[y] if value == VISIBLE else game.explored[y]
        while cells:
            carried = cells + (cells & (~cells + np.uint64(1)))  # clears the lowest run of bits
            start, stop = trailing_zeros(cells), trailing_zeros(carried)
            _paint_box(game, canvas, plane, (float(start), float(y), float(stop), y + 1.0), value)
            cells &= carried


@rule
def _paint_visibility(game: Game, canvas: Canvas, plane: int) -> None:
    if game.fog:
        _paint_cells(game, canvas, plane, SEEN)
        _paint_cells(game, canvas, plane, VISIBLE)
    else:
        area = game.revealable
        _paint_box(game, canvas, plane, (area.left, area.bottom, area.right, area.top), VISIBLE)


@rule
def _paint_camera(game: Game, canvas: Canvas, plane: int) -> None:
    """The game rounds its edges down to whole pixels, and not to the nearest."""
    left, top, _ = view.frame(game, False)
    half_pixel = 0.5 / view.frame(game, True)[2] - EDGE
    left, top = left - half_pixel, top + half_pixel
    box = left, top - spec.CAMERA_WIDTH, left + spec.CAMERA_WIDTH, top
    _paint_box(game, canvas, plane, box, 1)


@rule
def _paint_footprint(
    game: Game, canvas: Canvas, plane: int, kind: int, x: float, y: float, value: int
) -> None:
    across, up = data_of(game, kind).width / 2, data_of(game, kind).height / 2
    _paint_box(game, canvas, plane, (x - across, y - up, x + across, y + up), value)


@rule
def _paint_ground(game: Game, canvas: Canvas, plane: int, layer: int) -> None:
    area = GROUND[0]
    _paint_box(game, canvas, plane, (area.left, area.bottom, area.right, area.top), 1)
    if layer == PATHABLE:
        for unit in units(game):
            if view.is_shown(unit) and stats_of(game, unit).width:
                _paint_footprint(game, canvas, plane, unit.kind, unit.x, unit.y, 0)


@rule
def _paint_cover(game: Game, canvas: Canvas, plane: int, unit: Unit) -> None:
    """Add how much of each pixel the unit's true disc covers."""
    left, top, scale = view.frame(game, False)
    x, y = (unit.x - left) * scale * SUBPIXELS, (top - unit.y) * scale * SUBPIXELS
    radius = stats_of(game, unit).drawn_radius * scale * SUBPIXELS
    limit = canvas.size * SUBPIXELS
    for row in range(max(math.ceil(y - radius - 0.5), 0), min(math.ceil(y + radius - 0.5), limit)):
        reach = math.sqrt(max(radius * radius - (row + 0.5 - y) * (row + 0.5 - y), 0.0))
        line = (plane * canvas.size + row // SUBPIXELS) * canvas.size
        stop = min(math.ceil(x + reach - 0.5), limit)
        for column in range(max(math.ceil(x - reach - 0.5), 0), stop):
            _add(canvas, line + column // SUBPIXELS, FULL_COVER // SUBPIXELS**2)


@rule
def _mix_paints(game: Game, canvas: Canvas, unit: Unit) -> None:
    """Set what the unit shows in each layer."""
    data, paints = stats_of(game, unit), canvas.paints
    paints[PLAYER_ID], paints[PLAYER_RELATIVE] = PLAYER_IDS[unit.owner], unit.owner
    paints[UNIT_TYPE] = data.type_id
    paints[SELECTED] = unit.selected and (canvas.on_minimap or interface.has_started(game))
    paints[HP], paints[HP_RATIO] = max(int(unit.hp), 1), int(255 * unit.hp / data.hp)
    paints[SHIELDS] = int(unit.shields)
    paints[SHIELDS_RATIO] = int(255 * unit.shields / data.shields) if data.shields else 0
    paints[ACTIVE] = unit.order_count > 0 or unit.target != NOBODY
    paints[BUILD_PROGRESS] = 0 if unit.finished else 255 * unit.timer // data.build_loops


@rule
def _planes_to_paint(canvas: Canvas) -> int:
    """A bit for each that shows units, but for those in which 0 would go on a blank."""
    for plane in range(canvas.layer_count):
        layer = canvas.layers[plane]
        if DENSITY < layer < BLANK:
            canvas.inked |= (canvas.paints[layer] != 0) << plane
    return canvas.inked


@rule
def _paint_unit(game: Game, canvas: Canvas, unit: Unit, density: int) -> None:
    size = canvas.size
    column, row, pixels = view.stamp(game, canvas.on_minimap, unit)
    _mix_paints(game, canvas, unit)
    planes = _planes_to_paint(canvas)
    for y in range(max(row, 0), min(row + pixels, size)):
        margin = 0 if canvas.on_minimap or pixels <= 3 else view.inset(pixels, y - row)
        start, stop = max(column + margin, 0), min(column + pixels - margin, size)
        left = planes
        while left:
            plane = trailing_zeros(left)
            left &= left - 1
            line, layer = (plane * size + y) * size, canvas.layers[np.uint64(plane)]
            _fill(canvas, line + start, line + stop, canvas.paints[np.uint64(layer)])
        if density != NO_PLANE:
            line = (density * size + y) * size
            for pixel in range(line + start, line + stop):
                _add(canvas, pixel, 1)


@rule
def _level(game: Game, unit: Unit) -> int:
    """Higher levels are drawn over lower ones."""
    if not unit.mobile:
        return 0 if unit.kind == kinds.VESPENE_GEYSER else 1
    # A real frame has every SCV on top, and three Marines in five under a building.
    return 0 if game.obstacle_count and unit.kind == kinds.MARINE and unit.tag % 5 < 3 else 2


@rule
def draw(game: Game, canvas: Canvas) -> None:
    _clear(canvas)
    canvas.inked, density = 0, NO_PLANE
    for plane in range(canvas.layer_count):
        layer = canvas.layers[plane]
        if layer == VISIBILITY:
            _paint_visibility(game, canvas, plane)
        elif layer == CAMERA:
            _paint_camera(game, canvas, plane)
        elif layer == PATHABLE or layer == BUILDABLE:
            _paint_ground(game, canvas, plane, layer)
        elif layer == DENSITY:
            density = plane
        elif layer == DENSITY_AA:
            for unit in units(game):
                if view.is_shown(unit):
                    _paint_cover(game, canvas, plane, unit)
    for level in range(3):
        for unit in units(game):
            if _level(game, unit) == level and view.is_shown(unit):
                _paint_unit(game, canvas, unit, density)
