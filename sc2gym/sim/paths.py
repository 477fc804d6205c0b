"""Finding the way round buildings: A* on a lattice, pulled straight."""

import math

import numpy as np

from sc2gym.sim import terrain
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import (
    DEAD_END,
    DETOUR,
    DIRECT,
    LATTICE,
    NODES_PER_CELL,
    PATH_BUCKETS,
    Game,
    Point,
    Shape,
    Unit,
    Workspace,
    length,
    workspace,
)

ARRIVAL = 0.75  # a node this near the goal ends the search; even a corner of the map has one

_NO_NODE = -1
_STRAIGHT, _DIAGONAL = 5, 7  # the costs of a step
_GREED = 12  # the estimated cost of a world unit; above the true 10, which saves much searching


@rule
def _position(node: int) -> Point:
    return node % LATTICE / NODES_PER_CELL, node // LATTICE / NODES_PER_CELL


@rule
def _reach(game: Game, work: Workspace, column: int, row: int, parent: int, cost: int) -> None:
    """Add a node to the frontier. A wall is only marked, at a cost that nothing improves on."""
    node = np.uint64(row * LATTICE + column)
    work.reached_in[node], work.cost[node], work.parent[node] = work.search, 0, parent
    if not terrain.is_wall(game, column, row):
        work.cost[node] = cost
        gap = terrain.gap(work.goal, column / NODES_PER_CELL, row / NODES_PER_CELL)
        bucket = max(cost + int(_GREED * gap), work.lowest) % PATH_BUCKETS
        work.following[node], work.first[bucket] = work.first[bucket], node


@rule
def _spread(game: Game, work: Workspace, node: int) -> None:
    row, column, so_far = node // LATTICE, node % LATTICE, work.cost[node]
    for up in range(-1, 2):
        for across in range(-1, 2):
            neighbour = np.uint64(node + up * LATTICE + across)
            cost = so_far + (_DIAGONAL if up and across else _STRAIGHT)
            if work.reached_in[neighbour] != work.search:
                _reach(game, work, column + across, row + up, node, cost)
            elif cost < work.cost[neighbour]:
                work.cost[neighbour], work.parent[neighbour] = cost, node


@rule
def _take_best(work: Workspace) -> int:
    for _ in range(PATH_BUCKETS):
        node = work.first[work.lowest % PATH_BUCKETS]
        if node != _NO_NODE:
            work.first[work.lowest % PATH_BUCKETS] = work.following[node]
            return node
        work.lowest += 1
    return _NO_NODE


@rule
def _note_region(game: Game, work: Workspace) -> None:
    """A search that failed has covered all that it can reach. Later ones need not."""
    area = game.playable
    for row in range(int(area.bottom) * NODES_PER_CELL, int(area.top) * NODES_PER_CELL):
        for word in range(NODES_PER_CELL):
            game.region[row, word] = 0
        for column in range(int(area.left) * NODES_PER_CELL, int(area.right) * NODES_PER_CELL):
            is_reached = work.reached_in[row * LATTICE + column] == work.search
            if is_reached and not terrain.is_wall(game, column, row):
                terrain.mark(game.region, column, row)


@rule
def _gap_to_region(game: Game, goal: Shape) -> float:
    """How near to the goal the known region comes, or else ARRIVAL."""
    middle_x, middle_y = int(goal.x * NODES_PER_CELL), int(goal.y * NODES_PER_CELL)
    nearest, margin = math.inf, 0.5
    while nearest > margin and margin < LATTICE:
        margin *= 2
        reach = int((goal.half_width + margin) * NODES_PER_CELL) + 1
        for row in range(max(middle_y - reach, 0), min(middle_y + reach + 1, LATTICE)):
            for column in range(max(middle_x - reach, 0), min(middle_x + reach + 1, LATTICE)):
                if terrain.is_marked(game.region, column, row):
                    gap = terrain.gap(goal, column / NODES_PER_CELL, row / NODES_PER_CELL)
                    if gap <= ARRIVAL:
                        return ARRIVAL
                    nearest = min(nearest, gap)
    return nearest


@rule
def _search(game: Game, work: Workspace, unit: Unit) -> int:
    """The node that the unit can reach nearest to the goal."""
    work.search += 1
    work.lowest = int(_GREED * terrain.gap(work.goal, unit.x, unit.y))
    for bucket in range(PATH_BUCKETS):
        work.first[bucket] = _NO_NODE
    near_column, near_row = int(unit.x * NODES_PER_CELL + 0.5), int(unit.y * NODES_PER_CELL + 0.5)
    is_wedged = is_in_region = True
    for row in range(near_row - 1, near_row + 2):
        for column in range(near_column - 1, near_column + 2):
            x, y = column / NODES_PER_CELL, row / NODES_PER_CELL
            if not terrain.is_wall(game, column, row) and terrain.is_clear(
                game, unit.x, unit.y, x, y
            ):
                _reach(game, work, column, row, _NO_NODE, 0)
                is_wedged = False
                is_in_region &= terrain.is_marked(game.region, column, row)
    if is_wedged:
        return _NO_NODE
    near_enough = _gap_to_region(game, work.goal) if is_in_region else ARRIVAL
    nearest, nearest_gap = _NO_NODE, math.inf
    while nearest_gap > near_enough:
        node = _take_best(work)
        if node == _NO_NODE:
            _note_region(game, work)
            break
        x, y = _position(node)
        gap = terrain.gap(work.goal, x, y)
        if gap < nearest_gap:
            nearest, nearest_gap = node, gap
        _spread(game, work, node)
    return nearest


@rule
def goal_at(game: Game, x: float, y: float) -> Shape:
    """A point as a goal for `plan`, good until the next call."""
    goal = workspace(game).goal
    goal.x, goal.y = x, y
    goal.half_width = goal.half_height = goal.corner_cut = 0
    return goal


@rule
def _destination(game: Game, unit: Unit, goal: Shape) -> Point:
    """Where to stand: beside the goal if it is an obstacle or a point inside one."""
    if goal.half_width > 0:
        x, y = terrain.nearest_beside(goal, unit.x, unit.y)
        return terrain.in_playable_area(game, x, y)
    covering = terrain.obstacle_at(game, goal.x, goal.y)
    if covering >= 0:
        x, y = terrain.nearest_beside(game.obstacles[covering], goal.x, goal.y)
        goal.x, goal.y = terrain.in_playable_area(game, x, y)
    return goal.x, goal.y


@rule
def _detour(game: Game, unit: Unit, goal: Shape) -> Point:
    """The furthest node of the best path that the unit can walk straight to."""
    work = workspace(game)
    work.goal.x, work.goal.y, work.goal.corner_cut = goal.x, goal.y, goal.corner_cut
    work.goal.half_width, work.goal.half_height = goal.half_width, goal.half_height
    node = _search(game, work, unit)
    while node != _NO_NODE:
        x, y = _position(node)
        node = work.parent[node]
        # The first step may graze a corner, which the unit then slides round.
        is_first_step = node == _NO_NODE or work.parent[node] == _NO_NODE
        if is_first_step or terrain.is_clear(game, unit.x, unit.y, x, y):
            return x, y
    return unit.x, unit.y


@rule
def plan(game: Game, unit: Unit, goal: Shape) -> None:
    """Set the unit's next waypoint towards a point, or towards the side of an obstacle."""
    unit.goal_x, unit.goal_y = goal.x, goal.y
    unit.waypoint_x, unit.waypoint_y = _destination(game, unit, goal)
    unit.route = DIRECT
    if not terrain.is_clear(game, unit.x, unit.y, unit.waypoint_x, unit.waypoint_y):
        unit.waypoint_x, unit.waypoint_y = _detour(game, unit, goal)
        is_there = length(unit.waypoint_x - unit.x, unit.waypoint_y - unit.y) <= terrain.TOLERANCE
        unit.route = DEAD_END if is_there else DETOUR
