"""The protocol's actions, carried out in the simulator."""

from collections.abc import Iterator

from s2clientprotocol import common_pb2 as common
from s2clientprotocol import error_pb2 as errors
from s2clientprotocol import raw_pb2 as raw
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.standin.world import TAG_BASE, World

Call = tuple[int, dict[str, int | common.PointI]]  # a function id, and its arguments by name

_BY_ABILITY = {(f.ability, f.arguments): f.id for f in spec.FUNCTIONS if f.ability}
_ID = spec.FUNCTION_IDS


def perform(world: World, action: api.Action) -> int:
    """Returns an ActionResult."""
    if action.HasField("action_raw"):
        refusal = _perform_raw(world, action.action_raw)
    elif action.HasField("action_feature_layer") and not world.surfaces:
        refusal = errors.NotSupported
    elif action.HasField("action_feature_layer") or action.HasField("action_ui"):
        refusals = [world.call(_row(world, call)) for call in _calls(action)]
        refusal = refusals[-1] if refusals else errors.NotSupported
    else:  # an empty action does nothing, and nobody hears chat
        refusal = errors.NotSupported if action.HasField("action_render") else 0
    return int(refusal or errors.Success)


def _perform_raw(world: World, action: raw.ActionRaw) -> int:
    if action.HasField("camera_move"):
        centre = action.camera_move.center_world_space
        world.move_camera(*world.from_raw(centre.x, centre.y))
        return 0
    if not action.HasField("unit_command"):
        return int(errors.NotSupported)
    command = action.unit_command
    tags = [_own_tag(tag) for tag in command.unit_tags]
    point = target = None
    if command.HasField("target_unit_tag"):
        target = _own_tag(command.target_unit_tag)
    elif command.HasField("target_world_space_pos"):
        point = world.from_raw(command.target_world_space_pos.x, command.target_world_space_pos.y)
    if world.options.raw_affects_selection:
        world.select(tags)
    return world.command(command.ability_id, tags, point, target, command.queue_command)


def _own_tag(tag: int) -> int:
    """The simulator's tag for one of the protocol's, or -1, which no unit has."""
    return tag - TAG_BASE if 0 <= tag - TAG_BASE < 2**31 else -1


def _calls(action: api.Action) -> Iterator[Call]:
    """The protocol's choices count from 1, and ours from 0."""
    holder = action.action_ui if action.HasField("action_ui") else action.action_feature_layer
    kind = holder.WhichOneof("action")
    body = getattr(holder, kind) if kind else holder
    match kind:
        case "unit_command":
            arguments = {"queued": body.queue_command}
            for surface in ("screen", "minimap"):
                if body.HasField(f"target_{surface}_coord"):
                    arguments[surface] = getattr(body, f"target_{surface}_coord")
            if function := _BY_ABILITY.get((body.ability_id, tuple(arguments))):
                yield function, arguments
        case "camera_move":
            yield _ID["move_camera"], {"minimap": body.center_minimap}
        case "unit_selection_point":
            point = body.selection_screen_coord
            yield _ID["select_point"], {"select_point_act": body.type - 1, "screen": point}
        case "unit_selection_rect":
            for index, box in enumerate(body.selection_screen_coord):
                add = body.selection_add or index > 0
                yield _ID["select_rect"], {"select_add": add, "screen": box.p0, "screen2": box.p1}
        case "control_group":
            act, group = body.action - 1, body.control_group_index
            yield _ID["select_control_group"], {"control_group_act": act, "control_group_id": group}
        case "multi_panel":
            act, index = body.type - 1, body.unit_index
            yield _ID["select_unit"], {"select_unit_act": act, "select_unit_id": index}
        case "select_idle_worker":
            yield _ID["select_idle_worker"], {"select_worker": body.type - 1}
        case "select_army":
            yield _ID["select_army"], {"select_add": body.selection_add}
        case "production_panel":
            yield _ID["build_queue"], {"build_queue_id": body.unit_index}


def _row(world: World, call: Call) -> list[int]:
    row = [0] * len(spec.Column)
    row[spec.Column.FUNCTION], arguments = call
    for name, value in arguments.items():
        argument = spec.ARGUMENTS[name]
        if isinstance(value, int):
            row[argument.column] = int(value)
        else:
            pixel = world.surfaces[argument.surface].drawn_pixel(value)
            row[argument.column], row[argument.column + 1] = pixel
    return row
