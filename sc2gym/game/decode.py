"""The game's observation messages as our arrays. Only what was asked for is decoded."""

import collections
import operator
from collections.abc import Sequence

import numpy as np
from s2clientprotocol import common_pb2 as common
from s2clientprotocol import raw_pb2 as raw
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.batch import Array, Observations, Scene, Settings

# The buffs that a worker has while carrying, by the value of `spec.UnitColumn.CARRYING`.
CARGO_BUFFS = {1: (271, 272), 2: (273, 274, 275)}
_CARGO = {buff: cargo for cargo, buffs in CARGO_BUFFS.items() for buff in buffs}
_PIXEL_TYPES = {8: np.uint8, 16: np.uint16, 32: np.int32}
_player_vector = operator.attrgetter(*(entry.name.lower() for entry in spec.Player))


def _functions_by_ability() -> dict[tuple[int, bool], list[int]]:
    """The functions on offer for each (ability, needs a point): general forms only, as in pysc2."""
    general = {(f.ability, f.arguments): f.id for f in spec.FUNCTIONS if not f.general_ability}
    table = collections.defaultdict(list)
    for function in spec.FUNCTIONS:
        offered = general.get((function.general_ability or function.ability, function.arguments))
        if function.ability and offered is not None:
            is_autocast = not function.arguments
            for needs_point in (False, True) if is_autocast else (len(function.arguments) > 1,):
                table[function.ability, needs_point].append(offered)
    return dict(table)


FUNCTIONS_BY_ABILITY = _functions_by_ability()
_ALWAYS = [
    spec.FUNCTION_IDS[name]
    for name in ("no_op", "move_camera", "select_point", "select_rect", "select_control_group")
]
_NEEDS_COUNT = {
    spec.Player.IDLE_WORKER_COUNT: spec.FUNCTION_IDS["select_idle_worker"],
    spec.Player.ARMY_COUNT: spec.FUNCTION_IDS["select_army"],
    spec.Player.WARP_GATE_COUNT: spec.FUNCTION_IDS["select_warp_gates"],
    spec.Player.LARVA_COUNT: spec.FUNCTION_IDS["select_larva"],
}
_NEEDS_PANEL = {
    "multi": spec.FUNCTION_IDS["select_unit"],
    "cargo": spec.FUNCTION_IDS["unload"],
    "production": spec.FUNCTION_IDS["build_queue"],
}


def pixels(image: common.ImageData) -> Array:
    """[y, x], in the type that it was sent in. Raises ValueError if the image is malformed."""
    height, width, bits = image.size.y, image.size.x, image.bits_per_pixel
    if bits == 1:
        flat = np.unpackbits(np.frombuffer(image.data, np.uint8))[: height * width]
    elif bits in _PIXEL_TYPES:
        flat = np.frombuffer(image.data, _PIXEL_TYPES[bits])
    else:
        raise ValueError(f"an image has {bits} bits a pixel")
    return flat.reshape(height, width)


class Decoder:
    """Decodes the observations of one episode.

    The game does not tell a unit's age, and reuses the slots that its tags are made from, so units
    are listed in the order that they were first seen in, unless `tags_count_up`.
    """

    def __init__(self, settings: Settings, tags_count_up: bool = False) -> None:
        self._settings = settings
        self._tags_count_up = tags_count_up
        self._seniority: dict[int, int] = {}

    def write(
        self,
        observation: api.Observation,
        out: Observations,
        row: int,
        settings: Settings | None = None,
    ) -> None:
        """Fill one row of `out`. A malformed message raises ValueError and changes nothing."""
        settings, layers = settings or self._settings, observation.feature_layer_data
        screen = _layers(layers.renders, settings.screen_layers, settings.screen_size)
        minimap = _layers(layers.minimap_renders, settings.minimap_layers, settings.minimap_size)
        for target, planes in ((out.screen, screen), (out.minimap, minimap)):
            for index, plane in enumerate(planes):
                target[row, index] = plane

        out.player[row] = player = _player_vector(observation.player_common)
        out.game_loop[row] = observation.game_loop
        out.available[row] = 0
        out.available[row, _available(observation, player)] = 1
        if settings.unit_list:
            units = self._units(observation.raw_data)[0][: settings.unit_list]
            out.units[row, : len(units)] = units
            out.units[row, len(units) :] = 0

    def scene(self, observation: api.Observation) -> Scene:
        units, tags = self._units(observation.raw_data)
        camera = observation.raw_data.player.camera
        return Scene(
            units, tags, _visibility(observation), (camera.x, camera.y), observation.game_loop
        )

    def _units(self, data: raw.ObservationRaw) -> tuple[Array, Array]:
        """The rows and tags of the units in sight, oldest first."""
        by_tag = {unit.tag: unit for unit in data.units}
        tags = sorted(tag for tag, unit in by_tag.items() if unit.display_type == raw.Visible)
        if not self._tags_count_up:
            for tag in tags:
                self._seniority.setdefault(tag, len(self._seniority))
            tags.sort(key=self._seniority.__getitem__)
        camera = data.player.camera
        rows = np.array([_unit_row(by_tag[tag], by_tag, camera) for tag in tags], np.float32)
        return rows.reshape(len(tags), len(spec.UnitColumn)), np.array(tags, np.int64)


def _layers(images: object, names: Sequence[str], size: int) -> list[Array | int]:
    planes: list[Array | int] = []
    for name in names:
        image = getattr(images, name)
        if not image.size.x:  # older builds lack the newer layers
            planes.append(0)
            continue
        plane = pixels(image)
        if plane.shape != (size, size):
            raise ValueError(f"the layer {name} is {plane.shape}, not {size} pixels a side")
        if plane.dtype.itemsize > 1:  # a custom map's hit points could wrap round in int16
            plane = np.minimum(plane, np.iinfo(np.int16).max)
        planes.append(plane)
    return planes


def _available(observation: api.Observation, player: Sequence[int]) -> list[int]:
    functions = _ALWAYS + [function for entry, function in _NEEDS_COUNT.items() if player[entry]]
    if panel := _NEEDS_PANEL.get(observation.ui_data.WhichOneof("panel")):
        functions.append(panel)
    for ability in observation.abilities:
        functions += FUNCTIONS_BY_ABILITY.get((ability.ability_id, ability.requires_point), ())
    return functions


def _unit_row(
    unit: raw.Unit, by_tag: dict[int, raw.Unit], camera: common.Point
) -> tuple[float, ...]:
    """In the order of `spec.UnitColumn`."""
    x, y, orders = unit.pos.x, unit.pos.y, unit.orders
    order = (0, 0.0, 0.0, 0.0)
    if orders:
        first = orders[0]
        target_unit = by_tag.get(first.target_unit_tag) if first.target_unit_tag else None
        target = first.target_world_space_pos if target_unit is None else target_unit.pos
        order = (first.ability_id, target.x, target.y, first.progress)
    return (
        unit.unit_type,
        unit.alliance,
        x,
        y,
        (x - (camera.x - spec.CAMERA_WIDTH / 2)) / spec.CAMERA_WIDTH,
        (camera.y + spec.CAMERA_WIDTH / 2 - y) / spec.CAMERA_WIDTH,
        unit.radius,
        unit.facing,
        unit.health,
        unit.health_max,
        unit.is_selected,
        max(unit.weapon_cooldown, 0),  # the game lets it run a little below zero
        unit.build_progress,
        len(orders),
        *order,
        unit.mineral_contents + unit.vespene_contents,
        unit.assigned_harvesters,
        max([_CARGO.get(buff, 0) for buff in unit.buff_ids], default=0),
    )


def _visibility(observation: api.Observation) -> Array:
    """Top row first. Builds differ in which way up they send this grid, so ask the minimap."""
    grid = pixels(observation.raw_data.map_state.visibility)
    minimap = pixels(observation.feature_layer_data.minimap_renders.visibility_map)
    rows, columns = (np.arange(n) * len(minimap) // max(grid.shape) for n in grid.shape)
    upright = minimap[np.ix_(rows, columns)]
    return max(grid[::-1], grid, key=lambda candidate: (candidate == upright).sum()).copy()
