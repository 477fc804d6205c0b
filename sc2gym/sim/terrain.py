"""The ground: its edges, and the buildings and resources that stand in the way."""

import math

import numpy as np

from sc2gym.sim.compiler import rule
from sc2gym.sim.state import (
    LATTICE,
    NODES_PER_CELL,
    RECTANGLE,
    UNPLANNED,
    Area,
    Game,
    Lattice,
    Point,
    Shape,
    Unit,
    clamp,
    stats_of,
    units,
)

CLEARANCE = 0.375  # how near a unit's centre may come to an obstacle
TOLERANCE = 0.01
EDGE = 1 / 4096  # the game's smallest distance; the top and right edges are outside the area
ROOT_2 = math.sqrt(2)
WORD = 64
# Where there is ground, on every map: left, bottom, right, top. It reaches past the playable area.
GROUND = np.array([(11, 9, 54, 44)], RECTANGLE.dtype)


@rule
def nearest_in(area: Area, x: float, y: float) -> Point:
    return clamp(x, area.left, area.right - EDGE), clamp(y, area.bottom, area.top - EDGE)


@rule
def in_playable_area(game: Game, x: float, y: float) -> Point:
    """The nearest such point."""
    return nearest_in(game.playable, x, y)


@rule
def snap(centre: float, cells: int) -> float:
    """The nearest place for the middle of a footprint that is `cells` across."""
    return math.ceil(centre - cells / 2 - 0.5) + cells / 2


@rule
def gap(shape: Shape, x: float, y: float) -> float:
    """How far a point is outside a shape; negative inside it."""
    beside, above = abs(x - shape.x) - shape.half_width, abs(y - shape.y) - shape.half_height
    return max(beside, above, (beside + above + shape.corner_cut) / ROOT_2)


@rule
def nearest_beside(shape: Shape, x: float, y: float) -> Point:
    """The nearest point where a unit would just touch the shape."""
    across, up = abs(x - shape.x), abs(y - shape.y)
    width, height = shape.half_width + CLEARANCE, shape.half_height + CLEARANCE
    diagonal = shape.half_width + shape.half_height - shape.corner_cut + CLEARANCE * ROOT_2
    past_corner = (across + up - diagonal) / ROOT_2
    if across <= diagonal - height and up - height >= max(across - width, past_corner):
        up = height
    elif up <= diagonal - width and across - width >= past_corner:
        across = width
    else:
        across = clamp((across - up + diagonal) / 2, diagonal - height, width)
        up = diagonal - across
    return shape.x + math.copysign(across, x - shape.x), shape.y + math.copysign(up, y - shape.y)


@rule
def obstacle_at(game: Game, x: float, y: float) -> int:
    """The index of an obstacle that leaves no room for a unit here, or -1."""
    row, column = np.uint64(y) % np.uint64(WORD), np.uint64(x) % np.uint64(WORD)
    if game.obstacle_count == 0 or (game.near_obstacle[row] >> column) & np.uint64(1) == 0:
        return -1
    for index in range(game.obstacle_count):
        shape = game.obstacles[index]
        is_near = max(abs(x - shape.x), abs(y - shape.y)) < shape.half_width + CLEARANCE
        if is_near and gap(shape, x, y) < CLEARANCE - TOLERANCE:
            return index
    return -1


@rule
def shift(game: Game, unit: Unit, x: float, y: float) -> None:
    """Move a unit a short way, sliding along whatever it meets. Wedged, it stays put."""
    area = game.playable
    for _ in range(3):
        # One that a map has put outside the playable area may walk there, but no further out.
        x = clamp(x, min(area.left, unit.x), max(area.right - EDGE, unit.x))
        y = clamp(y, min(area.bottom, unit.y), max(area.top - EDGE, unit.y))
        index = obstacle_at(game, x, y)
        if index < 0:
            unit.x, unit.y, unit.moved_at = x, y, game.loop
            return
        x, y = nearest_beside(game.obstacles[index], x, y)


@rule
def _within_band(start: float, step: float, reach: float, enter: float, leave: float) -> Point:
    """Narrow the times (enter, leave) to those when |start + time * step| < reach."""
    if step == 0:
        return (enter, leave) if abs(start) < reach else (1.0, 0.0)
    first, second = (-reach - start) / step, (reach - start) / step
    return max(enter, min(first, second)), min(leave, max(first, second))


@rule
def is_clear(game: Game, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether a unit can walk this straight line."""
    margin = CLEARANCE - 2 * TOLERANCE
    dx, dy = to_x - x, to_y - y
    for index in range(game.obstacle_count):
        shape = game.obstacles[index]
        across, up = x - shape.x, y - shape.y
        enter, leave = _within_band(across, dx, shape.half_width + margin, 0, 1)
        if enter < leave:
            diagonal = shape.half_width + shape.half_height - shape.corner_cut + margin * ROOT_2
            enter, leave = _within_band(up, dy, shape.half_height + margin, enter, leave)
            enter, leave = _within_band(across + up, dx + dy, diagonal, enter, leave)
            enter, leave = _within_band(across - up, dx - dy, diagonal, enter, leave)
            if enter < leave:
                return False
    return True


@rule
def is_marked(grid: Lattice, column: int, row: int) -> bool:
    return (grid[row, column // WORD] >> np.uint64(column % WORD)) & np.uint64(1) != 0


@rule
def mark(grid: Lattice, column: int, row: int) -> None:
    grid[row, column // WORD] |= np.uint64(1) << np.uint64(column % WORD)


@rule
def is_wall(game: Game, column: int, row: int) -> bool:
    """Whether a node of the path lattice is out of bounds or too near an obstacle."""
    area = game.playable
    x, y = column / NODES_PER_CELL, row / NODES_PER_CELL
    if not (area.left < x < area.right and area.bottom < y < area.top):
        return True
    return is_marked(game.walls, column, row)


@rule
def _chart(game: Game, shape: Shape) -> None:
    reach = int(shape.half_width * NODES_PER_CELL) + 1
    middle_x, middle_y = int(shape.x * NODES_PER_CELL), int(shape.y * NODES_PER_CELL)
    for row in range(max(middle_y - reach, 0), min(middle_y + reach + 1, LATTICE)):
        for column in range(max(middle_x - reach, 0), min(middle_x + reach + 1, LATTICE)):
            cell = np.uint64(1) << np.uint64(column // NODES_PER_CELL)
            game.near_obstacle[row // NODES_PER_CELL] |= cell
            if gap(shape, column / NODES_PER_CELL, row / NODES_PER_CELL) < CLEARANCE:
                mark(game.walls, column, row)


@rule
def survey(game: Game) -> None:
    """Take stock of the obstacles after one has come or gone."""
    game.obstacle_count = 0
    for row in range(LATTICE):
        game.near_obstacle[row // NODES_PER_CELL] = 0
        for word in range(NODES_PER_CELL):
            game.walls[row, word] = game.region[row, word] = 0
    for unit in units(game):
        unit.route = UNPLANNED
        if unit.alive and stats_of(game, unit).width:
            shape = unit.shape
            game.obstacles[game.obstacle_count] = shape
            game.obstacle_count += 1
            _chart(game, shape)
