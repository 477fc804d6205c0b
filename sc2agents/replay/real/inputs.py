"""What the player did in an episode of a replay: selections, orders and moves of the camera."""

from collections.abc import Iterator
from typing import NamedTuple

from sc2agents.replay.real.archive import Archive, Event
from sc2agents.replay.real.history import History, Life
from sc2gym import spec

Point = tuple[float, float]

_POINT_UNITS, _CAMERA_UNITS = 4096, 256  # to a cell
_QUEUED = 0x2
_SELECTION = 10  # it is kept as an eleventh control group
_SET, _APPEND, _RECALL, _CLEAR, _SET_AND_STEAL, _APPEND_AND_STEAL = range(6)
# Abilities are renumbered between builds, but from 3.16 to 5.0 stop and move stay at 36 to 43,
# attack at 45 or 46, and the rest above 50.
_ATTACK_LINKS = range(45, 50)
_FIRST_BUILD = spec.function_named("Build_CommandCenter_screen").ability
_BUILDINGS = {  # by an SCV's button
    function.ability - _FIRST_BUILD: function.name.split("_")[1]
    for function in spec.FUNCTIONS
    if function.name.startswith("Build_") and 0 <= function.ability - _FIRST_BUILD < 16
}


class Selection(NamedTuple):
    loop: int
    tags: tuple[int, ...]
    is_players: bool  # the game also drops the dead, and the map selects whom it makes


class Camera(NamedTuple):
    loop: int
    point: Point

    @property
    def is_players(self) -> bool:
        """The map places the camera as an episode opens."""
        return self.loop > 1


class Order(NamedTuple):
    loop: int
    verb: str  # such as "Move"; see `_verb`
    tags: tuple[int, ...]  # of those who got it
    point: Point | None  # with a target, exactly where that unit stood
    target: int | None
    is_queued: bool
    building: str = ""  # that it asks for
    site: int | None = None  # the tag of that building, if it was begun


Input = Selection | Camera | Order


def inputs_of(archive: Archive, episode: History) -> list[Input]:
    """A replay also holds the orders that came to nothing. A site goes to the last that fits it."""
    inputs = list(_decode(archive, episode))
    builds = {at: one for at, one in enumerate(inputs) if isinstance(one, Order) and one.building}
    for site in (life for life in episode.lives.values() if life.is_built):
        if fitting := [at for at, order in builds.items() if _asks_for(order, site)]:
            inputs[fitting[-1]] = builds.pop(fitting[-1])._replace(site=site.tag)
    return inputs


def _asks_for(order: Order, site: Life) -> bool:
    """A building snaps to a cell's corner or its middle, and the file names only the cell."""
    offsets = (at - cell for at, cell in zip(order.point or (), site.cell, strict=True))
    is_there = all(-0.5 <= offset <= 1 for offset in offsets)
    return is_there and order.building == site.type and order.loop <= site.born


def _decode(archive: Archive, episode: History) -> Iterator[Input]:
    """Selections are stored as changes, so this decodes the file from its start."""
    groups: list[list[int]] = [[] for _ in range(_SELECTION + 1)]
    command: Event = {}
    aim: Event = {}
    for file_loop, name, event in archive.events("game"):
        loop = file_loop - episode.start
        if loop >= episode.loops:
            return
        selected = groups[_SELECTION]
        if name == "SelectionDelta":
            group, delta = event["m_controlGroupId"], event["m_delta"]
            kept = _without(groups[group], delta["m_removeMask"])
            groups[group] = sorted({*kept, *delta["m_addUnitTags"]})
        elif name == "ControlGroupUpdate":
            _use_control_group(groups, event)
        elif name == "Cmd":
            command, aim = event, event["m_data"]
        elif name.startswith("CmdUpdateTarget"):
            aim = {name.removeprefix("CmdUpdate"): event["m_target"]}

        if name == "CameraUpdate" and event["m_target"]:  # the last one before the episode holds
            yield Camera(max(loop, 0), _point(event["m_target"], _CAMERA_UNITS))
        elif loop >= 0 and groups[_SELECTION] != selected:
            changed = {*selected} ^ {*groups[_SELECTION]}
            is_players = any(_lives_through(episode.lives.get(tag), loop) for tag in changed)
            yield Selection(loop, tuple(groups[_SELECTION]), is_players)
        elif loop >= 0 and command and name in ("Cmd", "CommandManagerState"):  # the second repeats
            yield _order(loop, command, aim, tuple(selected), episode)


def _lives_through(life: Life | None, loop: int) -> bool:
    return life is not None and life.born < loop and (life.died is None or loop < life.died)


def _order(loop: int, command: Event, aim: Event, tags: tuple[int, ...], episode: History) -> Order:
    point = target = None
    if unit := aim.get("TargetUnit"):
        point, target = _point(unit["m_snapshotPoint"], _POINT_UNITS), unit["m_tag"]
    elif place := aim.get("TargetPoint"):
        point = _point(place, _POINT_UNITS)
    types = {episode.lives[tag].type for tag in tags if tag in episode.lives}
    verb = _verb(command["m_abil"], point is not None, target is not None, "SCV" in types)
    building = _BUILDINGS.get(command["m_abil"]["m_abilCmdIndex"], "") if verb == "Build" else ""
    return Order(loop, verb, tags, point, target, bool(command["m_cmdFlags"] & _QUEUED), building)


def _verb(ability: Event | None, is_aimed: bool, is_on_a_unit: bool, is_for_workers: bool) -> str:
    """Told from the order's form, since a replay holds no ability's name."""
    if ability is None:
        return "Right click"
    link, button = ability["m_abilLink"], ability["m_abilCmdIndex"]
    if link in _ATTACK_LINKS:
        return "Attack"
    if link < _ATTACK_LINKS.start:
        verbs = {1: "Patrol", 2: "Hold position"}
        return verbs.get(button, "Move" if is_aimed else "Stop")
    if not is_for_workers:
        return "Rally" if is_aimed else "Train or cancel"
    if is_aimed:
        return "Gather" if is_on_a_unit and button == 0 else "Build"
    return "Return cargo" if button == 1 else "Other order"


def _point(place: Event, units: int) -> Point:
    return place["x"] / units, place["y"] / units


def _without(tags: list[int], mask: Event) -> list[int]:
    ((form, value),) = mask.items()
    if form == "None":
        return tags
    listed = set(_set_bits(*value) if form == "Mask" else value)
    return [tag for place, tag in enumerate(tags) if (place in listed) == (form == "ZeroIndices")]


def _set_bits(length: int, number: int) -> Iterator[int]:
    """The file has a mask's low 8 bits first, but s2protocol reads it all as big-endian."""
    for first in range(0, length, 8):
        width = min(length - first, 8)
        chunk = number >> length - first - width
        yield from (first + bit for bit in range(width) if chunk >> bit & 1)


def _use_control_group(groups: list[list[int]], event: Event) -> None:
    index, update = event["m_controlGroupIndex"], event["m_controlGroupUpdate"]
    members, selected = _without(groups[index], event["m_mask"]), groups[_SELECTION]
    if update == _RECALL:
        groups[_SELECTION] = members
    elif update in (_SET, _SET_AND_STEAL):
        groups[index] = selected
    elif update in (_APPEND, _APPEND_AND_STEAL):
        groups[index] = sorted({*members, *selected})
    elif update == _CLEAR:
        groups[index] = []
