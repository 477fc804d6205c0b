"""The adapter for N games: layers in, objects out, and the memory in between."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sc2gym.batch import Array
from sc2gym.errors import UsageError, check_integer
from sc2gym.objects import finding, fog, following, listing, matching, ordering, outlines
from sc2gym.objects.records import ABSENT, MOST_OBJECTS, OBJECT, PLANES, SETUP, VIEW, compiled
from sc2gym.objects.stamps import Sheet
from sc2gym.spaces import FeatureLayers, FunctionCalls, ObjectList
from sc2gym.spec import Column

NEEDED_LAYERS = ("player_relative", "unit_type", "unit_density")
_START = np.zeros((), VIEW)  # the screen is where the maps that lock the camera hold it
_START[["left", "top", "asked_left", "asked_top", "waited"]] = 21, 37, 21, 37, 1


@compiled
def _read(
    games: Array, screens: Array, minimaps: Array, players: Array, available: Array, loops: Array,
    setups: Array, insets: Array, room: Array, claimed: Array, indices: Array, covered: Array,
    expectations: Array, things: Array,
    views: Array, followed: Array, seen_at: Array, lists: Array,
) -> None:  # fmt: skip
    """Layers are [N, layers, pixels], and `lists` is [N, rows], of zeros."""
    setup, found, dots = setups[0], things[0], things[1]
    pixels, queue, partners, tallies = indices[0], indices[1], indices[2], indices[3]
    for game, view in enumerate(views):
        if games[game]:
            screen = Sheet(
                screens[game], setup.screen, setup.screen_size, insets, room, claimed, pixels, queue
            )
            minimap = Sheet(
                minimaps[game],
                setup.minimap,
                setup.minimap_size,
                insets,
                room,
                claimed,
                pixels,
                queue,
            )
            before = followed[game, : view.followed]
            for loop in loops[game]:  # the episode's end may have cut a wait short
                view.waited = max(min(-(-loop // setup.step_mul) - view.step + 1, view.waited), 1)
            if minimap.planes.camera != ABSENT:
                finding.find_camera(minimap, view)
            finding.read_screen(screen, view, before, found, covered)
            if minimap.planes.camera != ABSENT and minimap.planes.player_relative != ABSENT:
                finding.read_minimap(minimap, view, found)
            matching.match(
                found[: view.found], covered, before, setup, view, expectations[0], partners
            )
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
        count = listing.list_objects(
            followed[game, : view.followed], lists[game], partners, tallies
        )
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
        self._nothing = np.zeros((games, 0), np.int32)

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
            self._flat(observations, "screen", np.int16),
            self._flat(observations, "minimap", np.uint8),
            np.ascontiguousarray(observations.get("player", self._nothing), np.int32),
            np.ascontiguousarray(observations["available"], np.int8),
            np.ascontiguousarray(observations.get("game_loop", self._nothing), np.int32),
            self._setup, *self._scratch, self._views, self._followed, self._seen_at,
            table.view(OBJECT)[..., 0],
        )  # fmt: skip
        return {key: table if key == "objects" else observations[key] for key in self._keys}

    def _planes(self, surface: str) -> tuple[int, ...]:
        names = [layer.name for layer in getattr(self._layers.get(surface), "layers", ())]
        return tuple(names.index(name) if name in names else ABSENT for name in PLANES.names or ())

    def _flat(self, observations: dict[str, Array], surface: str, dtype: type) -> Array:
        """[N, layers, pixels], which is all that the compiled code ever sees."""
        if surface not in self._layers:
            return np.zeros((len(self._views), 0, 0), dtype)
        layers = observations[surface]
        if self._layers[surface].layout == "NHWC":
            layers = layers.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(layers, dtype).reshape(*layers.shape[:2], -1)
