"""The simulator as a backend: N games in flat arrays."""

from typing import Any

import numpy as np

from sc2gym import spec
from sc2gym.batch import MAX_GAMES, Array, Observations, Outcomes, Scene, Settings, Spawn
from sc2gym.errors import UsageError, check_integer
from sc2gym.sim import abilities, interface, kernels, kinds, layers, readout, refusals
from sc2gym.sim.maps import map_named
from sc2gym.sim.spawns import check_spawn
from sc2gym.sim.state import GAME, UNIT, WORKSPACE

_NO_PLACEMENTS = np.zeros(0, kernels.PLACEMENT.dtype)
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


class SimBatch:
    """Simulated games of one map. It implements `sc2gym.batch.Batch`."""

    label = "sim"

    def __init__(
        self, settings: Settings, num_games: int, *, cheating_layers: bool = False
    ) -> None:
        self.settings = settings
        self.map = map_named(settings.map_name)
        num_games = check_integer("num_games", num_games, 1, MAX_GAMES)
        self.games = np.zeros(num_games, GAME.dtype)
        self.tables = np.zeros((num_games, self.map.capacity), UNIT.dtype)  # [game, slot]
        self._canvases = _canvases(settings, cheating_layers)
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

    def reset(
        self, mask: Array, seeds: Array, out: Observations, spawn: Spawn | None = None
    ) -> None:
        self._check(mask)
        placements = _NO_PLACEMENTS if spawn is None else check_spawn(spawn, self.map)
        self._make_room(self.map.capacity + len(placements))
        picked = np.flatnonzero(mask)
        streams = self.games["random_state"][picked]
        self.games[picked] = self._blank
        seeds = seeds[picked]
        self.games["random_state"][picked] = np.where(seeds < 0, streams, seeds.astype(np.uint64))
        self.games["restarted"][picked] = seeds < 0
        self._link_tables()
        start = kernels.MAP_SPAWN if spawn is None else kernels.CUSTOM_SPAWN
        self._run(mask, start, placements, 0)
        self.observe(mask, out)

    def step(self, mask: Array, actions: Array, out: Observations, outcomes: Outcomes) -> None:
        self._check(*outcomes)
        self.apply(mask, actions, outcomes.rejection)
        self.advance(mask, self.settings.step_mul)
        kernels.settle.run(self.games, mask, *outcomes[:4])
        self.observe(mask, out)

    def apply(self, mask: Array, actions: Array, rejection: Array | None = None) -> None:
        """Call a function in each game, and let no time pass."""
        if rejection is None:
            rejection = np.zeros(len(self.games), np.int32)
        self._check(mask, actions, rejection)
        calls = np.ascontiguousarray(actions, np.int32).view(_ACTION)
        kernels.act.run(self.games, mask, calls, rejection)

    def advance(self, mask: Array, loops: int) -> None:
        """Run game loops. A game that has ended stands still."""
        self._check(mask)
        self._run(mask, kernels.GO_ON, _NO_PLACEMENTS, loops)

    def observe(self, mask: Array, out: Observations) -> None:
        self._check(mask)
        if [(array.shape, array.dtype) for array in out] != self._layout:
            raise ValueError("These observation arrays were made for other settings.")
        _observe(self.games, mask, self._canvases, out)

    def scene(self, game: int) -> Scene:
        state, table = self.games[game], self.units_of(game)
        tags = table["tag"][table["visible"] & ~table["inside"]].astype(np.int64)
        rows = np.zeros((1, len(tags), len(spec.UnitColumn)), np.float32)
        out = self._unlayered._replace(units=rows)
        _observe(self.games[game, None], _ONE_GAME, _NO_CANVASES, out)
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

    def _blank_game(self) -> Array:
        game, game_map = np.zeros((), GAME.dtype), self.map
        game["time_limit"], game["minerals"] = game_map.loops, game_map.minerals
        game["playable"], game["revealable"] = tuple(game_map.playable), tuple(game_map.revealable)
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
        self._workspace = np.zeros(1, WORKSPACE.dtype)
        for games in (self.games, self._blank):
            games["script"] = self.map.script.address
            games["workspace"], games["workspace_size"] = self._workspace.ctypes.data, 1
        self._link_tables()

    def _link_tables(self) -> None:
        rows = np.arange(len(self.games)) * self.tables.strides[0]
        self.games["table"] = self.tables.ctypes.data + rows
        self.games["capacity"] = self.tables.shape[1]

    def _make_room(self, capacity: int) -> None:
        if capacity > self.tables.shape[1]:
            tables = np.zeros((len(self.games), capacity), self.tables.dtype)
            tables[:, : self.tables.shape[1]] = self.tables
            self.tables = tables
            self._link_tables()

    def _check(self, *arrays: Array) -> None:
        """Compiled code checks no bounds."""
        for array in arrays:
            if len(array) != len(self.games):
                raise ValueError(f"Expected {len(self.games)} rows, not {len(array)}.")

    def _run(self, mask: Array, start: int, placements: Array, loops: int) -> None:
        if not kernels.advance.run(self.games, mask, start, placements, loops):
            raise UsageError(
                f"{self.map.name} needs room for more than {self.tables.shape[1]} units, so the"
                " episode cannot go on. Start with fewer units, or raise the map's capacity."
            )


def _observe(games: Array, mask: Array, canvases: Array, out: Observations) -> None:
    if out.units.size:
        out.units[mask] = 0
    kernels.observe.run(
        games,
        mask,
        canvases,
        out.screen.view(np.uint8),
        out.minimap.view(np.uint8),
        out.player.view(_PLAYER),
        out.available,
        out.units.view(_ROW).reshape(out.units.shape[:2]),
        out.game_loop,
    )
