"""The adapter for N games: layers in, objects out, and the memory in between."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.errors import UsageError, check_integer
from sc2gym.objects import finding, fog, following, listing, matching, ordering, outlines
from sc2gym.objects.columns import ObjectList
from sc2gym.objects.records import ABSENT, MOST_OBJECTS, OBJECT, PLANES, SETUP, VIEW, compiled
from sc2gym.objects.stamps import Sheet
from sc2gym.spaces import FeatureLayers, FunctionCalls
from sc2gym.spec import Column

NEEDED_LAYERS = ("player_relative", "unit_type", "unit_density")
_COUNTS = {"player": len(spec.Player), "available": len(spec.FUNCTIONS), "game_loop": 1}
_START = np.zeros((), VIEW)  # the screen is where the maps that lock the camera hold it
_START[["left", "top", "asked_left", "asked_top", "waited"]] = 21, 37, 21, 37, 1


@compiled
def _read(
    games: Array, screens: Array, minimaps: Array, players: Array, available: Array, loops: Array,
    setups: Array, views: Array, followed: Array, seen_at: Array, lists: Array,
    insets: Array, room: Array, claimed: Array, indices: Array, covered: Array, expected: Array,
    things: Array,
) -> None:  # fmt: skip
    """Layers are [N, layers, pixels], and `lists` is [N, rows], of zeros. The arguments after it
    serve one game after another. They come singly, since Numba is slow to take a tuple."""
    setup, found, dots, partners, tallies = setups[0], things[0], things[1], indices[0], indices[1]
    scratch = insets, room, claimed, indices[2], indices[3]
    for game, view in enumerate(views):
        if games[game]:
            screen = Sheet(screens[game], setup.screen, setup.screen_size, *scratch)
            minimap = Sheet(minimaps[game], setup.minimap, setup.minimap_size, *scratch)
            before = followed[game, : view.followed]
            for loop in loops[game]:  # the episode's end may have cut a wait short
                view.waited = max(min(-(-loop // setup.step_mul) - view.step + 1, view.waited), 1)
            if minimap.planes.camera != ABSENT:
                finding.find_camera(minimap, view)
            finding.read_screen(screen, view, before, found, covered)
            if minimap.planes.camera != ABSENT and minimap.planes.player_relative != ABSENT:
                finding.read_minimap(minimap, view, found)
            matching.match(found[: view.found], covered, before, setup, view, expected[0], partners)
            following.follow(found, covered, partners, before, setup, view, players[game], dots)
            for index in range(view.found):
                followed[game, index] = found[index]
            view.followed, view.has_reselected = view.found, False
            view.step += view.waited
            if minimap.planes.visibility_map != ABSENT:
                fog.look(minimap, view, found[: view.found], seen_at[game])
            offered, kept = available[game], view.available
            for function in range(len(offered)):
                kept[function] = offered[function]
        known = followed[game, : view.followed]
        count = listing.list_objects(known, lists[game], partners, tallies)
        if view.has_fog:
            fog.list_regions(view, seen_at[game], lists[game, count:])


class Reader:
    def __init__(
        self, seen: spaces.Space[Any], actions: spaces.Space[Any], rows: int, games: int, loops: int
    ) -> None:
        """`seen` and `actions` are one game's spaces, and a step lasts `loops` game loops."""
        rows = check_integer("The number of objects", rows, 1, MOST_OBJECTS)
        if not isinstance(actions, FunctionCalls) or not isinstance(seen, spaces.Dict):
            raise UsageError("Objects are read from a minigame's full interface: use SC2Game-v0.")
        self._layers = {key: part for key, part in seen.items() if isinstance(part, FeatureLayers)}
        kept = {key: part for key, part in seen.items() if key not in self._layers}
        self.space: Any = spaces.Dict({"objects": ObjectList(rows), **kept})
        self._keys, self._shape = tuple(self.space), (games, rows, ObjectList.columns)

        sizes = int(actions.nvec[Column.SCREEN_X]), int(actions.nvec[Column.MINIMAP_X])
        self._sizes = dict(zip(("screen", "minimap"), sizes, strict=True))
        planes = self._planes("screen"), self._planes("minimap")
        self._setup = np.array([(*planes, *sizes, loops)], SETUP)
        if missing := [name for name in NEEDED_LAYERS if self._setup["screen"][name] == ABSENT]:
            raise UsageError(f"To read objects, add to screen_layers: {', '.join(missing)}.")
        pixels = 16 * (max(sizes) ** 2 // 16 + 1)
        self._scratch = (
            outlines.insets_for(sizes[0]),
            np.zeros(pixels, np.int16),
            np.zeros(pixels, np.uint8),
            np.zeros((4, max(pixels, listing.TALLIES)), np.int64),
            np.zeros(MOST_OBJECTS, bool),
            np.zeros(1, matching.EXPECTATIONS),
            np.zeros((2, MOST_OBJECTS), OBJECT),
        )
        self._views = np.full(games, _START)
        self._followed = np.zeros((games, MOST_OBJECTS), OBJECT)
        self._seen_at = np.zeros((games, fog.CELLS, fog.CELLS), np.int32)

    def forget(self, games: Array) -> None:
        """`games` is [N] bool, here and in `read`."""
        if np.count_nonzero(games):
            self._views[games] = _START

    def note(self, actions: Array) -> None:
        """Tell it the actions [N, entries] that were taken on the last observations."""
        ordering.note(
            np.ascontiguousarray(actions, np.int64), self._setup, self._views, self._followed
        )

    def read(self, observations: dict[str, Array], games: Array) -> dict[str, Array]:
        """`observations` of N games, with objects for layers. Only `games` have a new frame."""
        table = np.zeros(self._shape, np.float32)  # new, so that the last ones stay as they were
        _read(
            games,
            self._layers_in(observations, "screen", np.int16),
            self._layers_in(observations, "minimap", np.uint8),
            self._numbers_in(observations, "player", np.int32),
            self._numbers_in(observations, "available", np.int8),
            self._numbers_in(observations, "game_loop", np.int32),
            self._setup, self._views, self._followed, self._seen_at, table.view(OBJECT)[..., 0],
            *self._scratch,
        )  # fmt: skip
        return {key: table if key == "objects" else observations[key] for key in self._keys}

    def _planes(self, surface: str) -> tuple[int, ...]:
        names = [layer.name for layer in getattr(self._layers.get(surface), "layers", ())]
        return tuple(names.index(name) if name in names else ABSENT for name in PLANES.names or ())

    def _layers_in(self, observations: dict[str, Array], surface: str, dtype: type) -> Array:
        """[N, layers, pixels]. Compiled code checks no bounds, but `reshape` does."""
        games, space = len(self._views), self._layers.get(surface)
        if space is None:
            return np.zeros((games, 0, 0), dtype)
        layers = observations[surface]
        layers = layers.transpose(0, 3, 1, 2) if space.layout == "NHWC" else layers
        shape = games, len(space.layers), self._sizes[surface] ** 2
        return np.ascontiguousarray(layers, dtype).reshape(shape)

    def _numbers_in(self, observations: dict[str, Array], key: str, dtype: type) -> Array:
        """[N, numbers]. There are none if they are not observed, or a wrapper has rescaled them."""
        games, numbers = len(self._views), observations.get(key)
        if numbers is None or (key != "available" and numbers.dtype.kind == "f"):
            return np.zeros((games, 0), dtype)
        return np.ascontiguousarray(numbers, dtype).reshape(games, _COUNTS[key])
