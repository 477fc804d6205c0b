"""Scores an agent on fresh episodes."""

import contextlib
import copy
import dataclasses
import math
import statistics
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from sc2agents.agents import Agent, load
from sc2agents.envs.environments import EnvFunction, VectorEnv, backend_of, game_settings
from sc2agents.errors import RunFailed
from sc2agents.runners.collector import faults_in
from sc2gym.errors import check_integer
from sc2gym.version import VERSION

MAX_EPISODES = 10**6
_SIMULATED_GAMES, _OTHER_GAMES = 100, 16
MOST_FAULTS_IN_A_ROW = 5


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
    agent: Agent | str | Path,
    episodes: int = 100,
    seed: int = 1000,
    *,
    env: str | EnvFunction | None = None,
    backend: str | None = None,
    greedy: bool = False,
    progress: bool = False,
) -> Result:
    """Play `episodes` episodes. `agent` may be anything that `load` takes."""
    episodes = check_integer("episodes", episodes, 1, MAX_EPISODES)
    seed = check_integer("seed", seed, 0, 2**63 - 1)
    player = prepared(agent, env, backend, seed)
    source = player.source()
    if player.config.run.backend == "sc2":
        from sc2gym.game import default_game_count

        games = default_game_count()
    else:
        games = _SIMULATED_GAMES if source.is_game else _OTHER_GAMES

    with contextlib.closing(source.make_vec(min(games, episodes))) as envs:
        player.check_fits(envs)
        with tqdm(total=episodes, unit="episode", leave=False, disable=not progress or None) as bar:
            scores, faults = _play(player, envs, episodes, seed, greedy, bar)
        settings = game_settings(envs)
        return Result(
            scores=scores,
            agent=player.name,
            env=source.name,
            backend=backend_of(envs),
            screen_size=settings.screen_size if settings else None,
            step_mul=settings.step_mul if settings else None,
            train_steps=player.train_steps,
            teacher=player.config.run.teacher,
            seed=seed,
            greedy=greedy,
            faults=faults,
        )


def prepared(
    agent: Agent | str | Path, env: str | EnvFunction | None, backend: str | None, seed: int
) -> Agent:
    """A seeded agent for `env` that starts afresh. The caller's own is left as it was."""
    if isinstance(agent, Agent):
        player = copy.copy(agent)
        player.move_to(env, backend)
    else:
        player = load(agent, env=env, backend=backend)
    player.seed(seed)
    player.reset()
    return player


def _play(
    agent: Agent, envs: VectorEnv, episodes: int, seed: int, greedy: bool, bar: Any
) -> tuple[list[float], int]:
    """Each game has a fixed quota, because taking the first to finish favours short episodes."""
    games = envs.num_envs
    quotas = [len(range(game, episodes, games)) for game in range(games)]
    scores: list[list[float]] = [[] for _ in range(games)]
    running, ended = np.zeros(games), np.zeros(games, bool)
    faults, faults_in_a_row = 0, np.zeros(games, int)
    observations, _ = envs.reset(seed=seed)
    while episodes:
        observations, rewards, terminated, truncated, info = envs.step(
            agent.act(observations, greedy)
        )
        if ended.any():  # that step only reset these games
            agent.reset(ended)
        running = np.where(ended, 0.0, running + rewards)
        ended, broken = terminated | truncated, faults_in(info, games)
        for game in np.flatnonzero(ended).tolist():
            faults += bool(broken[game])
            faults_in_a_row[game] = faults_in_a_row[game] + 1 if broken[game] else 0
            if faults_in_a_row[game] == MOST_FAULTS_IN_A_ROW:
                raise RunFailed(f"The game broke down in {MOST_FAULTS_IN_A_ROW} episodes running.")
            if not broken[game] and len(scores[game]) < quotas[game]:
                scores[game].append(float(running[game]))
                episodes -= 1
                bar.update()
    return [score for played in scores for score in played], faults
