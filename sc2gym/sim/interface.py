"""pysc2's functions: which are available, and what calling one does."""

from typing import Annotated, Any, TypeAlias

from sc2gym import spec
from sc2gym.sim import abilities, commands, kinds, orders, refusals, selection, view
from sc2gym.sim.compiler import array_of, record, rule
from sc2gym.sim.state import NOBODY, Game, Unit, unit_at, units

ACTION = record(**{column.name.lower(): "i4" for column in spec.Column})
Action: TypeAlias = Annotated[Any, ACTION]
Flags: TypeAlias = Annotated[Any, array_of("i1")]

NO_OP, MOVE_CAMERA, SELECT_POINT, SELECT_RECT, SELECT_CONTROL_GROUP = range(5)
SELECT_UNIT, SELECT_IDLE_WORKER, SELECT_ARMY = range(5, 8)
BUILD_QUEUE = spec.FUNCTION_IDS["build_queue"]


@rule
def has_started(game: Game) -> bool:
    """In the game's first observation, the selection and the idle workers do not show yet."""
    return game.loop > 0


@rule
def idle_workers(game: Game) -> int:
    count = 0
    if game.tally.alive[kinds.SCV] and has_started(game):
        for unit in units(game):
            count += orders.is_idle_worker(unit)
    return count


@rule
def _producer_shown(game: Game) -> int:
    """The building whose production panel is up: it is selected alone, and has a queue."""
    shown = NOBODY
    for unit in units(game):
        if unit.selected:
            if shown != NOBODY or unit.mobile or unit.order_count == 0:
                return NOBODY
            shown = unit.slot
    return shown


@rule
def _offered(game: Game, unit: Unit) -> int:
    """A walker that has lost its Move button is not offered Smart either, though it obeys it."""
    buttons = commands.buttons(game, unit)
    is_grounded = unit.mobile and not commands.has(buttons, abilities.MOVE)
    return buttons & ~(is_grounded << abilities.SMART)


@rule
def list_available(game: Game, available: Flags) -> None:
    for function in range(len(available)):
        available[function] = 0
    for function in range(SELECT_UNIT):
        available[function] = 1
    available[SELECT_IDLE_WORKER] = idle_workers(game) > 0
    available[SELECT_ARMY] = game.tally.alive[kinds.MARINE] > 0
    if not has_started(game):
        return
    selected = buttons = 0
    for unit in units(game):
        if unit.selected:
            selected += 1
            buttons |= _offered(game, unit)
    available[SELECT_UNIT] = selected > 1
    available[BUILD_QUEUE] = _producer_shown(game) != NOBODY
    for offer in abilities.OFFERED:
        if commands.has(buttons, offer.ability):
            available[offer.function] = not commands.refusal_to_buy(game, offer.ability)


@rule
def _use_ability(game: Game, action: Action) -> int:
    function = abilities.FUNCTIONS[action.function]
    x, y, target = 0.0, 0.0, NOBODY
    if function.on_screen:
        x, y = view.to_world(game, False, action.screen_x, action.screen_y)
        area = game.playable  # a click beyond it is clamped to the edge, and hits nobody
        if area.left < x < area.right and area.bottom < y < area.top:
            target = view.unit_under(game, action.screen_x, action.screen_y)
    elif function.on_minimap:
        x, y = view.to_world(game, True, action.minimap_x, action.minimap_y)
    for unit in units(game):
        unit.addressed = unit.selected
    return commands.command(game, function.ability, x, y, target, action.queued == 1)


@rule
def call(game: Game, action: Action) -> int:
    """Returns a refusal."""
    function, add = action.function, action.select_add == 1
    if function == MOVE_CAMERA:
        x, y = view.to_world(game, True, action.minimap_x, action.minimap_y)
        view.move_camera(game, x, y)
    elif function == SELECT_POINT:
        selection.select_point(game, action.select_point_act, action.screen_x, action.screen_y)
    elif function == SELECT_RECT:
        selection.select_rectangle(
            game, add, action.screen_x, action.screen_y, action.screen2_x, action.screen2_y
        )
    elif function == SELECT_CONTROL_GROUP:
        selection.use_control_group(game, action.control_group_act, action.control_group_id)
    elif function == SELECT_UNIT:
        selection.select_from_panel(game, action.select_unit_act, action.select_unit_id)
    elif function == SELECT_IDLE_WORKER:
        selection.select_idle_workers(game, action.select_worker)
    elif function == SELECT_ARMY:
        selection.select_army(game, add)
    elif function == BUILD_QUEUE:
        slot = _producer_shown(game)
        if slot == NOBODY or not 0 <= action.build_queue_id < unit_at(game, slot).order_count:
            return refusals.ERROR
        orders.cancel(game, unit_at(game, slot), action.build_queue_id)
    elif not 0 <= function < len(abilities.FUNCTIONS):
        return refusals.NOT_SUPPORTED
    elif function != NO_OP:
        return _use_ability(game, action)
    return refusals.ACCEPTED
