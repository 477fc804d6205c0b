"""Boils an episode's inputs and policy down to what the page shows, a step at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sc2agents.datasets.episodes import Episode, Part
from sc2gym import spec
from sc2gym.batch import Array

HEAT_LEVELS = 15
# Even as pure noise, this many cells of 4 bits make no more than about 11 MB of page.
_MOST_HEAT_CELLS = 15_000_000
_TOP_CHOICES = 6
_LONGEST_VECTOR = 64
_PRECISION = 64  # rounding to a power of two leaves zero bits, which pack well
_UNSHOWN = ("screen_x", "screen_y")  # the page draws them

Note = dict[str, Any]  # what the page reads of a step as JSON
Tracks = dict[str, Array]  # and as arrays, each of one size and type at every step


def plain(values: Array) -> Any:
    """For JSON, which has no NaN: six significant digits, or None."""
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values.tolist()]


def rounded(units: Array) -> Array:
    """Towards 0, so that nothing looks finished or unhurt before it is."""
    return np.trunc(units * _PRECISION).astype("<f4") / _PRECISION + 0  # type: ignore[no-any-return]


class Inputs:
    """Feature layers, short vectors, and the objects or the unit list that the agent acted on.

    Their ranges are known once every step has been read.
    """

    def __init__(self, episode: Episode) -> None:
        self._episode, parts = episode, episode.meta.observations
        hidden = episode.meta.config.get("hidden_inputs")
        self._hidden = hidden if isinstance(hidden, list) else []
        self._parts = {
            name: part
            for name, part in parts.items()
            if not part.columns
            and (part.layers or 0 < math.prod(episode.shape(name)[1:]) <= _LONGEST_VECTOR)
        }
        lists = [name for name, part in parts.items() if part.columns and self._is_seen(part)]
        self._list = lists[0] if lists and "scene/units" in episode else None
        columns = parts[self._list].columns if self._list else ()
        self._columns = {name: at for at, name in enumerate(columns) if name not in _UNSHOWN}
        self._lowest: Tracks = {}
        self._highest: Tracks = {}

    def steps(self) -> Iterator[Tracks]:
        rows = {name: self._episode.rows(name) for name in self._parts}
        lists = self._episode.rows(self._list) if self._list else None
        for _ in range(self._episode.steps + 1):
            tracks = {name: self._track(name, next(rows[name])) for name in rows}
            if lists:  # column by column, since like values pack well
                tracks["list"] = rounded(next(lists).T[list(self._columns.values())])
            yield tracks

    def _is_seen(self, part: Part) -> bool:
        return _label(part) not in self._hidden

    def _track(self, name: str, row: Array) -> Array:
        part = self._parts[name]
        if part.layers:
            row = row.transpose(2, 0, 1) if part.layout == "NHWC" else row
            row = row.astype(np.uint8 if row.dtype == np.uint8 else np.int16, copy=False)
            extremes = row.reshape(len(part.layers), -1).max(1)
        else:
            row = extremes = row.astype(np.float32).ravel()
        self._lowest[name] = np.fmin(self._lowest.get(name, extremes), extremes)
        self._highest[name] = np.fmax(self._highest.get(name, extremes), extremes)
        return row

    def facts(self) -> Note:
        meta = self._episode.meta
        layers = [
            {
                "track": name,
                "channel": channel,
                "side": self._episode.shape(name)[2],  # a spatial axis in either layout
                "surface": part.path[-1] if part.path else "screen",
                "name": layer.name,
                "categorical": layer.categorical,
                "highest": int(self._highest[name][channel]),
                "isHidden": not self._is_seen(part),
            }
            for name, part in self._parts.items()
            for channel, layer in enumerate(part.layers)
        ]
        layers.sort(key=lambda layer: layer["surface"] != "screen")
        vectors = [
            {
                "track": name,
                "names": self._entry_names(name),
                "lowest": plain(self._lowest[name]),
                "highest": plain(self._highest[name]),
            }
            for name, part in self._parts.items()
            if not part.layers and self._is_seen(part)
        ]
        undrawn = [
            f"{_label(part)} ({' x '.join(map(str, self._episode.shape(name)[1:]))})"
            for name, part in meta.observations.items()
            if name not in (*self._parts, self._list) and self._is_seen(part)
        ]
        facts: Note = {"layers": layers, "vectors": vectors, "undrawn": undrawn}
        if self._list:
            is_read = "id" in self._columns  # off the layers
            facts["list"] = {"areObjects": is_read, "columns": list(self._columns)}
        return facts

    def _entry_names(self, name: str) -> list[str]:
        label, count = _label(self._parts[name]), len(self._lowest[name])
        if self._episode.meta.settings and (label, count) == ("player", len(spec.Player)):
            return [entry.name.lower() for entry in spec.Player]
        return [label] if count == 1 else [f"{label}[{entry}]" for entry in range(count)]


def _label(part: Part) -> str:
    return "/".join(map(str, part.path)) or "observation"


class Policy:
    """The top choices of the first head, the waits, and heat maps of the heads that point."""

    def __init__(self, episode: Episode) -> None:
        self._episode, self._functions = episode, episode.meta.functions
        self.has_action_values = bool(episode.names("advantages/"))
        self._folder = "advantages/" if self.has_action_values else "probs/"
        heads = [name.removeprefix(self._folder) for name in episode.names(self._folder)]
        self._surfaces = [head for head in heads if head in ("screen", "minimap")]
        self._first = heads[0] if heads and heads[0] not in self._surfaces else None
        self._has_waits = "wait" in heads[1:]
        cells = sum(math.prod(episode.shape(self._folder + head)) for head in self._surfaces)
        self._pooling = max(math.ceil(math.sqrt(cells / _MOST_HEAT_CELLS)), 1)

    @property
    def title(self) -> str:
        if self._first is None:
            return ""
        choices = "functions" if self._functions else "choices"
        return f"Top {choices} by {'action value' if self.has_action_values else 'probability'}"

    def steps(self) -> Iterator[tuple[Note, Tracks]]:
        """T + 1 of them, of which the last is empty."""
        episode = self._episode
        heads = {head: episode.rows(self._folder + head) for head in self._surfaces}
        given: dict[str, Iterator[Any]] = {
            head: episode.rows(name)
            if (name := f"given/{head}") in episode
            else itertools.repeat(0)
            for head in self._surfaces
        }
        first = episode.rows(self._folder + self._first) if self._first else None
        waits = episode.rows(f"{self._folder}wait") if self._has_waits else None
        tracks: Tracks = {}
        for _ in range(episode.steps):
            note: Note = {"top": self._top(next(first)) if first else [], "heat": {}}
            note["waits"] = self._waits(next(waits)) if waits else []
            tracks = {}
            for head, rows in heads.items():
                levels, span = self._heat(next(rows))
                function = int(next(given[head]))
                tracks[f"heat/{head}"] = levels * np.uint8(function >= 0)
                if function >= 0:
                    name = self._functions[function] if self._functions else "Move_screen"
                    note["heat"][head] = {"function": name, "span": span}
            yield note, tracks
        yield (
            {"top": [], "waits": [], "heat": {}},
            {name: levels * 0 for name, levels in tracks.items()},
        )

    def _top(self, amounts: Array) -> list[tuple[str, float]]:
        best = np.argsort(-amounts, kind="stable")[:_TOP_CHOICES].tolist()
        return [
            (self._functions[choice] if self._functions else f"action {choice}", amount)
            for choice, amount in zip(best, plain(amounts[best]), strict=True)
            if amount or (amount == 0 and self.has_action_values)  # the rest are unavailable
        ]

    def _waits(self, amounts: Array) -> list[tuple[int, float]]:
        """Each in game loops."""
        step_mul = (self._episode.meta.settings or {})["step_mul"]
        return [(steps * step_mul, p) for steps, p in zip(spec.WAITS, plain(amounts), strict=True)]

    def _heat(self, row: Array) -> tuple[Array, float]:
        """[side, side] levels, and the span of their scale: up from 0 probability, or from the
        median action value."""
        side = math.isqrt(len(row))
        cells = np.nan_to_num(row.astype(np.float32), posinf=0, neginf=0).reshape(side, side)
        cells = np.maximum(cells - np.median(cells) if self.has_action_values else cells, 0)
        span = float(cells.max())
        pooled = math.ceil(side / self._pooling)
        if pooled < side:  # by the maximum, so that a sharp peak survives
            starts = np.arange(pooled) * side // pooled
            cells = np.maximum.reduceat(np.maximum.reduceat(cells, starts, 0), starts, 1)
        return np.rint(cells / (span or 1) * HEAT_LEVELS).astype(np.uint8), span


class Mind:
    """What the agent saw and thought."""

    def __init__(self, episode: Episode) -> None:
        self._episode, self._inputs, self._policy = episode, Inputs(episode), Policy(episode)

    def steps(self) -> Iterator[tuple[Note, Tracks]]:
        for inputs, (note, heat) in zip(self._inputs.steps(), self._policy.steps(), strict=True):
            yield note, inputs | heat

    def facts(self) -> Note:
        episode, series = self._episode, {"values": "values", "logProbs": "log_probs"}
        return {
            "choices": self._policy.title,
            "hasActionValues": self._policy.has_action_values,
            "heatLevels": HEAT_LEVELS,
            **{key: plain(episode[name]) for key, name in series.items() if name in episode},
            **self._inputs.facts(),
        }
