"""`sweep`: trains algorithms x options x seeds at one budget, as many at a time as fit."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import math
import operator
import re
import signal
import threading
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import torch
from gymnasium.envs.registration import EnvSpec

from sc2agents import registry
from sc2agents.agents import find_checkpoint
from sc2agents.cluster.connection import connected
from sc2agents.envs.environments import bare_id
from sc2agents.errors import Interrupted, RunFailed
from sc2agents.machine import devices
from sc2agents.machine.jobs import OnThisMachine
from sc2agents.methods import METHODS, algorithm_name
from sc2agents.options import DEFAULT, assigned
from sc2agents.runs import recipes
from sc2agents.runs.config import Config
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.groups import MachineOptions
from sc2agents.runs.manifest import FILE_NAME, Manifest
from sc2agents.training.fitting import gpu_bytes
from sc2agents.training.teaching import with_lessons
from sc2agents.training.topology import Topology, takes_actors, takes_learners
from sc2agents.training.trainer import Trainer, given_options, probe, train
from sc2gym.errors import UsageError, check_choice, check_integer

__all__ = ["sweep"]

Grid = Mapping[str, Sequence[Any]]
MAX_SEEDS = MAX_POINTS = 1000
_OWN_FLAGS = {"env": "--env", "algo": "--algos", "seed": "--seeds"}
_FREE = ("steps", "modules", *MachineOptions.model_fields)  # may differ when a sweep goes on
_PLANNED_ANEW = ("env", "seed", "init", "recipe", "data", *_FREE)
_ONE_CORE = {"threads": 1, "learners": 1}  # runs side by side waste less than one spread out
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Job:
    """One run, in plain values that can be sent to another process."""

    folder: Path
    options: dict[str, Any]  # for `train`
    cores: int  # how many it keeps busy
    gpu_bytes: int = 0  # roughly, if it takes a GPU of this machine
    config: Config | None = None  # pickling it takes along the user's code that it names
    env: EnvSpec | None = None  # which only the user's script may have registered

    def run(self) -> str | None:
        """Start or resume the run in this process. Returns why it failed, if it did."""
        if self.env:
            gym.registry.setdefault(self.env.id, self.env)
        try:
            if RunFolder(self.folder).config_path.exists():
                machine = _only(self.options, MachineOptions.model_fields)
                train(resume=self.folder, progress=False, **machine)
            else:
                train(out=self.folder, progress=False, **self.options)
        except (UsageError, RunFailed, Interrupted) as error:
            return str(error)
        except Exception as error:
            _log.exception("%s failed:", self.folder)
            return f"{type(error).__name__}: {error}"
        return None


# Runs jobs somewhere, and yields each with its failure as it ends. Closing it stops the rest.
Launcher = Callable[[Sequence[Job]], Generator[tuple[Job, str | None], None, None]]


class _Plan(NamedTuple):
    """A run but for its seed and budget."""

    name: str
    options: dict[str, Any]  # as given, with its point of the grid
    config: Config
    gpu_bytes: int = 0

    def without(self, names: Sequence[str]) -> "_Plan":
        config = self.config.changed(**dict.fromkeys(names))
        return self._replace(options=_without(self.options, names), config=config)


def sweep(
    env: str | Sequence[str],
    algos: str | type | Sequence[str | type],
    seeds: int | Sequence[int] = 5,
    *,
    out: str | Path,
    grid: Mapping[str, Sequence[Any]] | None = None,
    config: str | Path | None = None,
    cores: int | None = None,
    **options: Any,
) -> dict[Path, str | None]:
    """Train every algorithm on every environment with seeds 0 to `seeds - 1`, or those listed.

    `options` are `train`'s, and `grid` lists values for more of them, to try in every combination.
    All get the same problem and budget: the largest, if a grid tries several recipes. Runs that
    `out` already holds are kept, and resumed if they are unfinished. With `ray`, whole runs go to
    the cluster's nodes, and their folders are gathered in `out`.
    Returns each run's folder, with why it failed, or None.
    """
    cores = None if cores is None else check_integer("cores", cores, 1, 2**16)
    grid, seed_list = _checked_grid(grid, options), _seeds(seeds)
    given = _without(given_options(config, options, None, None), (*_OWN_FLAGS, *grid))
    algos = (
        [*map(algorithm_name, algos)] if isinstance(algos, list | tuple) else algorithm_name(algos)
    )
    plans = _plans(_names("env", env), _names("algos", algos), given, grid)

    folder = RunFolder(out)
    if not (folder.path / FILE_NAME).exists():
        folder.check_unused()
    with _launcher([plan.config for plan in plans], cores) as (launch, node_cores), folder.locked():
        manifest = _manifest(folder.path, plans, given, grid)
        plans = [_like_earlier_seeds(plan, folder.path) for plan in plans]
        jobs = [
            _job(folder.path, plan, seed, manifest.steps[plan.config.run.env], node_cores)
            for seed in seed_list
            for plan in plans
        ]
        manifest.runs |= {job.folder.name: None for job in jobs}
        manifest.write(folder.path)
        _run(launch, jobs, manifest, folder.path)
    return {job.folder: manifest.runs[job.folder.name] for job in jobs}


@contextlib.contextmanager
def _launcher(plans: list[Config], cores: int | None) -> Iterator[tuple[Launcher, int | None]]:
    """Where the runs go, and on a cluster the cores of its largest node."""
    machine, init = plans[0].machine, plans[0].run.init
    if machine.ray is None:
        yield OnThisMachine(cores or devices.usable_cores()).launch, None
        return
    if machine.device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"Ray chooses each run's GPU. Use cpu or cuda, not {machine.device!r}.")
    with connected(machine.ray):
        from sc2agents.cluster.jobs import OnRay

        weights = registry.pickled(find_checkpoint(init, plans[0].run.env)) if init else None
        cluster = OnRay(cores, machine.device == "cuda", weights)
        if (machine.actors or 0) > cluster.most_cores:
            raise UsageError(
                f"A run's {machine.actors:,} actors need a CPU each on one node, but the largest "
                f"Ray node has {cluster.most_cores:,}. Lower --actors."
            )
        for plan in {plan.run.env: plan for plan in plans}.values():
            probe(plan, plan.source())
        yield cluster.launch, cluster.most_cores


def _names(kind: str, names: Any) -> list[str]:
    names = names.replace(",", " ").split() if isinstance(names, str) else names
    if not isinstance(names, list | tuple) or not names or not all(type(n) is str for n in names):
        raise UsageError(f"{kind} must be one name or more, as in a,b, not {names!r}.")
    return list(dict.fromkeys(names))


def _seeds(seeds: int | Sequence[int]) -> list[int]:
    if not isinstance(seeds, list | tuple | range):
        return list(range(check_integer("seeds", seeds, 1, MAX_SEEDS)))
    check_integer("The number of seeds", len(seeds), 1, MAX_SEEDS)
    return list(dict.fromkeys(check_integer("A seed", seed, 0, 2**63 - 1) for seed in seeds))


def _only(options: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _without(options: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def _checked_grid(grid: Any, options: dict[str, Any]) -> Grid:
    grid = {} if grid is None else grid
    if not isinstance(grid, Mapping) or not all(
        isinstance(name, str) and isinstance(values, list | tuple | range) and values
        for name, values in grid.items()
    ):
        raise UsageError(f'grid lists values, as in {{"gamma": [0.9, 0.99]}}, not {grid!r}.')
    fixed = [name for name, value in options.items() if value is not None]
    for name in (*fixed, *grid):
        if name in _OWN_FLAGS:
            raise UsageError(f"A sweep sets each run's {name} itself. Use {_OWN_FLAGS[name]}.")
    for name in grid:
        if name in fixed:
            raise UsageError(f"{name} is given both one value and a grid. Leave one out.")
    if "ray" in grid or (options.get("ray") and {"init", "device"} & set(grid)):
        raise UsageError("A grid cannot vary ray, nor with it init or device. Make several sweeps.")
    check_integer("The size of the grid", math.prod(map(len, grid.values())), 1, MAX_POINTS)
    return dict(sorted(grid.items()))


def _plans(envs: list[str], algos: list[str], given: dict[str, Any], grid: Grid) -> list[_Plan]:
    """Checks every option before any run starts. An algorithm's own options go to it alone."""
    for algo in algos:
        check_choice("algorithm", algo, METHODS)
    owned = {algo: set(METHODS[algo].options.model_fields) for algo in algos}
    swept, plans = set().union(*owned.values()), {}
    for env, algo, *values in itertools.product(envs, algos, *grid.values()):
        point = _without(dict(zip(grid, values, strict=True)), swept - owned[algo])
        options = _without(given, swept - owned[algo]) | {"env": env, "algo": algo}
        for key, value in point.items():
            options = assigned(options, key, value)
        options = given_options(None, options, None, None)
        config = recipes.resolve(options)
        config.source()
        name = _folder_name(config, point)
        plans[name] = _Plan(name, options, config)
    return [_with_device(plan) for plan in _with_own_processes(list(plans.values()))]


def _with_own_processes(plans: list[_Plan]) -> list[_Plan]:
    """Actors and learners go to the runs that can have them. If none can, they are refused."""
    for names, takes in (
        (("actors", "games_per_actor"), takes_actors),
        (("learners",), takes_learners),
    ):
        if any(takes(plan.config) for plan in plans):
            plans = [plan if takes(plan.config) else plan.without(names) for plan in plans]
    return plans


def _with_device(plan: _Plan) -> _Plan:
    """`auto` is settled here, since a run would time a machine that the others keep busy."""
    config = plan.config.changed(**_without(_ONE_CORE, plan.options))
    device = config.machine.device
    if config.machine.ray or device == "cpu" or (device == "auto" and not devices.has_gpu()):
        return plan  # Ray gives each run a whole GPU
    with torch.random.fork_rng(devices=[]):
        built = Trainer(with_lessons(config, None), RunFolder("unused"), None)
    needs = gpu_bytes(built.run.config, built.run.learner.network, built.topology)
    options = plan.options | {"device": str(built.topology.device)}
    return plan._replace(options=options, gpu_bytes=needs)


def _folder_name(config: Config, point: Iterable[str]) -> str:
    """With values as checked, so that 1e-3 and 0.001 are one run. Where a value cannot be part of
    a name as it is, or not where case is ignored, a digest keeps it apart from others."""
    flat, marks = config.flat(), []
    for key in point:
        value: Any = functools.reduce(operator.getitem, key.split("."), flat)
        items = value if isinstance(value, list) else [] if value is None else [value]
        text = "+".join(map(str, items)) or "none"
        if not re.fullmatch(r"[a-z\d_.+-]{1,24}|True|False", text):
            text = f"{text[-24:]}-{zlib.crc32(ascii(text).encode()):08x}"
        marks.append(re.sub(r"[^\w.+=-]+", "-", f"{key}={text}"))
    return "-".join([re.sub(r"[^\w.-]+", "-", f"{config.run.env}-{config.run.algo}"), *marks])


def _manifest(folder: Path, plans: list[_Plan], given: dict[str, Any], grid: Grid) -> Manifest:
    """The folder's manifest, with a budget for each environment. Its runs must stay comparable."""
    shared: dict[str, Any] = {"grid": " ".join(grid)} if grid else {}
    for plan in plans:  # as checked, so that 2k and 2000 are the same
        shared |= _without(_only(plan.config.flat(), given), _FREE)
    for name, _, entry in (key.partition(".") for key in grid):
        if name in shared:
            shared[name] = _without(shared[name], [entry.partition(".")[0]])
    manifest = Manifest.read(folder) if (folder / FILE_NAME).exists() else Manifest(options=shared)
    changes = [
        (name, manifest.options.get(name), shared.get(name))
        for name in manifest.options | shared
        if manifest.options.get(name) != shared.get(name)
    ]
    runs = [plan.config.run for plan in plans]
    for env in dict.fromkeys(run.env for run in runs):
        budget = max(run.steps for run in runs if run.env == env)
        if manifest.steps.setdefault(env, budget) != budget and "steps" in given:
            changes.append(("steps", manifest.steps[env], budget))
    if changes:
        name, before, now = ("the default" if value is None else value for value in changes[0])
        raise UsageError(
            f"The sweep in {folder} has {before} for {name}, not {now}. Give the same options to "
            "go on with it, or choose another --out."
        )
    return manifest


def _like_earlier_seeds(plan: _Plan, folder: Path) -> _Plan:
    """A new seed learns as those in the folder did, though an upgrade has changed the recipe."""
    for run in sorted(folder.glob(f"{plan.name}-seed*")):
        with contextlib.suppress(UsageError):
            stored = _without(RunFolder(run).read_config().flat(), _PLANNED_ANEW)
            if stored["algo"] == plan.config.run.algo:
                options = {k: DEFAULT if value is None else value for k, value in stored.items()}
                return plan._replace(options=options | plan.options)
    return plan


def _job(folder: Path, plan: _Plan, seed: int, budget: int, node_cores: int | None) -> Job:
    # It is the sweep that uses the cluster, and not each run.
    options = _ONE_CORE | _without(plan.options, ["ray"]) | {"seed": seed}
    options["steps"] = plan.config.run.steps if "steps" in options else budget
    config = plan.config.changed(threads=options["threads"], learners=options["learners"], ray=None)
    if node_cores:  # left to itself, a run would count on every core of its node
        config = config.changed(device="cpu")
        options["actors"] = min(Topology.of(config).actors, node_cores)
        config = config.changed(actors=options["actors"])
    topology = Topology.of(config)
    busy = {
        "in_step": max(topology.actors, topology.learners * topology.threads),  # in turns
        "hogwild": topology.actors,
    }.get(topology.runner, topology.actors + topology.threads)
    env = gym.registry.get(bare_id(config.run.env))
    return Job(
        folder.resolve() / f"{plan.name}-seed{seed}", options, busy, plan.gpu_bytes, config, env
    )


def _is_finished(job: Job) -> bool:
    try:
        status = RunFolder(job.folder).read_status()
    except UsageError:
        return False
    is_scored = bool(status.get("evaluation")) or job.options.get("eval_episodes") == 0
    return status.get("status") == "finished" and is_scored


def _run(launch: Launcher, jobs: list[Job], manifest: Manifest, folder: Path) -> None:
    waiting = [job for job in jobs if not _is_finished(job)]
    done = len(jobs) - len(waiting)
    pairs = dict.fromkeys((job.options["env"], job.options["steps"]) for job in jobs)
    budgets = ", ".join(f"{env} for {steps:,} steps" for env, steps in pairs)
    _log.info("Sweeping %s: %d runs, %d finished already, in %s", budgets, len(jobs), done, folder)
    try:
        with _sigterm_as_interrupt(), contextlib.closing(launch(waiting)) as ended:
            for job, error in ended:
                done += 1
                manifest.runs[job.folder.name] = error
                try:
                    manifest.write(folder)
                except UsageError as trouble:  # it only notes failures, which is not worth a run
                    _log.warning("%s", trouble)
                outcome = f"failed: {error}" if error else "finished"
                _log.info("[%d/%d] %s %s", done, len(jobs), job.folder.name, outcome)
    except KeyboardInterrupt as stop:
        raise Interrupted(
            f"Stopped and saved after {done} of {len(jobs)} runs. Run the same command to go on.",
            getattr(stop, "signal_number", signal.SIGINT),
        ) from None


@contextlib.contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # some launchers send it twice
        raise Interrupted("", number)

    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, stop) or signal.SIG_DFL
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield
