"""Scores an agent on fresh episodes."""

import collections
import contextlib
import copy
import dataclasses
import itertools
import logging
import math
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from sc2agents.agents import Agent, Player, load
from sc2agents.envs.environments import (
    EnvFunction,
    VectorEnv,
    backend_of,
    game_settings,
    game_version,
    has_time_limit,
    import_typed,
)
from sc2agents.envs.masks import after_reset
from sc2agents.envs.wrappers import OWN_REWARD, own_rewards
from sc2agents.errors import RunFailed
from sc2agents.machine import devices
from sc2agents.runners.collector import faults_in
from sc2gym.batch import MAX_GAMES, Array
from sc2gym.errors import UsageError, check_integer
from sc2gym.version import VERSION

MAX_EPISODES = 10**6
MAX_STEPS = 10_000  # of an episode, by default, where nothing says that it will end
MOST_FAULTS_IN_A_ROW = 5
_SIMULATED_GAMES, _OTHER_GAMES, _GAMES_A_THREAD = 500, 16, 50
_GOLDEN_SECTION = 1_327_217_885  # of 2**31
_IDLE = -1
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Result:
    """Scores, with everything that must match before two results may be compared."""

    scores: list[float]  # by episode
    agent: str
    env: str
    backend: str  # "sim", "sc2", "standin" or "gymnasium"
    screen_size: int | None
    step_mul: int | None
    train_steps: int
    teacher: str | None
    seed: int
    greedy: bool
    faults: int  # episodes that a broken game cut short. They are played again, not scored.
    version: str = VERSION
    game_version: str | None = None  # as the real game or the stand-in gives it
    max_steps: int | None = None
    cut: int = 0  # episodes stopped at `max_steps`. Their scores so far are among `scores`.
    shaped_mean: float | None = None  # the mean return after the user's wrappers, if there are any

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def std(self) -> float:
        return statistics.stdev(self.scores) if len(self.scores) > 1 else 0.0

    @property
    def min(self) -> float:
        return min(self.scores)

    @property
    def max(self) -> float:
        return max(self.scores)

    @property
    def ci95(self) -> tuple[float, float]:
        """Student's 95% interval for the mean, as (low, high). One episode gives no width."""
        from scipy.special import stdtrit  # slow to import

        count = len(self.scores)
        half = float(stdtrit(max(count - 1, 1), 0.975)) * self.std / math.sqrt(count)
        return self.mean - half, self.mean + half

    def to_dict(self) -> dict[str, Any]:
        summary = {name: getattr(self, name) for name in ("mean", "std", "min", "max")}
        summary |= {"ci95": list(self.ci95), "episodes": len(self.scores)}
        return summary | dataclasses.asdict(self)


def episode_seed(seed: int, episode: int) -> int:
    """What an environment is reset with for this episode of this seed.

    The game takes 32 bits, and training draws from the lower half. In the upper, each seed starts a
    golden section on from the last, so seeds within 700 of each other are a million episodes apart.
    """
    return 2**31 + (seed * _GOLDEN_SECTION + episode) % 2**31


def evaluate(
    agent: Agent | str | Path | Player,
    episodes: int = 100,
    seed: int = 1000,
    *,
    env: str | EnvFunction | None = None,
    backend: str | None = None,
    greedy: bool = False,
    progress: bool = False,
    max_steps: int | None = None,
    games: int | None = None,
) -> Result:
    """Play the first `episodes` episodes of `seed`. `agent` may be anything that `load` takes.

    An episode is cut at `max_steps`: by default 10,000, unless the environment has a time limit.
    At most `games` environments are open at once, which changes no score. Outside the simulator,
    the default is no more than the agent's training opened.
    """
    max_steps = None if max_steps is None else check_integer("max_steps", max_steps, 1, 10**12)
    episodes = check_integer("episodes", episodes, 1, MAX_EPISODES)
    seed = check_integer("seed", seed, 0, 2**63 - 1)
    player = prepared(agent, env, backend, seed)
    source = player.source()
    games = _default_games(player) if games is None else check_integer("games", games, 1, MAX_GAMES)
    games = min(games, episodes) if player.plays_batches else 1
    threads = 1
    if _is_simulated(player) and not source.wraps:  # the user's code need not be safe in threads
        cores = min(torch.get_num_threads(), devices.usable_cores())
        threads = min(cores, games // _GAMES_A_THREAD or 1)

    with contextlib.ExitStack() as cleanup:
        bar = tqdm(total=episodes, unit="episode", leave=False, disable=not progress or None)
        cleanup.enter_context(bar)
        matches = []
        for thread in range(threads):
            envs = cleanup.enter_context(
                contextlib.closing(source.make_vec(games // threads, seed))
            )
            own = copy.copy(player)
            own.check_fits(envs)
            max_steps = max_steps or (None if has_time_limit(envs) else MAX_STEPS)
            share, count = range(thread, episodes, threads), envs.num_envs
            waiting = [collections.deque(share[game::count]) for game in range(count)]
            matches.append(_Match(own, envs, seed, waiting, greedy, max_steps, bar))
        _play_side_by_side(matches)
        played = sorted(episode for match in matches for episode in match.played)
        shaped = [episode.shaped for episode in played if episode.shaped is not None]
        settings = game_settings(envs)
        return Result(
            scores=[episode.score for episode in played],
            agent=player.name,
            env=source.name,
            backend=backend_of(envs),
            screen_size=settings.screen_size if settings else None,
            step_mul=settings.step_mul if settings else None,
            train_steps=player.train_steps,
            teacher=player.config.teacher_on(source.name),
            seed=seed,
            greedy=greedy,
            faults=sum(match.faults.total() for match in matches),
            game_version=game_version(envs),
            max_steps=max_steps,
            cut=sum(episode.is_cut for episode in played),
            shaped_mean=statistics.fmean(shaped) if shaped else None,
        )


def prepared(
    agent: Agent | str | Path | Player,
    env: str | EnvFunction | None,
    backend: str | None,
    seed: int,
) -> Agent:
    """A seeded agent for `env` that starts afresh. The caller's own is left as it was."""
    if isinstance(agent, Agent):
        import_typed(env)
        player = copy.copy(agent)
        player.move_to(env, backend)
    else:
        player = load(agent, env=env, backend=backend)
    player.seed(seed)
    player.reset()
    return player


def _is_simulated(player: Agent) -> bool:
    return player.config.run.backend == "sim" and player.source().is_game


def _default_games(player: Agent) -> int:
    """A copy of the user's environment may cost a window, a port or a licence."""
    if _is_simulated(player):
        return _SIMULATED_GAMES
    config, machine = player.config, player.config.machine
    if config.run.backend == "sc2":
        from sc2gym.game import default_game_count

        asked = machine.actors and machine.actors * (machine.games_per_actor or 1)
        return min(default_game_count(), asked or MAX_GAMES)
    if not player.train_steps or config.run.data:
        return 1
    return min(_OTHER_GAMES, machine.games_per_actor or config.learner.games)


class _Played(NamedTuple):
    episode: int
    score: float
    shaped: float | None  # the return after the user's wrappers, if there are any
    is_cut: bool


@dataclasses.dataclass
class _Match:
    """An agent in a batch of games, each with its own quota: were episodes dealt to whichever
    fell idle, a copy of the environment with short ones would count for more."""

    agent: Agent
    envs: VectorEnv
    seed: int
    waiting: list[collections.deque[int]]  # for each game
    greedy: bool
    max_steps: int | None
    bar: Any

    def __post_init__(self) -> None:
        games = self.envs.num_envs
        self.played: list[_Played] = []
        self.faults: collections.Counter[int] = collections.Counter()  # by episode
        self.episodes = np.full(games, _IDLE)  # [N]: the one that each game plays
        self.totals = np.zeros((3, games))  # of those: score, shaped return and steps
        # How many games must be idle for a reset. The simulator draws every game again for one,
        # and the user's wrappers may only be able to reset them all.
        self.quorum = math.ceil(games / 8) if _is_simulated(self.agent) else 1
        if self.agent.config.run.wrap:
            self.quorum = games

    def play(self, stop: threading.Event) -> None:
        agent, envs, mask = self.agent, self.envs, None
        while not stop.is_set():
            idle = self.episodes == _IDLE
            if idle.sum() >= self.quorum and any(itertools.compress(self.waiting, idle)):
                observations, info = self._begin_episodes(idle)
                mask = after_reset(mask, agent.mask_for(envs, info), idle)
            elif idle.all():
                return
            actions = agent.act_within(mask, observations, self.greedy)
            observations, rewards, terminated, truncated, info = envs.step(actions)
            mask = agent.mask_for(envs, info)
            self._count(rewards, terminated | truncated, info)

    def _begin_episodes(self, idle: Array) -> tuple[Any, dict[str, Any]]:
        """Idle games for which no episode is left play on, and are not counted."""
        seeds: list[int | None] = [None] * len(idle)
        for game in np.flatnonzero(idle).tolist():
            if waiting := self.waiting[game]:
                self.episodes[game] = episode = waiting.popleft()
                seeds[game] = episode_seed(self.seed, episode)
        self.totals[:, idle] = 0
        self.agent.reset(idle)
        self.agent.seed_games(seeds)
        options = None if idle.all() else {"reset_mask": idle.copy()}
        return self.envs.reset(seed=seeds, options=options)  # type: ignore[arg-type]

    def _count(self, rewards: Array, ended: Array, info: dict[str, Any]) -> None:
        earned, live = own_rewards(info, rewards), self.episodes != _IDLE
        self.totals += earned, rewards, live
        score, shaped, steps = self.totals
        for kind, values in (("reward", earned), ("shaped reward", rewards)):
            for game in np.flatnonzero(live & ~np.isfinite(values)).tolist():
                raise UsageError(
                    f"{self.agent.config.run.env} gave a {kind} of {values[game]} at step "
                    f"{steps[game]:,.0f} of episode {self.episodes[game]} (seed {self.seed}). "
                    "A reward must be a finite number."
                )
        broken = faults_in(info, len(live))
        for game in np.flatnonzero(live & (ended | (steps == self.max_steps))).tolist():
            episode, self.episodes[game] = int(self.episodes[game]), _IDLE
            if broken[game]:
                self._play_again(game, episode)
                continue
            if not ended[game] and not any(each.is_cut for each in self.played):
                _log.warning("Episodes that last %s steps are being cut.", f"{self.max_steps:,}")
            its_shaped = float(shaped[game]) if OWN_REWARD in info else None
            self.played.append(_Played(episode, float(score[game]), its_shaped, not ended[game]))
            self.bar.update()

    def _play_again(self, game: int, episode: int) -> None:
        self.faults[episode] += 1
        if self.faults[episode] == MOST_FAULTS_IN_A_ROW:
            raise RunFailed(f"The game broke down in {MOST_FAULTS_IN_A_ROW} episodes running.")
        self.waiting[game].appendleft(episode)


def _play_side_by_side(matches: list[_Match]) -> None:
    """The simulator and torch let go of Python's lock, so a thread each keeps a core busy."""
    stop = threading.Event()
    if len(matches) == 1:
        matches[0].play(stop)
        return
    pool = ThreadPoolExecutor(len(matches), initializer=lambda: torch.set_flush_denormal(True))
    with devices.computing_with(1), pool:
        try:
            for done in as_completed([pool.submit(match.play, stop) for match in matches]):
                done.result()
        finally:
            stop.set()  # after Ctrl-C or an error
