"""What a page or a video shows, whether it comes from our own episode or from a real replay."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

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


class Moment(NamedTuple):
    """The game at one step, and what the player did there."""

    scene: Scene | None
    call: Call
    refusal: str = ""
    stock: tuple[int, ...] | None = None  # minerals, gas, supply used, supply cap


@dataclasses.dataclass(frozen=True)
class Footage:
    env: str
    map_name: str  # empty outside the game, where there are no scenes
    player: str
    about: str  # follows the player's name
    backend: str
    step_mul: int | None
    rewards: Array  # [T]
    score: str
    moments: Callable[[], Iterator[Moment]]  # T + 1 of them
    is_scored: bool = True
    notice: str = ""  # if any of it is reconstructed, which parts
    episode: Episode | None = None  # for what the agent saw and thought


def ending(reason: str) -> Call:
    return Call("The episode is over", [_ENDINGS[reason]], {})


def footage_of(episode: Episode) -> Footage:
    meta, settings = episode.meta, episode.meta.settings
    about = f", trained for {meta.train_steps:,} steps" if meta.train_steps else ""
    about += f" with the {meta.teacher} teacher" if meta.teacher and not meta.scripted else ""
    which = "seed {}, episode {}".format(*meta.origin) if meta.origin else f"seed {meta.seed}"
    return Footage(
        env=meta.env,
        map_name=str(settings["map_name"]) if settings and "scene/units" in episode else "",
        player=meta.agent,
        about=f"{about}{', greedy' * meta.greedy} · {which}",
        backend=meta.backend,
        step_mul=settings["step_mul"] if settings else None,
        rewards=episode["rewards"],
        score=f"{episode.score:g}",
        moments=lambda: _moments(episode),
        episode=episode,
    )


def _moments(episode: Episode) -> Iterator[Moment]:
    def rows(name: str) -> Iterator[Array]:
        return episode.rows(name) if name in episode else iter(())

    has_scenes = "scene/units" in episode
    for scene, action, refusal, player in itertools.zip_longest(
        episode.scenes() if has_scenes else (),
        rows("actions"),
        rows("rejections"),
        rows("observations/player") if has_scenes else (),
    ):
        yield Moment(
            scene,
            ending(_reason(episode)) if action is None else describe(action, episode.meta),
            bytes(refusal or b"").decode(errors="replace"),
            None if player is None else _stock_of(player),
        )
    if not has_scenes:
        yield Moment(None, ending(_reason(episode)))


def _stock_of(player: Array) -> tuple[int, ...] | None:
    is_as_given = player.shape == (len(spec.Player),) and player.dtype.kind == "i"  # not wrapped
    return tuple(player[_STOCK].tolist()) if is_as_given else None


def _reason(episode: Episode) -> str:
    is_terminated = episode["terminated"][-1]
    if "scene/units" not in episode:
        return "terminated" if is_terminated else "truncated"
    return "lost" if is_terminated else "cut short" if episode.is_cut_short else "time up"
