"""Finds run folders and reads their results. One that cannot be used is noted, never fatal."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic

from sc2agents.compare.conditions import settings_of, text_of
from sc2agents.compare.statistics import smoothed
from sc2agents.envs.environments import bare_id, maps_in
from sc2agents.envs.identity import Traits
from sc2agents.files import quoted
from sc2agents.runs import manifest
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2gym import spec
from sc2gym.batch import Array, Settings
from sc2gym.errors import UsageError

_DEEPEST = 3  # how far below a given folder runs are looked for
_STOPPED = {"running": "unfinished", "interrupted": "unfinished", "failed": "failed"}


class Curve(NamedTuple):
    """Smoothed training scores. Each array is [points]."""

    steps: Array
    game_loops: Array
    seconds: Array
    scores: Array
    episodes: int  # that the run finished


@dataclasses.dataclass(frozen=True, eq=False)
class RunResult:
    name: str
    env: str
    seed: int
    score: float  # the mean of its final evaluation
    options: dict[str, Any]  # its config, with how it really was trained and scored
    budget: int = 0  # its steps, or those that it took if it was stopped early
    game_loops: int = 0  # that it trained for
    cut: int = 0  # episodes of its evaluation that were stopped at the limit
    curve: Curve | None = None
    traits: Traits = dataclasses.field(default_factory=dict)  # of its environment, if known
    grid: tuple[str, ...] = ()  # the options that its sweep varied
    warnings: Sequence[str] = ()

    @property
    def algo(self) -> str:
        is_twofold = self.options["algo"] == "dqn" and self.options.get("data")
        return "offline-dqn" if is_twofold else str(self.options["algo"])

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.options)

    @functools.cached_property
    def texts(self) -> dict[str, str]:
        return {name: text_of(value) for name, value in self.settings.items()}


class LeftOut(NamedTuple):
    name: str
    status: str  # failed, unfinished, not started, not evaluated, repeated or broken
    reason: str


class _Finite(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False)


class _Evaluation(_Finite):
    mean: float = pydantic.Field(gt=-1e100, lt=1e100)
    backend: str
    game_version: str | None = None
    cut: int = 0
    env: str | None = None
    episodes: int | None = None
    max_steps: int | None = None
    teacher: str | None = None


class _Config(_Finite):
    env: str
    algo: str
    steps: int
    seed: int
    env_options: dict[str, Any] = {}


class _Row(_Finite):
    steps: int = pydantic.Field(ge=0, lt=2**63)
    game_loops: int = pydantic.Field(0, ge=0, lt=2**63)
    seconds: float = pydantic.Field(ge=0, lt=1e100)
    episodes: int = pydantic.Field(ge=0, lt=2**63)
    score: float | None = pydantic.Field(None, gt=-1e100, lt=1e100)


_ROWS = pydantic.TypeAdapter(list[_Row])


def map_of(env: str) -> spec.Minigame | None:
    return spec.MINIGAMES.get(re.sub(r"^SC2(\w+)-v\d$", r"\1", env))


def read_runs(paths: Sequence[str | Path]) -> tuple[list[RunResult], list[LeftOut]]:
    """Each path is a run, a sweep, or a folder that holds some."""
    found: dict[Path, str | None] = {}
    left_out: list[LeftOut] = []
    for path in (Path(path).expanduser() for path in paths):
        runs = dict(_find(path, left_out, _DEEPEST))
        if not runs:
            reason = "It holds no run." if os.path.isdir(path) else "There is no such folder."
            left_out.append(LeftOut(str(path), "broken", reason))
        found |= {Path(os.path.realpath(run)): error for run, error in runs.items()}
    root = Path(os.path.commonpath([path.parent for path in found] or [Path()]))
    grids = {folder: _grid(folder) for folder in {path.parent for path in found}}
    results = []
    for path, error in found.items():
        result = _read(path, str(path.relative_to(root)), error)
        if isinstance(result, LeftOut):
            left_out.append(result)
        else:
            results += [dataclasses.replace(each, grid=grids[path.parent]) for each in result]
    return results, left_out


def _grid(folder: Path) -> tuple[str, ...]:
    with contextlib.suppress(UsageError):
        return manifest.Manifest.read(folder).grid
    return ()


def _find(path: Path, left_out: list[LeftOut], depth: int) -> Iterator[tuple[Path, str | None]]:
    """Run folders, each with the failure that its sweep noted."""
    folder = RunFolder(path)
    try:
        if any(
            p.exists() for p in (folder.config_path, folder.status_path, folder.checkpoints_path)
        ):
            yield path, None
            return
        children = sorted(path.iterdir()) if depth and path.is_dir() else []
        for child in (child for child in children if not child.name.startswith(".")):
            yield from _find(child, left_out, depth - 1)
        if (path / manifest.FILE_NAME).exists():
            for name, error in manifest.Manifest.read(path).runs.items():
                yield path / name, error or ""
    except (OSError, UsageError) as error:
        left_out.append(LeftOut(str(path), "broken", str(error)))


def _read(path: Path, name: str, sweep_error: str | None) -> list[RunResult] | LeftOut:
    """One for each map. `sweep_error` is None outside a sweep, and empty if that saw no failure."""
    folder = RunFolder(path)
    if sweep_error is not None and not os.path.exists(folder.config_path):
        if sweep_error:
            return LeftOut(name, "failed", sweep_error)
        if not os.path.exists(folder.status_path):
            return LeftOut(name, "not started", "Run the sweep again to go on.")
    try:
        status, options = folder.read_status(), read_options(folder.config_path)
        config, state = _Config.model_validate(options), str(status.get("status"))
        if state != "finished":
            stopped = f"It was stopped at {status.get('steps')} of {config.steps} steps."
            stopped = "It is still running, or was killed." if state == "running" else stopped
            error = sweep_error or (state == "failed" and status.get("error"))
            return LeftOut(name, "failed" if error else _STOPPED[state], str(error or stopped))
        if not status.get("evaluation"):
            return LeftOut(
                name, "not evaluated", f"It has no final score. {_remedy(path, options)}"
            )
        scored = status["evaluation"] if maps_in(config.env) else [status["evaluation"]]
        with contextlib.suppress(UsageError):  # a user's algorithm need not be imported
            options = Config.of(options).flat()  # with the options that came after the run
        options = json.loads(json.dumps(options, default=str)) | {"version": status.get("version")}
        taken = int(status.get("steps", config.steps))
        return [
            _result(folder, name, config, options, taken, _Evaluation.model_validate(evaluation))
            for evaluation in scored
        ]
    except UsageError as error:
        return LeftOut(name, "broken", str(error))
    except (ValueError, KeyError, TypeError):
        return LeftOut(name, "broken", "Its config.yaml or run.json is not as `train` writes it.")


def _result(
    folder: RunFolder,
    name: str,
    config: _Config,
    options: dict[str, Any],
    taken: int,
    evaluation: _Evaluation,
) -> RunResult:
    """Of one evaluation, after `taken` steps."""
    maps, options = maps_in(config.env), dict(options)
    if maps:
        options |= {"trained_on": config.env, "teacher": evaluation.teacher}
    if (maps or options.get("data")) and evaluation.env:  # a log need not say where it is from
        config = config.model_copy(update={"env": evaluation.env})
    env, traits, warnings = _played(folder, config)
    curve, rows = None, []
    try:
        logged = read_metrics(folder.path)
        rows = _ROWS.validate_python(_of_one_map(logged, env) if maps else logged)
        curve = None if options.get("data") else _curve(rows)
    except (ValueError, TypeError) as error:
        reason = error if isinstance(error, UsageError) else "Its metrics.jsonl is damaged."
        warnings.append(f"{name} has no learning curve. {reason}")
    # A run ends with the row that passes its budget. One that went on had the budget lowered later.
    steps = taken if len(rows) > 1 and rows[-2].steps >= config.steps else config.steps
    options |= {"steps": steps, "stopped_early": taken < steps, "algo": config.algo}
    rules = options.get("rules_version") if evaluation.backend == "sim" else None
    game = evaluation.game_version or (f"rules {rules}" if rules else None)
    options |= {"backend": evaluation.backend, "game_version": game}
    options |= {"eval_episodes": evaluation.episodes, "eval_max_steps": evaluation.max_steps}
    figures = min(taken, steps), rows[-1].game_loops if rows else 0, evaluation.cut
    score = evaluation.mean
    return RunResult(name, env, config.seed, score, options, *figures, curve, traits, (), warnings)


def _of_one_map(rows: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    """With that map's scores and episodes. Steps are still those of all the maps."""
    episodes = itertools.accumulate(row.get(f"scored/{name}", 0) for row in rows)
    pairs = zip(rows, episodes, strict=True)
    return [row | {"score": row.get(f"score/{name}"), "episodes": count} for row, count in pairs]


def _remedy(path: Path, options: dict[str, Any]) -> str:
    if not options.get("data"):
        return f"Run: sc2agents train --resume={quoted(path)} --set eval_episodes=100"
    return f"Run: sc2agents eval {quoted(path)}" + " --env=ID" * options["env"].startswith("<")


def _played(folder: RunFolder, config: _Config) -> tuple[str, Traits, list[str]]:
    """The environment's name and traits, and any doubt about them."""
    env, traits = config.env, folder.read_traits()
    if env == "SC2Game-v0":
        env = Settings.map_name
    if env in spec.MINIGAMES:
        return str(config.env_options.get("map_name", env)), {}, []
    if not env.startswith("<"):
        return bare_id(env), traits, []
    if traits:
        return f"{traits.get('name')} from a function", traits, []
    doubt = (
        f"{env}: its runs do not record what the function made, so only their inputs and actions "
        "tell them apart. Check that those taken as seeds played the same."
    )
    traits = {"run": folder.path.name}
    with contextlib.suppress(UsageError):
        if checkpoint := folder.latest():
            traits = {"spaces": f"#{zlib.crc32(repr(checkpoint.interface).encode()):08x}"}
    return env, traits, [doubt]


def _curve(rows: list[_Row]) -> Curve:
    table = np.array([(r.steps, r.game_loops, r.seconds, r.episodes, r.score) for r in rows], float)
    *clocks, played, scores = table.reshape(-1, 5).T
    episodes = np.diff(played, prepend=0)
    scored = (episodes > 0) & np.isfinite(scores)
    if not scored.any():
        raise UsageError("No episode ended while it trained.")
    scores = smoothed(scores[scored], episodes[scored])
    known = np.isfinite(scores)
    steps, game_loops, seconds = (clock[scored][known] for clock in clocks)
    return Curve(steps, game_loops, seconds, scores[known], int(played[-1]))
