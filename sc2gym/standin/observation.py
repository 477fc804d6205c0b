"""The simulator's state as the protocol's observation."""

import collections
from typing import Any

import numpy as np
from s2clientprotocol import common_pb2 as common
from s2clientprotocol import raw_pb2 as raw
from s2clientprotocol import sc2api_pb2 as api
from s2clientprotocol import score_pb2, ui_pb2

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.game.decode import CARGO_BUFFS
from sc2gym.sim import abilities, kinds
from sc2gym.sim.remote import Order
from sc2gym.standin.world import PLAYER_ID, TAG_BASE, World

_Row: Any = collections.namedtuple("_Row", [column.name.lower() for column in spec.UnitColumn])  # type: ignore[misc]
_PLAYER_IDS = {spec.Owner.SELF: PLAYER_ID, spec.Owner.ENEMY: 2, spec.Owner.NEUTRAL: 16}
_MINERAL_FIELD, _REFINERY = spec.UNIT_TYPES["MineralField"], spec.UNIT_TYPES["Refinery"]
_COMMAND_CENTER = spec.UNIT_TYPES["CommandCenter"]
_MINING_REACH = 10  # a Command Center counts the fields this near as its own
# For each function that the simulator offers: its specific ability, and whether it is aimed.
_ABILITIES = {
    function: (int(abilities.TABLE["id"][ability]), len(spec.FUNCTIONS[function].arguments) > 1)
    for function, ability in abilities.OFFERED.tolist()
}


def write_image(image: common.ImageData, pixels: Array, bits: int) -> None:
    image.bits_per_pixel = bits
    image.size.y, image.size.x = pixels.shape
    pixels = pixels.astype(np.int32 if bits == 32 else np.uint8, copy=False)
    image.data = (np.packbits(pixels) if bits == 1 else pixels).tobytes()


def write_observation(world: World, observation: api.Observation) -> None:
    seen, options = world.observe(), world.options
    observation.game_loop = world.game_loop
    for entry, value in zip(spec.Player, seen.player[0].tolist(), strict=True):
        setattr(observation.player_common, entry.name.lower(), value)
    orders = world.orders()
    if options.score:
        details = world.score()._asdict()
        observation.score.score_type = score_pb2.Score.Curriculum
        observation.score.score = details.pop("score")
        observation.score.score_details.CopyFrom(score_pb2.ScoreDetails(**details))
    if options.raw:
        _write_raw(world, orders, observation.raw_data)
    if options.HasField("feature_layer"):
        data = observation.feature_layer_data
        for images, layers, planes in (
            (data.renders, spec.SCREEN_LAYERS, world.surfaces["screen"].shown(seen.screen[0])),
            (
                data.minimap_renders,
                spec.MINIMAP_LAYERS,
                world.surfaces["minimap"].shown(seen.minimap[0]),
            ),
        ):
            for layer, plane in zip(layers.values(), planes, strict=True):
                bits = 1 if layer.scale == 2 else 8 if layer.scale <= 256 else 32
                write_image(getattr(images, layer.name), plane, bits)
        functions = np.flatnonzero(seen.available[0]).tolist()
        for ability, aimed in sorted({_ABILITIES[f] for f in functions if f in _ABILITIES}):
            observation.abilities.add(ability_id=ability, requires_point=aimed)
        _write_ui(world, orders, observation.ui_data)


def _write_ui(world: World, orders: dict[int, list[Order]], ui: ui_pb2.ObservationUI) -> None:
    records = world.records()
    ui.SetInParent()
    for index, tags in enumerate(world.control_groups()):
        if tags:
            leader = int(kinds.TABLE["type_id"][records[tags[0]]["kind"]])
            ui.groups.add(control_group_index=index, leader_unit_type=leader, count=len(tags))

    selection = world.selection()
    if len(selection) > 1:
        for tag in selection:
            ui.multi.units.append(_unit_info(records[tag]))
    elif selection:
        record = records[selection[0]]
        queue = [] if record["mobile"] else orders.get(selection[0], [])
        (ui.production if queue else ui.single).unit.CopyFrom(_unit_info(record))
        for order in queue:
            product = kinds.TABLE[abilities.TABLE["product"][abilities.BY_ID[order.ability]]]
            ui.production.production_queue.add(
                ability_id=order.ability, build_progress=order.progress
            )
            ui.production.build_queue.add(
                unit_type=int(product["type_id"]), build_progress=order.progress
            )


def _unit_info(record: Array) -> ui_pb2.UnitInfo:
    kind = kinds.TABLE[record["kind"]]
    info = ui_pb2.UnitInfo(
        unit_type=int(kind["type_id"]),
        player_relative=int(record["owner"]),
        health=max(int(record["hp"]), 1),
        max_health=int(kind["hp"]),
    )
    if not record["finished"]:
        info.build_progress = float(record["timer"] / kind["build_loops"])
    return info


def _write_raw(world: World, orders: dict[int, list[Order]], data: raw.ObservationRaw) -> None:
    scene = world.scene()
    data.player.camera.CopyFrom(common.Point(**world.to_raw(*scene.camera)))
    visibility = world.raw_part(scene.visibility[::-1])
    write_image(data.map_state.visibility, visibility, 8)
    write_image(data.map_state.creep, np.zeros_like(visibility), 1)
    data.event.dead_units.extend(TAG_BASE + tag for tag in world.dead_tags())
    rows: list[Any] = [_Row(*row) for row in scene.units.tolist()]
    for index in world.listing_order(len(rows)):
        tag, row = int(scene.tags[index]), rows[index]
        reach = 0.5 + row.radius / spec.CAMERA_WIDTH
        unit = data.units.add(
            display_type=raw.Visible,
            alliance=int(row.owner),
            tag=TAG_BASE + tag,
            unit_type=int(row.type),
            owner=_PLAYER_IDS[row.owner],
            pos=world.to_raw(row.x, row.y),
            facing=row.facing,
            radius=row.radius,
            build_progress=row.build_progress,
            cloak=raw.NotCloaked,
            is_selected=bool(row.selected),
            is_on_screen=abs(row.screen_x - 0.5) < reach and abs(row.screen_y - 0.5) < reach,
            health=row.hp,
            health_max=row.max_hp,
        )
        if row.type == _MINERAL_FIELD:
            unit.mineral_contents = int(row.resources)
        elif row.resources:
            unit.vespene_contents = int(row.resources)
        if row.owner == spec.Owner.SELF:
            _write_own(world, unit, row, orders[tag], rows)


def _write_own(
    world: World, unit: raw.Unit, row: Any, orders: list[Order], rows: list[Any]
) -> None:
    """What the game tells only a unit's owner."""
    unit.weapon_cooldown, unit.is_active = row.cooldown, bool(orders)
    for order in orders:
        message = unit.orders.add(ability_id=order.ability, progress=order.progress)
        if order.target is not None:
            message.target_unit_tag = TAG_BASE + order.target
        elif order.point:
            message.target_world_space_pos.CopyFrom(common.Point(**world.to_raw(*order.point)))
    if row.carrying:
        unit.buff_ids.append(CARGO_BUFFS[row.carrying][0])
    if row.build_progress == 1 and row.type == _REFINERY:
        unit.assigned_harvesters = int(row.harvesters)
        unit.ideal_harvesters = 3 if row.resources else 0
    elif row.build_progress == 1 and row.type == _COMMAND_CENTER:
        fields = (other for other in rows if other.type == _MINERAL_FIELD)
        near = sum(np.hypot(f.x - row.x, f.y - row.y) < _MINING_REACH for f in fields)
        unit.assigned_harvesters, unit.ideal_harvesters = int(row.harvesters), 2 * int(near)
