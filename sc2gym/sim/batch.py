"""The simulator as a backend: N games in flat arrays."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from sc2gym import spec
from sc2gym.batch import (
    MAX_GAMES,
    Array,
    Observations,
    Outcomes,
    Scene,
    Settings,
    Spawn,
    steps_waited,
)
from sc2gym.errors import UsageError, check_integer
from sc2gym.sim import abilities, interface, kernels, kinds, layers, mechanics, readout, refusals
from sc2gym.sim.maps import map_named
from sc2gym.sim.rulebook import Rules, rulebooks
from sc2gym.sim.spawns import check_spawn
from sc2gym.sim.state import GAME, UNIT, WORKSPACE

MAX_THREADS = 1024
_NO_PLACEMENTS = np.zeros(0, kernels.PLACEMENT.dtype)
_FOR_RULES, _FOR_SPAWN = 2, 3  # set these draws apart from others that come of the same seed
_WHOLE_GAME = np.dtype((np.void, GAME.size))  # copied at once, and not field by field
_ONE_GAME = np.ones(1, bool)
# Numba's types build a new dtype at every use.
_ACTION, _PLAYER, _ROW = interface.ACTION.dtype, readout.PLAYER.dtype, readout.ROW.dtype


def _canvases(settings: Settings, cheating_layers: bool = False) -> Array:
    layout = Observations.layout(settings)
    return np.concatenate(
        [
            layers.make_canvas(
                getattr(settings, f"{surface}_layers"),
                settings.size(surface),
                wide=layout[surface][1] == np.int16,
                on_minimap=surface == "minimap",
                # The minimap's unit_type is a cheat that the game leaves blank unless asked for it.
                blank=("unit_type",) if surface == "minimap" and not cheating_layers else (),
            )
            for surface in ("screen", "minimap")
        ]
    )


_NO_LAYERS = Settings(screen_layers=(), minimap_layers=())
_NO_CANVASES = _canvases(_NO_LAYERS)


class _Share(NamedTuple):
    """The games that one thread plays, and the scratch memory that it alone writes to."""

    rows: slice
    canvases: Array
    workspace: Array


class SimBatch:
    """Simulated games of one map. It implements `sc2gym.batch.Batch`.

    Games share nothing, so the results are the same for any number of `threads`.
    """

    label = "sim"

    def __init__(
        self,
        settings: Settings,
        num_games: int,
        threads: int = 1,
        *,
        cheating_layers: bool = False,
        rules: Rules | list[Rules] | None = None,
        vary_rules: bool = False,
        spawn: Callable[[np.random.Generator], Spawn] | None = None,
    ) -> None:
        self.settings = settings
        self.map = map_named(settings.map_name)
        num_games = check_integer("num_games", num_games, 1, MAX_GAMES)
        threads = min(check_integer("threads", threads, 1, MAX_THREADS), num_games)
        if not isinstance(vary_rules, bool):
            raise UsageError(f"vary_rules must be True or False, not {vary_rules!r:.60}.")
        if not (spawn is None or callable(spawn)):
            raise UsageError("spawn must be a function, such as lambda rng: [('Marine', 30, 28)].")
        self._books, self._varies, self._spawn = rulebooks(rules, num_games), vary_rules, spawn
        usual = {book: book.mechanics() for book in set(self._books)}
        self._mechanics = np.array([usual[book] for book in self._books], mechanics.RECORD.dtype)
        self.games = np.zeros(num_games, GAME.dtype)
        self.tables = np.zeros((num_games, self.map.capacity), UNIT.dtype)  # [game, slot]
        edges = [num_games * thread // threads for thread in range(threads + 1)]
        self._shares = [
            _Share(slice(*ends), _canvases(settings, cheating_layers), np.zeros(1, WORKSPACE.dtype))
            for ends in itertools.pairwise(edges)
        ]
        self._layout = [
            ((num_games, *shape), dtype) for shape, dtype in Observations.layout(settings).values()
        ]
        self._unlayered = Observations.allocate(_NO_LAYERS, 1)
        self._blank = self._blank_game()
        self._link()

    @staticmethod
    def bytes_per_game(settings: Settings) -> int:
        """The memory that a game's state takes, not counting its observations."""
        return GAME.size + map_named(settings.map_name).capacity * UNIT.size

    @property
    def game_version(self) -> str:
        """The rules that its scores rest on, such as "rules 2, Roach.hp=300"."""
        changes = {", ".join(book.describe()) for book in set(self._books)}
        parts = [f"rules {spec.RULES_VERSION}", changes.pop() if len(changes) == 1 else "by game"]
        parts += ["varied"] * self._varies + ["a custom spawn"] * (self._spawn is not None)
        return ", ".join(filter(None, parts))

    def reset(
        self, mask: Array, seeds: Array, out: Observations, spawn: Spawn | None = None
    ) -> None:
        self._check(mask, out=out)
        picked = mask.nonzero()[0]
        is_unseeded = seeds[picked] < 0
        streams = self.games["random_state"][picked]
        streams = np.where(is_unseeded, streams, seeds[picked].astype(np.uint64))
        # The spawns come first, so that a refusal changes nothing.
        common = _NO_PLACEMENTS if spawn is None else check_spawn(spawn, self.map, self._books[0])
        by_game = {}
        if self._spawn and spawn is None:
            by_game = dict(zip(picked.tolist(), map(self._spawned, streams.tolist()), strict=True))
        self._make_room(self.map.capacity + max(map(len, [common, *by_game.values()])))
        self.games.view(_WHOLE_GAME)[picked] = self._blank.view(_WHOLE_GAME)
        self.games["random_state"][picked], self.games["restarted"][picked] = streams, is_unseeded
        self.games["rules"][picked] = self._mechanics[picked]
        if self._varies:
            for game, stream in zip(picked.tolist(), streams.tolist(), strict=True):
                generator = np.random.default_rng([stream, _FOR_RULES])
                self.games["rules"][game] = self._books[game].mechanics(generator)
        self._link_memory()

        def reset_share(share: _Share) -> None:
            if not by_game:
                self._advance(share.rows, mask, 0, common)
            for game, placements in by_game.items():
                if share.rows.start <= game < share.rows.stop:
                    self._advance(slice(game, game + 1), mask, 0, placements)
            self._observe(share, mask, out)

        self._on_threads(reset_share, mask)

    def step(self, mask: Array, actions: Array, out: Observations, outcomes: Outcomes) -> None:
        self._check(mask, actions, *outcomes, out=out)
        calls, loops = _as_calls(actions), steps_waited(actions) * self.settings.step_mul

        def step_share(share: _Share) -> None:
            rows = share.rows
            games, picked = self.games[rows], mask[rows]
            kernels.act.run(games, picked, calls[rows], outcomes.rejection[rows])
            self._advance(rows, mask, loops[rows])
            kernels.settle.run(games, picked, *(field[rows] for field in outcomes[:4]))
            self._observe(share, mask, out)

        self._on_threads(step_share, mask)

    def apply(self, mask: Array, actions: Array, rejection: Array | None = None) -> None:
        """Call a function in each game, and let no time pass."""
        if rejection is None:
            rejection = np.zeros(len(self.games), np.int32)
        self._check(mask, actions, rejection)
        kernels.act.run(self.games, mask, _as_calls(actions), rejection)

    def advance(self, mask: Array, loops: int) -> None:
        """Run game loops. A game that has ended stands still."""
        self._check(mask)
        self._on_threads(lambda share: self._advance(share.rows, mask, loops), mask)

    def observe(self, mask: Array, out: Observations) -> None:
        self._check(mask, out=out)
        self._on_threads(lambda share: self._observe(share, mask, out), mask)

    def observe_as(self, settings: Settings) -> Observations:
        out, games = Observations.allocate(settings, len(self.games)), self.games.copy()
        games["screen_size"], games["minimap_size"] = settings.screen_size, settings.minimap_size
        _observe(games, np.ones(len(games), bool), _canvases(settings), *out)
        return out

    def scene(self, game: int) -> Scene:
        state, table = self.games[game], self.units_of(game)
        tags = table["tag"][table["visible"] & ~table["inside"]].astype(np.int64)
        rows = np.zeros((1, len(tags), len(spec.UnitColumn)), np.float32)
        out = self._unlayered._replace(units=rows)
        _observe(self.games[game, None], _ONE_GAME, _NO_CANVASES, *out)
        explored, in_sight = (
            np.unpackbits(state[grid].astype("<u8").view(np.uint8), bitorder="little")
            for grid in ("explored", "in_sight")
        )
        visibility = (explored + in_sight).reshape(spec.MAP_SIZE, spec.MAP_SIZE)[::-1].copy()
        camera = float(state["camera_x"]), float(state["camera_y"])
        return Scene(rows[0], tags, visibility, camera, int(state["loop"]))

    def units_of(self, game: int) -> Array:
        """A view of a game's whole table of `state.UNIT`, with what the player cannot see."""
        return self.tables[game, : self.games["count"][game]]

    def describe_rejection(self, code: int) -> str:
        return refusals.NAMES[int(code)]

    def close(self) -> None:
        """There is nothing to release."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "map"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.map = map_named(self.settings.map_name)
        self._link()

    def _spawned(self, stream: int) -> Array:
        """The first units that the user's function gives a game with this random stream."""
        assert self._spawn
        spawn = self._spawn(np.random.default_rng([stream, _FOR_SPAWN]))
        return check_spawn(spawn, self.map, self._books[0])

    def _blank_game(self) -> Array:
        game, game_map = np.zeros((), GAME.dtype), self.map
        game["time_limit"], game["minerals"] = game_map.loops, game_map.minerals
        game["playable"], game["revealable"] = tuple(game_map.playable), tuple(game_map.revealable)
        game["workspace_size"], game["stats_size"] = 1, kinds.MOST
        game["fog"], game["camera_locked"] = game_map.fog, game_map.camera_locked
        game["camera_x"], game["camera_y"] = game_map.camera
        game["screen_size"] = self.settings.screen_size
        game["minimap_size"] = self.settings.minimap_size
        for kind in range(kinds.COUNT):
            buttons = game_map.buttons.get(kind, abilities.BUTTONS.get(kind, ()))
            game["buttons"][kind] = sum(1 << ability for ability in set(buttons))
        return game

    def _link(self) -> None:
        """Tell the games where things are in this process's memory."""
        self.games["script"] = self._blank["script"] = self.map.script.address
        self._stats = np.array([book.kinds.ctypes.data for book in self._books])
        self.games["workspace_size"], self.games["stats_size"] = 1, kinds.MOST
        self._link_memory()

    def _link_memory(self) -> None:
        rows = np.arange(len(self.games)) * self.tables.strides[0]
        self.games["table"] = self.tables.ctypes.data + rows
        self.games["capacity"], self.games["stats"] = self.tables.shape[1], self._stats
        for share in self._shares:
            self.games["workspace"][share.rows] = share.workspace.ctypes.data

    def _make_room(self, capacity: int) -> None:
        if capacity > self.tables.shape[1]:
            tables = np.zeros((len(self.games), capacity), self.tables.dtype)
            tables[:, : self.tables.shape[1]] = self.tables
            self.tables = tables
            self._link_memory()

    def _check(self, *arrays: Array, out: Observations | None = None) -> None:
        """Compiled code checks no bounds."""
        for array in arrays:
            if len(array) != len(self.games):
                raise ValueError(f"Expected {len(self.games)} rows, not {len(array)}.")
        if out and [(array.shape, array.dtype) for array in out] != self._layout:
            raise ValueError("These observation arrays were made for other settings.")

    def _on_threads(self, work: Callable[[_Share], None], mask: Array) -> None:
        """Threads last for one call, so a batch can be forked, pickled or dropped at any time."""
        first, *others = self._shares
        others = [share for share in others if mask[share.rows].any()]
        if not others:
            work(first)
            return
        with ThreadPoolExecutor(len(others)) as pool:
            futures = [pool.submit(work, share) for share in others]
            work(first)
        for future in futures:
            future.result()

    def _advance(
        self, rows: slice, mask: Array, loops: int | Array, placements: Array | None = None
    ) -> None:
        """With `placements`, start the games first. If they are empty, the map spawns its own."""
        start = kernels.GO_ON
        if placements is not None:
            start = kernels.CUSTOM_SPAWN if len(placements) else kernels.MAP_SPAWN
        games = self.games[rows]
        each = np.full(len(games), loops, np.int64)
        given = _NO_PLACEMENTS if placements is None else placements
        if not kernels.advance.run(games, mask[rows], start, given, each):
            raise UsageError(
                f"{self.map.name} needs room for more than {self.tables.shape[1]} units, so the"
                " episode cannot go on. Start with fewer units, or raise the map's capacity."
            )

    def _observe(self, share: _Share, mask: Array, out: Observations) -> None:
        rows = share.rows
        _observe(self.games[rows], mask[rows], share.canvases, *[field[rows] for field in out])


def _as_calls(actions: Array) -> Array:
    return np.ascontiguousarray(actions[:, : spec.WAIT], np.int32).view(_ACTION)


def _observe(games: Array, mask: Array, canvases: Array, *fields: Array) -> None:
    screen, minimap, player, available, units, game_loop = fields
    kernels.observe.run(
        games,
        mask,
        canvases,
        screen.view(np.uint8),
        minimap.view(np.uint8),
        player.view(_PLAYER),
        available,
        units.view(_ROW).reshape(units.shape[:2]),
        game_loop,
    )
