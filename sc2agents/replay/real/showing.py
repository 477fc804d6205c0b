"""An episode of a real replay as footage, with its orders in words."""

import collections
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sc2agents.replay.calls import Call
from sc2agents.replay.footage import Footage, Moment, Stock, ending
from sc2agents.replay.real.history import History, Replay
from sc2agents.replay.real.inputs import Camera, Input, Order, Point, Selection, inputs_of
from sc2agents.replay.real.reconstruction import STEP_LOOPS, Reconstruction
from sc2agents.replay.rewards import counted
from sc2gym import spec
from sc2gym.batch import Scene

_NOTICE = (
    "From the file: the score, births, deaths, orders (refused ones too), selections and camera. "
    "Reconstructed on our simulator: motion, hit points and sight."
)
_CAVEATS = {
    "MoveToBeacon": " The file holds no score, and the beacon only until it is first reached.",
    "CollectMineralsAndGas": " The score is summed from the accounts, which come every 160 loops.",
}
_NOTHING = Call("No new order", [], {})


def footage_of_replay(replay: Replay, index: int) -> Footage:
    episode = replay.episode(index)
    inputs = inputs_of(replay.archive, episode)
    rewards = np.zeros(max(math.ceil(episode.loops / STEP_LOOPS), 1))
    for loop, gain in episode.gains():
        rewards[max(loop - 1, 0) // STEP_LOOPS] += gain
    return Footage(
        env=episode.map_name,
        map_name=episode.map_name,
        player=replay.archive.path.name,
        about=f" · episode {index} · StarCraft II {replay.archive.version}",
        backend="sc2",
        step_mul=STEP_LOOPS,
        rewards=rewards,
        starts=np.arange(len(rewards) + 1),
        score=episode.score_in_words,
        names=spec.UNIT_NAMES,
        is_scored=episode.score is not None,
        moments=lambda: _moments(episode, inputs, len(rewards)),
        notice=_NOTICE + _CAVEATS.get(episode.map_name, ""),
    )


def _moments(episode: History, inputs: Sequence[Input], steps: int) -> Iterator[Moment]:
    by_step = collections.defaultdict(list)
    for given in inputs:
        if isinstance(given, Order) or given.is_players:
            by_step[given.loop // STEP_LOOPS].append(given)
    ledgers, stock = collections.deque(episode.ledgers), None
    for step, scene in enumerate(Reconstruction(episode, inputs).scenes()):
        while ledgers and ledgers[0].loop <= scene.game_loop:
            ledger = ledgers.popleft()
            stock = Stock(*ledger.stock, ledger.loop)
        calls = [_call(given, episode, scene) for given in by_step[step]] or [_NOTHING]
        yield Moment(scene, calls if step < steps else [ending(episode.ending)], stock=stock)


def _call(given: Input, episode: History, scene: Scene) -> Call:
    if isinstance(given, Camera):
        return Call("Move the camera", [f"to {_place(given.point)}"], {})
    units = counted(episode.lives[tag].type for tag in given.tags if tag in episode.lives)
    if isinstance(given, Selection):
        return Call("Select", [units or "nothing"], {})

    call = Call(f"{given.verb} {given.building}".strip(), [units] if units else [], {})
    if given.point:
        target = episode.lives.get(given.target or -1)
        call.details.append(f"{target.type + ' ' if target else ''}at {_place(given.point)}")
        (x, y), (camera_x, camera_y) = given.point, scene.camera
        click = (x - camera_x) / spec.CAMERA_WIDTH + 0.5, (camera_y - y) / spec.CAMERA_WIDTH + 0.5
        if 0 <= min(click) <= max(click) <= 1:
            call.clicks["screen"] = [click]
        else:
            call.clicks["minimap"] = [(x / spec.MAP_SIZE, 1 - y / spec.MAP_SIZE)]
    if given.is_queued:
        call.details.append("queued")
    is_in_vain = given.verb == "Build" and given.site is None
    return call._replace(failure="Nothing was built") if is_in_vain else call


def _place(point: Point) -> str:
    return "({:.1f}, {:.1f})".format(*point)
