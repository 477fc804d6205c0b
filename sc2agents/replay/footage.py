"""What a page or a video shows, whether it comes from our own episode or from a real replay.

A step is one action. It has a moment in which the player acts, and more if the player then waits.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sc2agents.datasets.episodes import Episode
from sc2agents.replay.calls import Call, describe
from sc2gym import spec
from sc2gym.batch import Array, Scene

_STOCK = [spec.Player.MINERALS, spec.Player.VESPENE, spec.Player.FOOD_USED, spec.Player.FOOD_CAP]
_ENDINGS = {
    "lost": "The army is lost.",
    "time up": "The clock ran out.",
    "cut short": "It was stopped early.",
    "terminated": "Terminated.",
    "truncated": "Truncated.",
}


class Stock(NamedTuple):
    minerals: int
    gas: int
    supply_used: int
    supply_cap: int
    sampled_at: int | None = None  # the game loop, if it is not known at every moment


class Moment(NamedTuple):
    """The game at one time, and what the player did there: nothing, during a wait."""

    scene: Scene | None
    calls: Sequence[Call] = ()
    stock: Stock | None = None


@dataclasses.dataclass(frozen=True)
class Footage:
    env: str
    map_name: str  # empty outside the game, where there are no scenes
    player: str
    about: str  # follows the player's name
    backend: str
    step_mul: int | None  # game loops from one moment to the next
    rewards: Array  # [M], each earned between a moment and the next
    starts: Array  # [T + 1]: the first moment of each step, and then the last of all
    score: str
    moments: Callable[[], Iterator[Moment]]  # M + 1 of them
    names: Mapping[int, str]  # of the types of unit
    is_scored: bool = True
    notice: str = ""  # if any of it is reconstructed, which parts
    episode: Episode | None = None  # for what the agent saw and thought


def ending(reason: str) -> Call:
    return Call("The episode is over", [_ENDINGS[reason]], {})


def footage_of(episode: Episode) -> Footage:
    meta, settings = episode.meta, episode.meta.settings
    about = f", trained for {meta.train_steps:,} steps" if meta.train_steps else ""
    about += f", taught by {meta.teacher}" if meta.teacher and not meta.scripted else ""
    which = "seed {}, episode {}".format(*meta.origin) if meta.origin else f"seed {meta.seed}"
    which += f" · {meta.game_version}" if meta.game_version else ""
    return Footage(
        env=meta.env,
        map_name=str(settings["map_name"]) if settings and "scene/units" in episode else "",
        player=meta.agent,
        about=f"{about}{', greedy' * meta.greedy} · {which}",
        backend=meta.backend,
        step_mul=settings["step_mul"] if settings else None,
        rewards=_rewards_by_moment(episode),
        starts=np.concatenate([[0], np.cumsum(episode.waited + 1)]),
        score=f"{episode.score:g}",
        moments=lambda: _moments(episode),
        names=spec.UNIT_NAMES | meta.unit_names,
        episode=episode,
    )


def _rewards_by_moment(episode: Episode) -> Array:
    if "waits/steps" not in episode:
        return episode["rewards"]
    scores = np.concatenate([[0], np.cumsum(episode["rewards"], dtype=float)])
    return np.diff(np.insert(scores, episode["waits/steps"] + 1, episode["waits/scores"]))


def _moments(episode: Episode) -> Iterator[Moment]:
    def rows(name: str) -> Iterator[Any]:
        return episode.rows(name) if name in episode else iter(())

    waiting = zip(episode.scenes("waits"), rows("waits/player"), strict=True)
    scenes: Iterable[Any] = episode.scenes() if "scene/units" in episode else ()
    for scene, player, action, refusal, available, waited in itertools.zip_longest(
        scenes,
        rows("observations/player"),
        rows("actions"),
        rows("rejections"),
        rows("observations/available"),
        np.append(episode.waited, 0),
    ):
        if action is None:
            call = ending(_reason(episode))
        else:
            call = describe(action, episode.meta)
            call = call._replace(failure=_failure(call, refusal, available))
        yield Moment(scene, [call], _stock_of(player) if scene else None)
        for later, later_player in itertools.islice(waiting, waited):
            yield Moment(later, stock=_stock_of(later_player))


def _failure(call: Call, refusal: Array | None, available: Any) -> str:
    if code := bytes(refusal or b"").decode(errors="replace"):
        words = " ".join(re.split("(?<=.)(?=[A-Z])", code)).lower().replace("cant ", "cannot ")
        return f"Refused: {words}"
    is_known = call.name in spec.FUNCTION_IDS and np.shape(available) == (len(spec.FUNCTIONS),)
    if is_known and not available[spec.FUNCTION_IDS[call.name]]:
        return "Refused: not available"
    return ""


def _stock_of(player: Array | None) -> Stock | None:
    if player is None or player.shape != (len(spec.Player),) or player.dtype.kind != "i":
        return None  # a wrapper has changed it
    return Stock(*player[_STOCK].tolist())


def _reason(episode: Episode) -> str:
    is_terminated = episode["terminated"][-1]
    if "scene/units" not in episode:
        return "terminated" if is_terminated else "truncated"
    return "lost" if is_terminated else "cut short" if episode.is_cut_short else "time up"
