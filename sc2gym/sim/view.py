"""Where things are on the screen and the minimap. Drawing and clicking both go by this."""

import math

from sc2gym import spec
from sc2gym.sim import kinds
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import NOBODY, Game, Point, Unit, clamp, stats_of, units

CAMERA_MARGIN_X, CAMERA_MARGIN_Y = 7.0, 4.0


@rule
def frame(game: Game, on_minimap: bool) -> tuple[float, float, float]:
    """A surface's left and top edges in the world, and its pixels to a world unit."""
    if on_minimap:
        return 0.0, float(spec.MAP_SIZE), game.minimap_size / spec.MAP_SIZE
    half = spec.CAMERA_WIDTH / 2
    return game.camera_x - half, game.camera_y + half, game.screen_size / spec.CAMERA_WIDTH


@rule
def to_world(game: Game, on_minimap: bool, column: int, row: int) -> Point:
    """The middle of a pixel."""
    left, top, scale = frame(game, on_minimap)
    return left + (column + 0.5) / scale, top - (row + 0.5) / scale


@rule
def move_camera(game: Game, x: float, y: float) -> None:
    if not game.camera_locked:
        area = game.playable
        game.camera_x = clamp(x, area.left + CAMERA_MARGIN_X, area.right - CAMERA_MARGIN_X)
        game.camera_y = clamp(y, area.bottom + CAMERA_MARGIN_Y, area.top - CAMERA_MARGIN_Y)


@rule
def is_shown(unit: Unit) -> bool:
    return unit.visible and not unit.inside


@rule
def stamp(game: Game, on_minimap: bool, unit: Unit) -> tuple[int, int, int]:
    """The square that a unit is drawn in: its left column, its top row and its width.

    The game rounds a unit's width to whole pixels and then its place, so a kind of unit always
    has the same outline: a disc on the screen, and the whole square on the minimap.
    """
    left, top, scale = frame(game, on_minimap)
    radius = unit.radius if on_minimap else stats_of(game, unit).drawn_radius
    pixels = max(int(2 * radius * scale + 0.5), 1)
    corner = (1 - pixels) / 2
    column = math.floor((unit.x - left) * scale + corner)
    return column, math.floor((top - unit.y) * scale + corner), pixels


@rule
def inset(pixels: int, row: int) -> int:
    """How many pixels a disc leaves empty at each end of a row of its square."""
    rise = row + 0.5 - pixels / 2
    return math.ceil(pixels / 2 - 0.5 - math.sqrt(pixels * pixels / 4 - rise * rise))


@rule
def covers(game: Game, unit: Unit, left: int, top: int, right: int, bottom: int) -> bool:
    """Whether the unit shows in a rectangle of screen pixels, edges included."""
    if not is_shown(unit):
        return False
    column, row, pixels = stamp(game, False, unit)
    for y in range(max(row, top), min(row + pixels, bottom + 1)):
        margin = inset(pixels, y - row)
        if column + margin <= right and column + pixels - margin > left:
            return True
    return False


@rule
def unit_under(game: Game, column: int, row: int) -> int:
    """What a click hits: of the units drawn there, the nearest. A beacon lets it through."""
    x, y = to_world(game, False, column, row)
    found, nearest = NOBODY, math.inf  # a distance squared
    slack = 2 * spec.CAMERA_WIDTH / game.screen_size  # more than rounding to pixels can add
    for unit in units(game):
        span = (unit.x - x) * (unit.x - x) + (unit.y - y) * (unit.y - y)
        reach = stats_of(game, unit).drawn_radius + slack
        if span <= reach * reach and span <= nearest and unit.kind != kinds.BEACON:
            if covers(game, unit, column, row, column, row):
                found, nearest = unit.slot, span
    return found
