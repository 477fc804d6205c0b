"""Scores an agent on fresh episodes."""

import contextlib
import copy
import dataclasses
import logging
import math
import statistics
from pathlib import Path
from typing import Any

import numpy as np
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
from sc2agents.runners.collector import faults_in
from sc2gym.errors import check_integer
from sc2gym.version import VERSION

MAX_EPISODES = 10**6
MAX_STEPS = 10_000  # of an episode, by default, where nothing says that it will end
_SIMULATED_GAMES, _OTHER_GAMES = 100, 16
MOST_FAULTS_IN_A_ROW = 5
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Result:
    """Scores, with everything that must match before two results may be compared."""

    scores: list[float]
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
) -> Result:
    """Play `episodes` episodes. `agent` may be anything that `load` takes.

    An episode is cut at `max_steps`: by default 10,000, unless the environment has a time limit.
    """
    max_steps = None if max_steps is None else check_integer("max_steps", max_steps, 1, 10**12)
    episodes = check_integer("episodes", episodes, 1, MAX_EPISODES)
    seed = check_integer("seed", seed, 0, 2**63 - 1)
    player = prepared(agent, env, backend, seed)
    source = player.source()
    if player.config.run.backend == "sc2":
        from sc2gym.game import default_game_count

        games = default_game_count()
    else:
        games = _SIMULATED_GAMES if source.is_game else _OTHER_GAMES
    games = min(games, episodes)
    # Each game has a fixed quota, because taking the first to finish favours short episodes.
    quotas = [len(range(game, episodes, games)) for game in range(games)]
    at_once = games if player.plays_batches else 1

    with contextlib.closing(source.make_vec(at_once)) as envs:
        player.check_fits(envs)
        max_steps = max_steps or (None if has_time_limit(envs) else MAX_STEPS)
        with tqdm(total=episodes, unit="episode", leave=False, disable=not progress or None) as bar:
            match = _Match(player, envs, greedy, max_steps, bar)
            for first in range(0, games, at_once):
                match.play(quotas[first : first + at_once], seed + first)
        settings = game_settings(envs)
        return Result(
            scores=match.scores,
            agent=player.name,
            env=source.name,
            backend=backend_of(envs),
            screen_size=settings.screen_size if settings else None,
            step_mul=settings.step_mul if settings else None,
            train_steps=player.train_steps,
            teacher=player.config.run.teacher,
            seed=seed,
            greedy=greedy,
            faults=match.faults,
            game_version=game_version(envs),
            max_steps=max_steps,
            cut=match.cut,
            shaped_mean=statistics.fmean(match.shaped_returns) if match.shaped_returns else None,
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


@dataclasses.dataclass
class _Match:
    """An agent in an environment, and what has come of it."""

    agent: Agent
    envs: VectorEnv
    greedy: bool
    max_steps: int | None
    bar: Any
    scores: list[float] = dataclasses.field(default_factory=list)
    shaped_returns: list[float] = dataclasses.field(default_factory=list)
    faults: int = 0
    cut: int = 0

    def play(self, quotas: list[int], seed: int) -> None:
        """Game i, with the seed `seed + i`, plays `quotas[i]` episodes."""
        games, left = len(quotas), sum(quotas)
        scores: list[list[float]] = [[] for _ in quotas]
        running = np.zeros((3, games))
        score, shaped, steps = running  # each [N], of the episodes in progress
        ended, faults_in_a_row = np.zeros(games, bool), np.zeros(games, int)
        observations, info = self.envs.reset(seed=seed)
        mask = self.agent.mask_for(self.envs, info)
        while left:
            actions = self.agent.act_within(mask, observations, self.greedy)
            observations, rewards, terminated, truncated, info = self.envs.step(actions)
            mask = self.agent.mask_for(self.envs, info)
            running += own_rewards(info, rewards), rewards, np.ones(games)
            if ended.any():  # that step only reset these games
                self.agent.reset(ended)
                running[:, ended] = 0
            ended, broken = terminated | truncated, faults_in(info, games)
            cut = ~ended & (steps == self.max_steps)
            for game in np.flatnonzero(ended | cut).tolist():
                self.faults += bool(broken[game])
                faults_in_a_row[game] = faults_in_a_row[game] + 1 if broken[game] else 0
                if faults_in_a_row[game] == MOST_FAULTS_IN_A_ROW:
                    raise RunFailed(
                        f"The game broke down in {MOST_FAULTS_IN_A_ROW} episodes running."
                    )
                if not broken[game] and len(scores[game]) < quotas[game]:
                    scores[game].append(float(score[game]))
                    self._count(cut[game], float(shaped[game]) if OWN_REWARD in info else None)
                    left -= 1
            if cut.any():
                observations, info = self.envs.reset(options={"reset_mask": cut})
                mask = after_reset(mask, self.agent.mask_for(self.envs, info), cut)
                self.agent.reset(cut)
                running[:, cut] = 0
        self.scores += [each for played in scores for each in played]

    def _count(self, is_cut: bool, shaped_return: float | None) -> None:
        if is_cut and not self.cut:
            _log.warning("Episodes that last %s steps are being cut there.", f"{self.max_steps:,}")
        self.cut += bool(is_cut)
        if shaped_return is not None:
            self.shaped_returns.append(shaped_return)
        self.bar.update()
