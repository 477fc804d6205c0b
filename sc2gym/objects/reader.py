"""The adapter for N games: layers in, objects out, and the memory in between."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sc2gym import spec
from sc2gym.batch import Array, steps_waited
from sc2gym.errors import UsageError, check_integer
from sc2gym.objects import finding, fog, following
from sc2gym.objects.records import ABSENT, MOST_OBJECTS, OBJECT, VIEW, Planes
from sc2gym.spaces import FeatureLayers, FunctionCalls, ObjectList
from sc2gym.spec import Column

NEEDED_LAYERS = ("player_relative", "unit_type", "unit_density")
_SURFACES = ("screen", "minimap")
_TOP_SPEED = 0.19  # a Zergling's, in world units a game loop


def _planes(space: FeatureLayers | None) -> Planes:
    names = [layer.name for layer in space.layers] if space else []
    return Planes(*(names.index(name) if name in names else ABSENT for name in Planes._fields))


class Reader:
    def __init__(
        self, seen: spaces.Space[Any], actions: spaces.Space[Any], rows: int, games: int, loops: int
    ) -> None:
        """`seen` and `actions` are one game's spaces, and a step lasts `loops` game loops."""
        rows = check_integer("The number of objects", rows, 1, MOST_OBJECTS)
        if not isinstance(actions, FunctionCalls) or not isinstance(seen, spaces.Dict):
            raise UsageError("Objects are read from a minigame's full interface: use SC2Game-v0.")
        self._layers = {key: part for key, part in seen.items() if isinstance(part, FeatureLayers)}
        self._on_screen, self._on_minimap = (_planes(self._layers.get(key)) for key in _SURFACES)
        if missing := [name for name in NEEDED_LAYERS if getattr(self._on_screen, name) == ABSENT]:
            raise UsageError(f"To read objects, add to screen_layers: {', '.join(missing)}.")
        kept = {key: part for key, part in seen.items() if key not in self._layers}
        self.space: Any = spaces.Dict({"objects": ObjectList(rows), **kept})

        self._sizes = int(actions.nvec[Column.SCREEN_X]), int(actions.nvec[Column.MINIMAP_X])
        self._loops = loops
        self._reach = _TOP_SPEED * loops, 2 * spec.CAMERA_WIDTH / self._sizes[0]
        self._stamps = finding.stamps(self._sizes[0])
        self._scratch = finding.scratch_for(max(self._sizes))
        self._views = np.zeros(games, VIEW)
        self._found, self._followed = np.zeros((2, games, MOST_OBJECTS), OBJECT)
        self._seen_at = np.full((games, fog.CELLS, fog.CELLS), fog.NEVER, np.int32)
        self._lists, self._counts = np.zeros((games, rows), OBJECT), np.zeros(games, np.int64)
        self._ranks = np.zeros((2, MOST_OBJECTS), np.int64)
        self._available = np.zeros((games, len(spec.FUNCTIONS)), np.int8)
        self.forget(np.ones(games, bool))

    def forget(self, games: Array) -> None:
        """`games` is [N] bool, here and in `read`."""
        self._views[games], self._seen_at[games] = 0, fog.NEVER
        self._views["waited"][games] = 1

    def note(self, actions: Array) -> None:
        """Tell it the actions [N, entries] that were taken on the last observations."""
        actions = np.asarray(actions)
        self._views["waited"] = steps_waited(actions)
        calls = np.array(actions[:, : spec.WAIT], np.int64, order="C")
        # The game takes a function that it did not offer as no_op.
        calls[:, Column.FUNCTION] *= self._available[np.arange(len(calls)), calls[:, 0]]
        named = calls.view(following.CALL)[:, 0]
        following.note_orders(named, *self._sizes, self._views, self._followed)

    def read(self, observations: dict[str, Array], games: Array) -> dict[str, Array]:
        """`observations` of N games, with objects for layers. Only `games` have a new frame."""
        screens = self._channels_first(observations, "screen", np.int16)
        minimaps = self._channels_first(observations, "minimap", np.uint8)
        picked, views, followed = np.flatnonzero(games), self._views, self._followed
        if "game_loop" in observations:  # which tells if the episode's end cut a wait short
            left = -(-observations["game_loop"][:, 0] // self._loops) - (views["step"] - 1)
            views["waited"] = np.where(games, left.clip(1, views["waited"]), views["waited"])
        finding.find(
            picked, screens, self._on_screen, minimaps, self._on_minimap,
            self._stamps, self._scratch, views, self._found,
        )  # fmt: skip
        following.follow(picked, *self._reach, views, self._found, followed)
        # A new array, so that the last observations stay as they were.
        table = np.zeros((*self._lists.shape, ObjectList.columns), np.float32)
        lists = table.view(OBJECT)[..., 0]
        lists[~games] = self._lists[~games]
        following.list_objects(picked, views, followed, lists, self._counts, self._ranks)
        if self._on_minimap.visibility_map != ABSENT:
            fog.add_regions(
                picked, minimaps, self._on_minimap, views, followed, self._seen_at,
                lists, self._counts,
            )  # fmt: skip
        self._lists = lists
        self._available[games] = observations["available"][games]
        return {key: table if key == "objects" else observations[key] for key in self.space}

    def _channels_first(self, observations: dict[str, Array], surface: str, dtype: type) -> Array:
        """[N, layers, y, x], which is all that the compiled code ever sees."""
        if surface not in self._layers:
            return np.zeros((0, 0, 0, 0), dtype)
        layers = observations[surface]
        is_last = self._layers[surface].layout == "NHWC"
        return np.ascontiguousarray(layers.transpose(0, 3, 1, 2) if is_last else layers, dtype)
