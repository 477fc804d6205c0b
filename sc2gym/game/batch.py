"""N real games, stepped in parallel and relaunched when they break."""

import contextlib
import functools
import itertools
import logging
import numbers
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
from s2clientprotocol import error_pb2 as errors

from sc2gym.batch import Array, Observations, Outcomes, Scene, Settings, Spawn, steps_waited
from sc2gym.errors import UsageError, check_integer
from sc2gym.game.installation import build_warning, find_installation, find_map
from sc2gym.game.instance import Instance, Plan
from sc2gym.game.process import Fault

MAX_GAMES = 256
LAUNCH_ATTEMPTS = 3
MAX_FAULTS_IN_A_ROW = 5  # with no good step between them: relaunching is then no cure
_BYTES_PER_GAME = 2**30  # an allowance, not a measurement

_log = logging.getLogger("sc2gym")


def default_game_count() -> int:
    """One game for each core that this process may use, as far as free memory allows."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return max(1, min(cores, psutil.virtual_memory().available // _BYTES_PER_GAME - 1, MAX_GAMES))


class GameBatch:
    """A `Batch` of StarCraft II processes.

    Args:
        replay_dir: A folder in which to save an .SC2Replay of every finished episode.
        timeout: Seconds to wait for a reply before taking a game for hung.
        launch_timeout: Seconds to wait for a game to start, and to load its map.
    """

    def __init__(
        self,
        settings: Settings,
        num_games: int,
        *,
        replay_dir: str | os.PathLike[str] | None = None,
        timeout: float = 30,
        launch_timeout: float = 120,
    ) -> None:
        num_games = check_integer("The number of StarCraft II games", num_games, 1, MAX_GAMES)
        timeouts = _seconds("timeout", timeout), _seconds("launch_timeout", launch_timeout)
        installation = find_installation()
        game_map = find_map(settings.map_name)
        try:
            map_data = game_map.file.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read the map {error.filename}: {error.strerror}.") from None
        self._plan = Plan(
            installation, settings, game_map, map_data, *timeouts, replay_dir is not None
        )
        self._games = [Instance(self._plan) for _ in range(num_games)]
        self._faults_in_a_row = [0] * num_games
        self._closed = False
        with self._closing_on_error():
            self._bring_up(list(range(num_games)), lambda game: self._games[game].greet())
            self.label = "standin" if self._games[0].is_standin else "sc2"
            identity = self._games[0].identity
            self.build: int = identity.base_build or installation.build
            self.game_version: str = identity.game_version or f"build {self.build}"
            _warn_once(installation.executable, self.build)
            self._replay_dir = None if replay_dir is None else self._replay_folder(replay_dir)

    @staticmethod
    def bytes_per_game(settings: Settings) -> int:
        return _BYTES_PER_GAME

    def reset(
        self, mask: Array, seeds: Array, out: Observations, spawn: Spawn | None = None
    ) -> None:
        if spawn is not None:
            raise UsageError("A custom spawn needs the simulator. Use backend='sim'.")
        self._check_open()
        with self._closing_on_error():
            self._bring_up(
                np.flatnonzero(mask).tolist(),
                lambda game: self._games[game].begin_reset(int(seeds[game])),
                lambda game: self._games[game].finish_reset(out, game),
            )

    def step(self, mask: Array, actions: Array, out: Observations, outcomes: Outcomes) -> None:
        self._check_open()
        self.apply(mask, actions)
        started, steps = [], steps_waited(actions).tolist()
        for game in np.flatnonzero(mask).tolist():
            try:
                self._games[game].begin_step(steps[game])
                started.append(game)
            except Fault as fault:
                self._cut_episode(game, fault, outcomes)
        for game in started:
            try:
                outcome = self._games[game].finish_step(out, game)
            except Fault as fault:
                self._cut_episode(game, fault, outcomes)
                continue
            self._faults_in_a_row[game] = 0
            outcomes.fault[game] = False
            outcomes.reward[game], outcomes.rejection[game] = outcome.reward, outcome.rejection
            outcomes.terminated[game] = outcome.terminated
            outcomes.truncated[game] = outcome.truncated
            if self._replay_dir and (outcome.terminated or outcome.truncated):
                try:
                    self.save_replay(game)
                except UsageError as error:  # the episode itself is whole, so play on
                    _log.warning("%s", error)

    def apply(self, mask: Array, actions: Array) -> None:
        for game in np.flatnonzero(mask).tolist():
            self._games[game].add_action(actions[game].tolist())

    def observe(self, mask: Array, out: Observations) -> None:
        for game in np.flatnonzero(mask).tolist():
            self._games[game].observe(out, game)

    def observe_as(self, settings: Settings) -> Observations:
        for surface in ("screen", "minimap"):
            size, wanted = self._plan.settings.size(surface), settings.size(surface)
            if settings.layers(surface) and size != wanted:
                raise UsageError(
                    f"The real game draws its {surface} at one size, here {size} pixels, so it "
                    f"cannot also be seen at {wanted}."
                )
        out = Observations.allocate(settings, len(self._games))
        for row, game in enumerate(self._games):
            game.observe(out, row, settings)
        return out

    def scene(self, game: int) -> Scene:
        return self._games[game].scene()

    def describe_rejection(self, code: int) -> str:
        return str(errors.ActionResult.Name(code))

    def save_replay(self, game: int = 0, folder: str | os.PathLike[str] | None = None) -> Path:
        """Save a game's episode so far under a new name, and return the file's path.

        Without `replay_dir`, the file also holds the episodes since the last seeded reset.
        The folder defaults to `replay_dir`, and without that to the game's own Replays folder.
        """
        self._check_open()
        instance = self._games[check_integer("game", game, 0, len(self._games) - 1)]
        default = self._replay_dir or self._plan.installation.folder / "Replays"
        target = self._replay_folder(default if folder is None else folder)
        try:
            data = instance.replay()
            return _write_new(target, self._plan.map.name, data)
        except Fault as fault:
            instance.close()
            raise UsageError(f"Game {game} saved no replay: {fault}. Reset it.") from None
        except OSError as error:
            raise UsageError(f"Cannot save a replay in {target}: {error.strerror}.") from None

    def close(self) -> None:
        self._closed = True
        for instance in self._games:
            instance.close()

    def _bring_up(
        self,
        games: list[int],
        begin: Callable[[int], None],
        finish: Callable[[int], bool] = lambda game: True,
    ) -> None:
        """Run `begin` on all `games`, then `finish`, and again on a relaunch of any that fail."""
        for attempts_left in reversed(range(LAUNCH_ATTEMPTS)):
            for game in games:
                self._games[game].launch()
            failed: set[int] = set()
            for phase, game in itertools.product((begin, finish), games):
                try:
                    if game not in failed and phase(game) is False:
                        failed.add(game)
                        self._games[game].close()
                except Fault as fault:
                    if not attempts_left:
                        raise self._beyond_recovery("could not be started", fault) from None
                    _log.info("Game %d is being relaunched: %s.", game, fault)
                    failed.add(game)
                    self._games[game].close()
            games = sorted(failed)

    def _cut_episode(self, game: int, fault: Fault, outcomes: Outcomes) -> None:
        self._games[game].close()
        self._faults_in_a_row[game] += 1
        if self._faults_in_a_row[game] >= MAX_FAULTS_IN_A_ROW:
            self.close()
            raise self._beyond_recovery("fails after every relaunch", fault) from None
        _log.warning("Game %d broke down: %s. It is relaunched at the next reset.", game, fault)
        for array in outcomes:
            array[game] = 0
        outcomes.fault[game] = True

    def _beyond_recovery(self, summary: str, fault: Fault) -> UsageError:
        return UsageError(
            f"The game at {self._plan.installation.executable} {summary}: {str(fault).rstrip('.')}."
            " Check the installation with `sc2agents doctor`; on a slow machine, raise the"
            " timeout and launch_timeout options."
        )

    def _replay_folder(self, folder: object) -> Path:
        if self.label == "standin":
            raise UsageError(
                "The stand-in cannot make .SC2Replay files. Use the real game, "
                "or keep episodes with `sc2agents record`."
            )
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise UsageError(f"replay_dir must be a folder's path, not {folder!r}.")
        path = Path(folder).expanduser().absolute()
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise UsageError(
                f"Cannot save replays in {path}: {error.strerror}. Choose another folder."
            ) from None
        return path

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("These games have been closed. Make a new environment.")

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise


@functools.cache
def _warn_once(executable: Path, build: int) -> None:
    if warning := build_warning(build):
        _log.warning("%s", warning)


def _seconds(name: str, value: object) -> float:
    if (
        not isinstance(value, numbers.Real)
        or isinstance(value, bool)
        or not 0 < float(value) <= 1e6
    ):
        raise UsageError(f"{name} must be a positive number of seconds, not {value!r}.")
    return float(value)


def _write_new(folder: Path, map_name: str, data: bytes) -> Path:
    """Other games, in other processes too, may be saving in the same folder in the same second."""
    stem = f"{map_name}_{time.strftime('%Y-%m-%d-%H-%M-%S', time.gmtime())}"
    number = 0
    while True:
        path = folder / f"{stem}_{number}.SC2Replay"
        try:
            with path.open("xb") as file:
                file.write(data)
            return path
        except FileExistsError:
            number += 1
        except OSError:
            path.unlink(missing_ok=True)  # half a replay would pass for a whole one
            raise
