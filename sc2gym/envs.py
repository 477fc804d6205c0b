"""The Gymnasium environments: one game, or a native batch of them."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from sc2gym import spec
from sc2gym.adapters import FullView, Observation, checked_actions, function_call
from sc2gym.batch import Array, Scene
from sc2gym.drawing import SIZE, caption_for, draw
from sc2gym.errors import UsageError, check_choice, check_integer
from sc2gym.games import Games, Glimpse, Unit
from sc2gym.window import Window

_RENDER_MODES = ["rgb_array", "human"]


def _row(observations: Observation, game: int) -> Observation:
    if isinstance(observations, dict):
        return {key: value[game] for key, value in observations.items()}
    return observations[game]  # type: ignore[no-any-return]


class _GameAccess:
    """What both environments offer beyond Gymnasium's interface."""

    metadata: dict[str, Any]
    render_mode: str | None

    def _open(self, count: int, render_mode: str | None, options: dict[str, Any]) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self._games = Games(count, **options)
        self.settings = self._games.settings
        # One frame a step, at the speed people play at.
        fps = max(1, round(1.4 * spec.LOOPS_PER_SECOND / self.settings.step_mul))
        self.metadata = self.metadata | {"render_fps": fps}
        self._window = Window(f"{self.settings.map_name} ({self.backend})", fps)
        if render_mode == "human":
            self._games.onlookers.append(self._show)

    def _checked(self, game: int) -> int:
        return check_integer("game", game, 0, self._games.count - 1)

    def _show(self, glimpse: Glimpse | None = None) -> None:
        """Of a batch, the window shows the first game."""
        if self.render_mode == "human":
            self._window.show(lambda size: self.picture(0, size, glimpse))

    @property
    def backend(self) -> str:
        """Whose scores these are: "sim", "sc2" or "standin"."""
        return self._games.batch.label

    @property
    def game_version(self) -> str | None:
        """What the game calls itself, such as "4.10.0.75689", or the simulator its rules."""
        return getattr(self._games.batch, "game_version", None)

    def action(self, function: str, *, wait: int = 1, **arguments: Any) -> Array:
        """The action that calls a pysc2 function, and then waits for `wait` steps.

        Points are (x, y), and omitted arguments are 0.
        """
        return function_call(self.settings, function, wait, **arguments)

    def units(self, game: int = 0) -> list[Unit]:
        """The living units in sight, oldest first, in world coordinates."""
        return self._games.units(self._checked(game))

    def scene(self, game: int = 0) -> Scene:
        """All that the player may see, whatever is observed."""
        return self._games.batch.scene(self._checked(game))

    def observation(self, game: int = 0) -> Observation:
        """What the game shows now, before any wrapper."""
        return _row(self._games.observe(np.array([self._checked(game)])), 0)

    def score(self, game: int = 0) -> float:
        """The map's own score so far in this episode."""
        return float(self._games.scores[self._checked(game)])

    def picture(self, game: int = 0, size: int = SIZE, glimpse: Glimpse | None = None) -> Array:
        """The game in RGB, whatever the render mode."""
        scene = glimpse.scene if glimpse else self.scene(game)
        score = glimpse.score if glimpse else self.score(game)
        return draw(scene, size, caption_for(scene, self.backend, score, glimpse is not None))

    @contextlib.contextmanager
    def watching(self, onlooker: Callable[[Glimpse], None]) -> Iterator[None]:
        """Show `onlooker` the first game at each step inside a wait. The game plays the same."""
        self._games.onlookers.append(onlooker)
        try:
            yield
        finally:
            self._games.onlookers.remove(onlooker)


class SC2Env(_GameAccess, gym.Env[Observation, Any]):
    """One game. docs/environments.md lists the options."""

    metadata: dict[str, Any] = {"render_modes": _RENDER_MODES}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._open(1, render_mode, options)
        self.observation_space = self._games.view.observation_space
        self.action_space = self._games.view.action_space
        self._only_game = np.ones(1, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._games.reset(self._only_game, [seed], options)
        super().reset(seed=None if seed is None else int(seed))
        self._show()
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        actions = checked_actions(action, self.action_space, batch=())[None]
        if not self._games.playing[0]:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        reward, terminated, truncated = self._games.step(self._only_game, actions)
        self._show()
        return self._observation(), reward.item(), terminated.item(), truncated.item(), self._info()

    def action_masks(self) -> Array:
        """[values] bool, as sb3-contrib expects: those of every entry of an action, end to end."""
        return self._games.allowed().ravel()

    def render(self) -> Any:
        return self.picture() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._window.close()
        self._games.batch.close()

    def _observation(self) -> Observation:
        return _row(self._games.observe(), 0)

    def _info(self) -> dict[str, Any]:
        return {key: values.item() for key, values in self._games.info().items()}


class SC2VectorEnv(_GameAccess, gym.vector.VectorEnv[Observation, Any, Array]):
    """A batch of games that behaves exactly as a SyncVectorEnv of `SC2Env` would."""

    metadata: dict[str, Any] = {"render_modes": _RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self._open(num_envs, render_mode, options)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.num_envs = self._games.count
        self.single_observation_space = self._games.view.observation_space
        self.single_action_space = self._games.view.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._every_game = np.ones(self.num_envs, bool)
        self._no_seeds = [None] * self.num_envs
        self._started = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Game i gets `seed + i`. `options["reset_mask"]` resets only some games."""
        seeds: Sequence[int | None] = self._no_seeds
        if isinstance(seed, Sequence | np.ndarray):
            seeds = seed
        elif seed is not None:
            first = check_integer("seed", seed, 0, 2**127)
            seeds = range(first, first + self.num_envs)
        mask = np.ascontiguousarray((options or {}).get("reset_mask", self._every_game))
        if len(seeds) != self.num_envs:
            raise UsageError(f"Got {len(seeds)} seeds for {self.num_envs} games. Give one each.")
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise UsageError(f"reset_mask must be {self.num_envs} booleans, one for each game.")
        if not self._started and not mask.all():
            raise UsageError("The first reset must start every game. Leave out reset_mask.")
        self._games.reset(mask, seeds, options)
        self._started = True
        self._show()
        return self._games.observe(), self._info(mask)

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        actions = checked_actions(actions, self.single_action_space, batch=(self.num_envs,))
        games = self._games
        playing = games.playing.copy()
        if np.count_nonzero(playing) < self.num_envs:
            if not self._started or self.autoreset_mode == AutoresetMode.DISABLED:
                raise gym.error.ResetNeeded("A game is not running. Call reset() before step().")
            games.reset(~playing, self._no_seeds)
        reward, terminated, truncated = games.step(playing, actions)
        self._show()

        final: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and not games.playing.all():
            ended = ~games.playing
            final = self._final_info(ended)
            games.reset(ended, self._no_seeds)
        info = self._info(self._every_game) | final
        return games.observe(), reward, terminated, truncated, info

    def observe_as(self, view: FullView) -> Observation:
        """What an agent with other layers, sizes or lists would see of these games now."""
        return self._games.observe_as(view)

    def action_masks(self) -> Array:
        """[N, values] bool: a row of `SC2Env.action_masks` for each game."""
        return self._games.allowed()

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        return tuple(self.picture(game) for game in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_window"):  # Gymnasium also closes an environment that failed to open
            self._window.close()
            self._games.batch.close()

    def _info(self, mask: Array) -> dict[str, Any]:
        """Gymnasium's form: beside each entry, `_entry` marks the games that it holds for."""
        info = self._games.info()
        if mask is not self._every_game:
            for values in info.values():
                values[~mask] = None if values.dtype == object else 0
        return info | {"_" + key: mask.copy() for key in info}

    def _final_info(self, ended: Array) -> dict[str, Any]:
        games = np.flatnonzero(ended)
        last = self._games.observe(games)
        final_obs = np.full(self.num_envs, None, object)
        for row, game in enumerate(games):
            final_obs[game] = _row(last, row)
        return {
            "final_obs": final_obs,
            "_final_obs": ended,
            "final_info": self._info(ended),
            "_final_info": ended.copy(),
        }


def register() -> None:
    """Register SC2Game-v0, and the ids that users of the old sc2gym package know."""
    ids: dict[str, dict[str, Any]] = {"SC2Game-v0": {}}
    ids |= {f"SC2{name}-v0": {"map_name": name} for name in spec.MINIGAMES}
    for name, version, form, layers in (
        ("MoveToBeacon", 0, "pixel", ("player_relative",)),
        ("MoveToBeacon", 1, "point", ("player_relative",)),
        ("CollectMineralShards", 0, "pixel", ("player_relative",)),
        ("CollectMineralShards", 1, "point", ("player_relative",)),
        ("CollectMineralShards", 2, "marine_and_point", ("player_relative", "selected")),
    ):
        ids[f"SC2{name}-v{version}"] = {
            "map_name": name,
            "move_only": form,
            "screen_layers": layers,
            "minimap_layers": (),
        }
    for env_id, options in ids.items():
        gym.register(
            env_id,
            entry_point="sc2gym.envs:SC2Env",
            vector_entry_point="sc2gym.envs:SC2VectorEnv",
            kwargs=options,
        )
    # These versions are different action spaces, and none of them is out of date.
    warnings.filterwarnings("ignore", r".*The environment SC2\w+-v\d is out of date")
