"""Our settings and actions as the game's requests."""

import sys
from collections.abc import Sequence
from pathlib import Path

from s2clientprotocol import common_pb2 as common
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.game.installation import Map
from sc2gym.spec import Column


def create_game(game_map: Map, map_data: bytes, seed: int) -> api.Request:
    players = [{"type": api.Participant}]
    if game_map.has_opponent:
        players.append({"type": api.Computer, "race": common.Random, "difficulty": api.VeryEasy})
    local_map: dict[str, str | bytes] = {"map_path": str(Path(game_map.path))}
    # On Windows, all games write the data to one TempLaunchMap.SC2Map, and spoil it for each other
    # (s2client-proto, issue 102). On Linux, a path alone is looked for in "maps", not "Maps".
    if sys.platform != "win32":
        local_map["map_data"] = map_data
    return api.Request(
        create_game={"local_map": local_map, "player_setup": players, "random_seed": seed}
    )


def join_game(settings: Settings) -> api.Request:
    layers = {
        "width": spec.CAMERA_WIDTH,
        "resolution": {"x": settings.screen_size, "y": settings.screen_size},
        "minimap_resolution": {"x": settings.minimap_size, "y": settings.minimap_size},
    }
    # Raw data is always on: scenes and the count of mineral fields need it.
    options = {"raw": True, "raw_affects_selection": True, "score": True, "feature_layer": layers}
    return api.Request(join_game={"race": common.Terran, "options": options})


def write_action(row: Sequence[int], action: api.Action) -> None:
    """Fill `action` from one row of `spec.Column` values. The protocol's choices count from 1."""
    function = spec.FUNCTIONS[row[Column.FUNCTION]]
    spatial, ui = action.action_feature_layer, action.action_ui

    def point(target: common.PointI, x_column: Column) -> None:
        target.x, target.y = row[x_column], row[x_column + 1]

    if function.ability and not function.arguments:
        ui.toggle_autocast.ability_id = function.ability
    elif function.ability:
        command = spatial.unit_command
        command.ability_id = function.ability
        command.queue_command = bool(row[Column.QUEUED])
        if "screen" in function.arguments:
            point(command.target_screen_coord, Column.SCREEN_X)
        elif "minimap" in function.arguments:
            point(command.target_minimap_coord, Column.MINIMAP_X)

    match function.name:
        case "move_camera":
            point(spatial.camera_move.center_minimap, Column.MINIMAP_X)
        case "select_point":
            point(spatial.unit_selection_point.selection_screen_coord, Column.SCREEN_X)
            spatial.unit_selection_point.type = row[Column.SELECT_POINT_ACT] + 1
        case "select_rect":
            box = spatial.unit_selection_rect.selection_screen_coord.add()
            box.p0.x, box.p1.x = sorted((row[Column.SCREEN_X], row[Column.SCREEN2_X]))
            box.p0.y, box.p1.y = sorted((row[Column.SCREEN_Y], row[Column.SCREEN2_Y]))
            spatial.unit_selection_rect.selection_add = bool(row[Column.SELECT_ADD])
        case "select_control_group":
            ui.control_group.action = row[Column.CONTROL_GROUP_ACT] + 1
            ui.control_group.control_group_index = row[Column.CONTROL_GROUP_ID]
        case "select_unit":
            ui.multi_panel.type = row[Column.SELECT_UNIT_ACT] + 1
            ui.multi_panel.unit_index = row[Column.SELECT_UNIT_ID]
        case "select_idle_worker":
            ui.select_idle_worker.type = row[Column.SELECT_WORKER] + 1
        case "select_army":
            ui.select_army.selection_add = bool(row[Column.SELECT_ADD])
        case "select_warp_gates":
            ui.select_warp_gates.selection_add = bool(row[Column.SELECT_ADD])
        case "select_larva":
            ui.select_larva.SetInParent()
        case "unload":
            ui.cargo_panel.unit_index = row[Column.UNLOAD_ID]
        case "build_queue":
            ui.production_panel.unit_index = row[Column.BUILD_QUEUE_ID]
