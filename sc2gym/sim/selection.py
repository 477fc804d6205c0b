"""Selecting units, and control groups. The modes are pysc2's argument values."""

from sc2gym.sim import kinds, orders, view
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import NOBODY, Game, unit_at, units

POINT_SELECT, POINT_TOGGLE, POINT_ALL_OF_TYPE, POINT_ADD_ALL_OF_TYPE = range(4)
GROUP_RECALL, GROUP_SET, GROUP_APPEND, GROUP_SET_AND_STEAL, GROUP_APPEND_AND_STEAL = range(5)
PANEL_SELECT, PANEL_DESELECT, PANEL_ALL_OF_TYPE, PANEL_DESELECT_ALL_OF_TYPE = range(4)
WORKER_SELECT, WORKER_ADD, WORKER_SELECT_ALL, WORKER_ADD_ALL = range(4)


@rule
def _select_addressed(game: Game, add: bool) -> None:
    """If no unit is addressed, nothing changes. Others' units are only ever selected alone."""
    anyone = False
    for unit in units(game):
        anyone |= unit.addressed
    if anyone:
        for unit in units(game):
            unit.selected = unit.addressed or (add and unit.selected and unit.owner == kinds.SELF)


@rule
def select_point(game: Game, mode: int, column: int, row: int) -> None:
    slot = view.unit_under(game, column, row)
    if slot == NOBODY:
        return
    clicked = unit_at(game, slot)
    if mode == POINT_TOGGLE and clicked.selected:
        clicked.selected = False
        return
    is_own, last = clicked.owner == kinds.SELF, game.screen_size - 1
    for unit in units(game):
        is_alike = is_own and mode >= POINT_ALL_OF_TYPE and unit.row == clicked.row
        unit.addressed = unit.slot == slot or (
            is_alike and view.covers(game, unit, 0, 0, last, last)
        )
    _select_addressed(game, is_own and (mode == POINT_TOGGLE or mode == POINT_ADD_ALL_OF_TYPE))


@rule
def select_rectangle(game: Game, add: bool, x: int, y: int, other_x: int, other_y: int) -> None:
    """It takes the player's units, or failing those the player's buildings."""
    left, top, right, bottom = min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y)
    any_mobile = False
    for unit in units(game):
        is_own = unit.owner == kinds.SELF
        unit.addressed = is_own and view.covers(game, unit, left, top, right, bottom)
        any_mobile |= unit.addressed and unit.mobile
    for unit in units(game):
        unit.addressed &= unit.mobile or not any_mobile
    _select_addressed(game, add)


@rule
def use_control_group(game: Game, mode: int, group: int) -> None:
    bit = 1 << group
    for unit in units(game):
        unit.addressed = mode == GROUP_RECALL and unit.groups & bit != 0
        if mode == GROUP_SET or mode == GROUP_SET_AND_STEAL:
            unit.groups &= ~bit
        if mode != GROUP_RECALL and unit.selected and unit.owner == kinds.SELF:
            unit.groups = bit if mode >= GROUP_SET_AND_STEAL else unit.groups | bit
    _select_addressed(game, False)


@rule
def in_panel(game: Game, place: int) -> int:
    """The unit at a place in the selection panel, which is sorted by kind and then by age."""
    for kind in range(kinds.MOST):
        for unit in units(game):
            if unit.selected and unit.row == kind:
                if place == 0:
                    return unit.slot
                place -= 1
    return NOBODY


@rule
def select_from_panel(game: Game, mode: int, place: int) -> None:
    slot = in_panel(game, place)
    if slot == NOBODY:
        return
    kind = unit_at(game, slot).row
    keeps = mode == PANEL_SELECT or mode == PANEL_ALL_OF_TYPE
    for unit in units(game):
        is_meant = unit.row == kind if mode >= PANEL_ALL_OF_TYPE else unit.slot == slot
        unit.selected &= is_meant == keeps


@rule
def select_idle_workers(game: Game, mode: int) -> None:
    """Asked for one, it takes the next after the selection, so that repeats go through them all."""
    first = following = NOBODY
    for unit in units(game):
        unit.addressed = unit.alive and orders.is_idle_worker(unit)
        if unit.addressed:
            if first == NOBODY:
                first = unit.slot
            if unit.selected:
                following = NOBODY
            elif following == NOBODY:
                following = unit.slot
    if mode < WORKER_SELECT_ALL:
        for unit in units(game):
            unit.addressed = unit.slot == (first if following == NOBODY else following)
    _select_addressed(game, mode == WORKER_ADD or mode == WORKER_ADD_ALL)


@rule
def select_army(game: Game, add: bool) -> None:
    for unit in units(game):
        unit.addressed = unit.alive and unit.kind == kinds.MARINE
    _select_addressed(game, add)
