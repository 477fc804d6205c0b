"""N games behind a view: what the single and the vector environment have in common."""

import dataclasses
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import psutil

from sc2gym import spec
from sc2gym.adapters import FullView, MoveView, Observation, View, calls_of
from sc2gym.batch import MAX_GAMES, Array, Batch, Observations, Outcomes, Scene, Settings
from sc2gym.errors import UsageError, check_choice, check_integer, unknown
from sc2gym.spec import Column, UnitColumn

BACKENDS = ("sim", "sc2")
_SETTINGS = tuple(field.name for field in dataclasses.fields(Settings))
SIM_OPTIONS = ("rules", "vary_rules", "spawn")
SC2_OPTIONS = ("replay_dir", "timeout", "launch_timeout")
# The arrays being written, those last handed out, and the four that bound a batched Box.
_OBSERVATION_COPIES = 6
_FUNCTION = int(Column.FUNCTION)


class Unit(NamedTuple):
    tag: int
    type: str
    owner: spec.Owner
    x: float
    y: float
    hp: float
    selected: bool


class Glimpse(NamedTuple):
    """The first game in the middle of a wait, which its player does not see."""

    scene: Scene
    player: Array  # [len(spec.Player)]
    score: float  # so far in the episode


def check_memory(needed: int, what: str, remedy: str) -> None:
    """Refuse to allocate more bytes than the machine has free."""
    free = psutil.virtual_memory().available
    if needed > free:
        raise UsageError(
            f"{what} would need about {needed / 2**30:,.1f} GB of memory, "
            f"but {free / 2**30:,.1f} GB is free. {remedy}"
        )


def _open_backend(backend: str, settings: Settings, count: int, options: dict[str, Any]) -> Batch:
    # Imported here so that `import sc2gym` loads neither Numba nor pysc2.
    if backend == "sim":
        from sc2gym.sim import SimBatch as Backend
    else:
        from sc2gym.game import GameBatch as Backend  # type: ignore[assignment]

    fields = Observations.layout(settings).values()
    observed = sum(int(np.prod(shape)) * dtype.itemsize for shape, dtype in fields)
    check_memory(
        count * (_OBSERVATION_COPIES * observed + Backend.bytes_per_game(settings)),
        f"{count:,} games",
        "Ask for fewer games, fewer layers or a smaller screen.",
    )
    return Backend(settings, count, **options)


class Games:
    """Steps a backend, counts scores and unavailable functions, and resets only when told to.

    On a small batch, each NumPy call costs as much as a game's step. `any`, `all`, `full` and the
    like cost several times that, so a step does without them.
    """

    def __init__(
        self,
        count: int,
        *,
        backend: str = "sim",
        layout: str = "NCHW",
        move_only: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.count = check_integer("num_envs", count, 1, MAX_GAMES)
        check_choice("backend", backend, BACKENDS)
        known = (*_SETTINGS, "backend", "layout", "render_mode", "max_episode_steps")
        known += ("flat_order",) if move_only == "pixel" else ()
        known += SC2_OPTIONS if backend == "sc2" else ("threads", *SIM_OPTIONS)
        for name in SIM_OPTIONS if backend == "sc2" else ():
            if options.pop(name, None):
                raise UsageError(f"{name} changes the simulator, and cannot change the real game.")
        for name in options:
            if name not in known:
                raise unknown(f"option of this id on the {backend} backend", name, known)
        if max_episode_steps in (None, -1):  # as in gymnasium.make
            max_episode_steps = sys.maxsize
        self._max_steps = check_integer("max_episode_steps", max_episode_steps, 1, sys.maxsize)
        self.settings = Settings(**{key: options.pop(key) for key in _SETTINGS if key in options})
        self.view: View = (
            MoveView(self.settings, layout, move_only, options.pop("flat_order", "yx"))
            if move_only
            else FullView(self.settings, layout)
        )
        self.batch = _open_backend(backend, self.settings, self.count, options)
        self._seen = Observations.allocate(self.settings, self.count)
        self._unwritten = np.ones(self.count, bool)  # rows, since the arrays were handed out
        self._is_handed_out = False
        self.playing = np.zeros(self.count, bool)
        self._outcomes = Outcomes.allocate(self.count)
        self._first_flags = np.arange(self.count) * len(spec.FUNCTIONS)  # in a flat `available`
        self._seeded = np.zeros(self.count, bool)
        self.scores = np.zeros(self.count)
        self._steps = np.zeros(self.count, np.int64)
        self._unavailable = np.zeros(self.count, np.int64)
        self._unpaid = np.zeros(self.count)  # earned while a view selected the army
        self._last_action = np.zeros((self.count, 2), np.int32)  # its function, and if refused
        self._no_rejections = np.full(self.count, "", object)
        self.onlookers: list[Callable[[Glimpse], None]] = []

    def reset(
        self, mask: Array, seeds: Sequence[int | None], options: Mapping[str, Any] | None = None
    ) -> None:
        for name in options or ():
            check_choice("reset option", name, ("units", "reset_mask"))
        game_seeds = np.full(self.count, -1, np.int64)
        for game in mask.nonzero()[0].tolist():
            if seeds[game] is not None:
                game_seeds[game] = _game_seed(seeds[game])
            elif not self._seeded[game]:
                game_seeds[game] = secrets.randbits(32)
        self.batch.reset(mask, game_seeds, self._writable(), (options or {}).get("units"))
        self._unwritten &= ~mask
        self._seeded |= mask
        self.playing |= mask
        for counter in (self.scores, self._steps, self._unavailable, self._last_action):
            counter[mask] = 0
        if self.view.selects_army_at_reset:
            self._advance(mask, calls_of("select_army", self.count))
            self._unavailable[mask], self._unpaid[mask] = 0, self._outcomes.reward[mask]
            if (broken := mask & self._outcomes.fault).any():
                self.reset(broken, seeds, options)
        self._outcomes.rejection[mask] = 0
        self._outcomes.fault[mask] = False

    def step(self, mask: Array, actions: Array) -> tuple[Array, Array, Array]:
        """Returns reward, terminated and truncated, each [N], and all 0 outside `mask`."""
        *selections, call = self.view.translate(actions)
        for selection in selections:
            self.batch.apply(mask, selection)
        self._advance(mask, call)
        outcomes = self._outcomes
        reward = np.zeros(self.count)
        np.copyto(reward, outcomes.reward, where=mask)
        if self.view.selects_army_at_reset:
            reward[mask] += self._unpaid[mask]
            self._unpaid[mask] = 0
        self.scores += reward
        self._steps += mask
        terminated, truncated = mask & outcomes.terminated, mask & outcomes.truncated
        if np.count_nonzero(outcomes.fault):
            terminated &= ~outcomes.fault
            truncated |= mask & outcomes.fault
        if self._max_steps < sys.maxsize:
            truncated |= mask & (self._steps >= self._max_steps)
        self.playing[terminated | truncated] = False
        return reward, terminated, truncated

    def _advance(self, mask: Array, calls: Array) -> None:
        offered = self._seen.available.take(self._first_flags + calls[:, _FUNCTION])
        if np.count_nonzero(offered) < self.count:
            unavailable = mask & (offered == 0)
            self._unavailable += unavailable
            calls = calls.copy()
            calls[unavailable, : spec.WAIT] = 0  # no_op, which waits all the same
        np.copyto(self._last_action[:, 0], calls[:, _FUNCTION], where=mask)
        if self.onlookers and mask[0] and self.settings.waits:
            self._run_in_sight(mask, calls)
        else:
            self._run(mask, calls)

    def _run(self, mask: Array, calls: Array) -> None:
        self.batch.step(mask, calls, self._writable(), self._outcomes)
        self._unwritten &= ~mask | self._outcomes.fault

    def _run_in_sight(self, mask: Array, calls: Array) -> None:
        """The first game's wait is played as its call and then no_ops, which comes to the same."""
        steps, calls, outcomes = spec.WAITS[calls[0, spec.WAIT]], calls.copy(), self._outcomes
        calls[0, spec.WAIT] = 0
        self._run(mask, calls)
        rejection = outcomes.rejection[0]
        for _ in range(steps - 1):
            if outcomes.terminated[0] or outcomes.truncated[0] or outcomes.fault[0]:
                break
            earned, player = outcomes.reward[0], self._seen.player[0].copy()
            glimpse = Glimpse(self.batch.scene(0), player, float(self.scores[0] + earned))
            for onlooker in self.onlookers:
                onlooker(glimpse)
            self._run(np.arange(self.count) == 0, np.zeros_like(calls))
            outcomes.reward[0] += earned
        outcomes.rejection[0] = rejection

    def observe(self, games: Array | None = None) -> Observation:
        """What all the games show, or those of some indices, in arrays that are the caller's own.

        Copying the layers would take as long as drawing them, so the backend's arrays are handed
        out, and it gets new ones.
        """
        if np.count_nonzero(self._unwritten):
            self.batch.observe(self._unwritten, self._writable())
            self._unwritten[:] = False
        seen = self._seen
        if games is not None:
            return self._shown(self.view, Observations(*(field[games] for field in seen)), games)
        self._is_handed_out = True
        self._unwritten.fill(True)
        self._seen = seen._replace(available=seen.available.copy(), game_loop=seen.game_loop.copy())
        return self._shown(self.view, seen, slice(None))

    def observe_as(self, view: FullView) -> Observation:
        return self._shown(view, self.batch.observe_as(view.settings), slice(None))

    def _shown(self, view: View, seen: Observations, games: Array | slice) -> Observation:
        shown = view.observe(seen)
        if isinstance(view, FullView) and view.settings.last_action:
            assert isinstance(shown, dict)
            self._last_action[:, 1] = self._outcomes.rejection.astype(bool)
            shown["last_action"] = self._last_action[games].copy()
        return shown

    def _writable(self) -> Observations:
        if self._is_handed_out:
            screen, minimap, player, available, units, game_loop = self._seen
            screen, minimap, player, units = map(np.empty_like, (screen, minimap, player, units))
            self._seen = Observations(screen, minimap, player, available, units, game_loop)
            self._is_handed_out = False
        return self._seen

    def allowed(self) -> Array:
        return self.view.allowed(self._seen)

    def info(self) -> dict[str, Array]:
        """Each entry is a new [N] array."""
        rejection, codes = self._no_rejections.copy(), self._outcomes.rejection
        for game in codes.nonzero()[0].tolist():
            rejection[game] = self.batch.describe_rejection(codes.item(game))
        return {
            "score": self.scores.copy(),
            "game_loop": self._seen.game_loop[:, 0].astype(np.int64),
            "unavailable_actions": self._unavailable.copy(),
            "rejection": rejection,
            "fault": self._outcomes.fault.copy(),
        }

    def units(self, game: int) -> list[Unit]:
        scene = self.batch.scene(game)
        return [
            Unit(
                tag,
                spec.UNIT_NAMES.get(int(row[UnitColumn.TYPE]), str(int(row[UnitColumn.TYPE]))),
                spec.Owner(int(row[UnitColumn.OWNER])),
                row[UnitColumn.X],
                row[UnitColumn.Y],
                row[UnitColumn.HP],
                bool(row[UnitColumn.SELECTED]),
            )
            for tag, row in zip(scene.tags.tolist(), scene.units.tolist(), strict=True)
        ]


def _game_seed(seed: object) -> int:
    """The game's protocol carries 32 bits of seed, so longer ones are hashed."""
    seed = check_integer("seed", seed, 0, 2**128)
    return seed if seed < 2**32 else int(np.random.SeedSequence(seed).generate_state(1)[0])
