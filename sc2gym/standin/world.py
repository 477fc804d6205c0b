"""A simulated game, with the interface options that its player joined with."""

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.batch import Array, Settings, Spawn
from sc2gym.errors import UsageError
from sc2gym.sim.maps import map_named
from sc2gym.sim.remote import RemoteGame
from sc2gym.standin.surface import WHOLE_MAP, Area, Minimap, Screen

# Added to the simulator's tags. The game's are this large; pysc2 takes a small one for an index.
TAG_BASE = 2**32
PLAYER_ID = 1
MAX_RESOLUTION = 256


def unsupported(what: str) -> UsageError:
    return UsageError(f"The sc2gym stand-in does not support {what}. That needs the real game.")


class World(RemoteGame):
    def __init__(self, map_name: str, options: api.InterfaceOptions, disable_fog: bool) -> None:
        _check(options)
        self.options, self._disable_fog = options, disable_fog
        left, bottom, right, top = map(round, map_named(map_name).playable)
        self.playable: Area = left, bottom, right, top
        # Raw data covers this area, and its positions count from the bottom left corner.
        self.raw_area = self.playable if options.raw_crop_to_playable_area else WHOLE_MAP
        self.surfaces: dict[str, Screen] = {}
        self.settings = Settings(map_name, screen_layers=(), minimap_layers=())
        layers = options.feature_layer
        if options.HasField("feature_layer"):
            area = self.playable if layers.crop_to_playable_area else WHOLE_MAP
            screen, minimap = Screen(layers.resolution), Minimap(layers.minimap_resolution, area)
            self.surfaces = {"screen": screen, "minimap": minimap}
            self.settings = Settings(
                map_name,
                screen_size=screen.drawn_size,
                minimap_size=minimap.drawn_size,
                screen_layers=tuple(spec.SCREEN_LAYERS),
                minimap_layers=tuple(spec.MINIMAP_LAYERS),
            )
        self._seed = self._episode = 0
        super().__init__(self.settings, cheating_layers=layers.allow_cheating_layers)

    def reset(self, seed: int = -1, spawn: Spawn | None = None) -> None:
        super().reset(seed, spawn)
        self._seed, self._episode = (self._seed, self._episode + 1) if seed < 0 else (seed, 0)
        if self._disable_fog:
            self._lift_fog()

    def listing_order(self, count: int) -> list[int]:
        """The game lists its units in a new order at each step. This one follows from the seed."""
        generator = np.random.default_rng([self._seed, self._episode, self.game_loop])
        return generator.permutation(count).tolist()

    def to_raw(self, x: float, y: float) -> dict[str, float]:
        return {"x": x - self.raw_area[0], "y": y - self.raw_area[1]}

    def from_raw(self, x: float, y: float) -> tuple[float, float]:
        return x + self.raw_area[0], y + self.raw_area[1]

    def raw_part(self, grid: Array) -> Array:
        """Of a grid over the whole map, [y, x] with the bottom row first."""
        left, bottom, right, top = self.raw_area
        return grid[bottom:top, left:right]

    def select(self, tags: Iterable[int]) -> None:
        """Select those of the player's own units, if there are any."""
        units = self._units
        chosen = np.isin(units["tag"], list(tags)) & (units["owner"] == spec.Owner.SELF)
        if (chosen := chosen & units["alive"]).any():
            units["selected"] = chosen

    def records(self) -> dict[int, Array]:
        """The simulator's record of each unit, by tag. A selected worker may be out of sight."""
        return dict(zip(self._units["tag"].tolist(), self._units, strict=True))

    @contextlib.contextmanager
    def without_fog(self) -> Iterator[None]:
        """For a look only: no time may pass inside."""
        sight = {name: self._state[name].copy() for name in ("fog", "in_sight", "explored")}
        visible = self._units["visible"].copy()
        self._lift_fog()
        try:
            yield
        finally:
            self._units["visible"] = visible
            for name, value in sight.items():
                self._state[name] = value

    def _lift_fog(self) -> None:
        """Until the next reset."""
        left, bottom, right, top = map(round, self.map.revealable)
        self._state["fog"] = False
        for grid in ("in_sight", "explored"):
            self._state[grid][bottom:top] = 2**right - 2**left  # a bit for each cell of a row
        self._units["visible"] = self._units["alive"]


def _check(options: api.InterfaceOptions) -> None:
    if options.HasField("render"):
        raise unsupported("RGB rendering")
    if not options.HasField("feature_layer"):
        return
    layers = options.feature_layer
    if layers.width != spec.CAMERA_WIDTH:
        raise unsupported(f"a camera width of {layers.width:g}, only {spec.CAMERA_WIDTH}")
    for size in (layers.resolution, layers.minimap_resolution):
        if not (0 < size.x <= MAX_RESOLUTION and 0 < size.y <= MAX_RESOLUTION):
            raise unsupported(
                f"layers of {size.x} x {size.y}, only 1 to {MAX_RESOLUTION} pixels a side"
            )
