"""`play`: a person is the agent, and their episodes are recorded like any other's."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from sc2agents.agents import Agent
from sc2agents.envs.environments import VectorEnv, innermost
from sc2agents.evaluation import MAX_EPISODES
from sc2agents.files import writing
from sc2agents.replay.console import Console
from sc2agents.replay.recording import describe, episode_path, numbered, played
from sc2agents.runs.config import Config
from sc2gym import scripted, spec
from sc2gym.errors import UsageError, check_integer

_SLOWEST, _FASTEST = 0.05, 1000


class Person(Agent):
    console: Console

    def __init__(self, env: str, backend: str | None, options: dict[str, Any]) -> None:
        super().__init__("human", Config.of({}))
        self.move_to(env, backend)
        source = self.source()
        if not source.is_game or source.is_move_only:
            raise UsageError(
                f"play takes a map, not {env}. Choose from: {', '.join(spec.MINIGAMES)}."
            )
        # What a scripted player sees, so that the fast networks can learn from these episodes.
        needs = scripted.needs(str(source.map_name)) if source.map_name in spec.MINIGAMES else {}
        self.config = self.config.changed(**needs | options)
        self.has_acted = False

    def check_fits(self, envs: VectorEnv) -> None:
        self._game = innermost(envs)

    def reset(self, games: Any = None) -> None:
        self.has_acted = False

    def act(self, observation: Any, greedy: bool = False) -> Any:
        scene, seen = self._game.scene(), self._game.observation()
        self.console.run(scene, seen["player"], seen["available"])
        action, dropped = self.console.controls.next_action(scene, seen["available"])
        if dropped:
            self.console.tell(f"{dropped} is not available now")
        self.has_acted |= bool(action.any())
        return action[None]


class _AtTheConsole(gym.vector.VectorWrapper):
    """Shows refusals, and ends the episode when the window is closed."""

    def __init__(self, envs: VectorEnv, console: Console) -> None:
        super().__init__(envs)
        self._console = console

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if refusal := info["rejection"][0]:
            self._console.tell(f"Refused: {refusal}")
        return observations, rewards, terminated, truncated | self._console.is_closed, info


def play(
    env: str,
    out: str | Path | None = None,
    backend: str | None = None,
    episodes: int = MAX_EPISODES,
    seed: int = 0,
    speed: float = 1.0,
    options: dict[str, Any] | None = None,
) -> Iterator[tuple[str, Path | None]]:
    """Yields each episode's score in words, and its file. Those that `out` holds are skipped."""
    episodes = check_integer("episodes", episodes, 1, MAX_EPISODES)
    seed = check_integer("seed", seed, 0, 2**63 - 1)
    numbers: Iterator[int] = itertools.count()
    if not _SLOWEST <= speed <= _FASTEST:
        raise UsageError(f"speed must be from {_SLOWEST} to {_FASTEST}, not {speed}.")
    person = Person(env, backend, options or {})
    with contextlib.ExitStack() as stack:
        envs = stack.enter_context(contextlib.closing(person.source().make_vec(1)))
        game = innermost(envs)
        person.check_fits(envs)
        console = person.console = stack.enter_context(contextlib.closing(Console(game, speed)))
        if out:
            with writing(episode_path(out, seed, 0)):  # refused now, and not after the game
                numbers = (n for n in numbers if not episode_path(out, seed, n).exists())
        meta = describe(person, envs, greedy=False)
        for number in itertools.islice(numbers, episodes):
            meta = numbered(meta, seed, number)
            path = episode_path(out, seed, number) if out else None
            with played(person, _AtTheConsole(envs, console), meta) as writer:
                if console.is_closed and not person.has_acted:
                    return
                if path:
                    writer.save(path, meta)
            words = f"Score {game.score():g} on {meta.env} ({meta.backend})"
            yield words + ", stopped early" * console.is_closed, path
            if console.is_closed:
                return
            console.announce(f"Score {game.score():g}. Click or press a key to play again")
