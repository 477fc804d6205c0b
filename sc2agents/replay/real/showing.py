"""An episode of a real replay as footage, with its orders in words."""

import collections
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sc2agents.replay.calls import Call
from sc2agents.replay.footage import Footage, Moment, ending
from sc2agents.replay.real.history import History, Replay
from sc2agents.replay.real.inputs import Camera, Input, Order, Point, inputs_of
from sc2agents.replay.real.reconstruction import STEP_LOOPS, Reconstruction
from sc2agents.replay.rewards import counted
from sc2gym import spec
from sc2gym.batch import Scene

_NOTICE = (
    "From the file: the score, births, deaths, orders, selections and the camera. "
    "Reconstructed on our simulator: motion, hit points and sight."
)
_CAVEATS = {
    "MoveToBeacon": " The file holds no score, and the beacon only until it is first reached.",
    "CollectMineralsAndGas": " The score is summed from the accounts, which come every 160 loops.",
}


def footage_of_replay(replay: Replay, index: int) -> Footage:
    episode = replay.episode(index)
    inputs = list(inputs_of(replay.archive, episode))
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
        score=episode.score_in_words,
        is_scored=episode.score is not None,
        moments=lambda: _moments(episode, inputs, len(rewards)),
        notice=_NOTICE + _CAVEATS.get(episode.map_name, ""),
    )


def _moments(episode: History, inputs: Sequence[Input], steps: int) -> Iterator[Moment]:
    by_step = collections.defaultdict(list)
    for given in inputs:
        by_step[given.loop // STEP_LOOPS].append(given)
    ledgers, stock = collections.deque(episode.ledgers), None
    for step, scene in enumerate(Reconstruction(episode, inputs).scenes()):
        while ledgers and ledgers[0].loop <= scene.game_loop:
            stock = ledgers.popleft().stock
        call = _call(by_step[step], episode, scene) if step < steps else ending(episode.ending)
        yield Moment(scene, call, stock=stock)


def _call(inputs: list[Input], episode: History, scene: Scene) -> Call:
    """The step's last order, or else the last thing that the player did in it."""
    if not inputs:
        return Call("No new order", [], {})
    orders = [given for given in inputs if isinstance(given, Order)]
    given = (orders or inputs)[-1]
    if isinstance(given, Camera):
        return Call("Move the camera", [f"to {_place(given.point)}"], {})
    units = counted(episode.lives[tag].type for tag in given.tags if tag in episode.lives)
    if not isinstance(given, Order):
        return Call("Select", [units or "nothing"], {})

    call = Call(given.verb, [units] if units else [], {})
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
    if len(orders) > 1:
        call.details.append(f"the last of {len(orders)} orders in this step")
    return call


def _place(point: Point) -> str:
    return "({:.1f}, {:.1f})".format(*point)
