"""`sweep`: trains algorithms x seeds at one budget, as many at a time as the cores allow."""

import contextlib
import dataclasses
import logging
import pickle
import re
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pydantic

from sc2agents.agents import find_checkpoint
from sc2agents.cluster.connection import connected
from sc2agents.errors import Interrupted, RunFailed
from sc2agents.files import check_format, write_atomically, writing
from sc2agents.machine import devices
from sc2agents.machine.jobs import OnThisMachine
from sc2agents.methods import METHODS
from sc2agents.runs import recipes
from sc2agents.runs.config import Config, MachineOptions
from sc2agents.runs.config_file import read_options
from sc2agents.runs.folder import RunFolder
from sc2agents.training.topology import Topology
from sc2agents.training.trainer import probe, train
from sc2gym.errors import UsageError, check_choice, check_integer

__all__ = ["sweep"]

FILE_NAME = "sweep.json"
FORMAT = 1
MAX_SEEDS = 1000
_log = logging.getLogger(__name__)


class Manifest(pydantic.BaseModel):
    """sweep.json: what every run shares, and the runs that should be there."""

    format: int = FORMAT
    options: dict[str, Any]
    steps: dict[str, int] = {}  # the budget of each environment
    runs: dict[str, str | None] = {}  # each run's folder name, and why it last failed

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / FILE_NAME
        try:
            manifest = cls.model_validate_json(path.read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"{path} is damaged. Restore it, or start another sweep.") from error
        check_format(manifest.format, FORMAT, path)
        return manifest

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILE_NAME, self.model_dump_json(indent=2).encode())


@dataclasses.dataclass(frozen=True)
class Job:
    """One run, in plain values that can be sent to another process."""

    folder: Path
    options: dict[str, Any]  # for `train`
    cores: int  # how many it keeps busy

    def run(self) -> str | None:
        """Start or resume the run in this process. Returns why it failed, if it did."""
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


def sweep(
    env: str | Sequence[str],
    algos: str | Sequence[str],
    seeds: int | Sequence[int] = 5,
    *,
    out: str | Path,
    config: str | Path | None = None,
    cores: int | None = None,
    **options: Any,
) -> dict[Path, str | None]:
    """Train every algorithm on every environment with seeds 0 to `seeds - 1`, or those listed.

    `options` are `train`'s. Without `steps`, every run gets the largest of its environment's
    recipes' budgets. Runs that `out` already holds are kept, and resumed if they are unfinished.
    With `ray`, whole runs go to the cluster's nodes, and their folders are gathered in `out`.
    Returns each run's folder, with why it failed, or None.
    """
    cores = None if cores is None else check_integer("cores", cores, 1, 2**16)
    given = read_options(Path(config).expanduser()) if config is not None else {}
    given = _without(given, ("env", "algo", "seed"))  # a run's own config.yaml has these
    given |= {k: str(v) if isinstance(v, Path) else v for k, v in options.items() if v is not None}
    for name, remedy in (("algo", "--algos"), ("seed", "--seeds")):
        if name in given:
            raise UsageError(f"A sweep sets each run's {name} itself. Use {remedy}.")
    plans = _plans(_names("env", env), _names("algos", algos), given)
    seed_list = _seeds(seeds)
    given.pop("ray", None)  # it is the sweep that uses the cluster, and not each run

    folder = RunFolder(out)
    if not (folder.path / FILE_NAME).exists():
        folder.check_unused()
    with _launcher(plans, cores) as (launch, node_cores), folder.locked():
        manifest = _manifest(folder.path, plans, given)
        jobs = [
            _job(folder.path, plan, given | {"seed": seed, "steps": steps}, node_cores)
            for seed in seed_list
            for plan in plans
            for steps in [manifest.steps[plan.run.env]]
        ]
        manifest.runs |= {job.folder.name: None for job in jobs}
        with writing(folder.path / FILE_NAME):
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

        weights = pickle.dumps(find_checkpoint(init, plans[0].run.env)) if init else None
        cluster = OnRay(cores, machine.device == "cuda", weights)
        if (machine.actors or 0) > cluster.most_cores:
            raise UsageError(
                f"A run's {machine.actors:,} actors need a CPU each on one node, but the largest "
                f"Ray node has {cluster.most_cores:,}. Lower --actors."
            )
        for plan in {plan.run.env: plan for plan in plans}.values():
            probe(plan, plan.source())
        yield cluster.launch, cluster.most_cores


def _names(kind: str, names: str | Sequence[str]) -> list[str]:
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


def _plans(envs: list[str], algos: list[str], given: dict[str, Any]) -> list[Config]:
    """Checks every option before any run starts. An algorithm's own options go to it alone."""
    for algo in algos:
        check_choice("algorithm", algo, METHODS)
    owned = {algo: set(METHODS[algo].options.model_fields) for algo in algos}
    swept = set().union(*owned.values())
    return [
        recipes.resolve(_without(given, swept - owned[algo]) | {"env": env, "algo": algo})
        for env in envs
        for algo in algos
    ]


def _manifest(folder: Path, plans: list[Config], given: dict[str, Any]) -> Manifest:
    """The folder's manifest, with a budget for each environment. Its runs must stay comparable."""
    shared: dict[str, Any] = {}
    for plan in plans:  # as checked, so that 2k and 2000 are the same
        shared |= _without(_only(plan.flat(), given), ("steps", *MachineOptions.model_fields))
    manifest = Manifest.read(folder) if (folder / FILE_NAME).exists() else Manifest(options=shared)
    changes = [
        (name, manifest.options.get(name), shared.get(name))
        for name in manifest.options | shared
        if manifest.options.get(name) != shared.get(name)
    ]
    for env in dict.fromkeys(plan.run.env for plan in plans):
        budget = max(plan.run.steps for plan in plans if plan.run.env == env)
        if manifest.steps.setdefault(env, budget) != budget and "steps" in given:
            changes.append(("steps", manifest.steps[env], budget))
    if changes:
        name, before, now = ("the default" if value is None else value for value in changes[0])
        raise UsageError(
            f"The sweep in {folder} has {before} for {name}, not {now}. Give the same options to "
            "go on with it, or choose another --out."
        )
    return manifest


def _job(sweep_folder: Path, plan: Config, given: dict[str, Any], node_cores: int | None) -> Job:
    env, algo = plan.run.env, plan.run.algo
    options = {"threads": 1} | _only(given, plan.flat()) | {"env": env, "algo": algo}
    plan = plan.changed(threads=options["threads"], ray=None)
    if node_cores:  # left to itself, a run would count on every core of its node
        plan = plan.changed(device="cpu")
        options["actors"] = min(Topology.of(plan).actors, node_cores)
        plan = plan.changed(actors=options["actors"])
    topology = Topology.of(plan)
    busy = {
        "in_step": max(topology.actors, topology.threads),  # they take turns
        "hogwild": topology.actors,
    }.get(topology.runner, topology.actors + topology.threads)
    name = re.sub(r"[^\w.-]+", "-", f"{env}-{algo}-seed{given['seed']}")
    return Job(sweep_folder.resolve() / name, options, busy)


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
    budgets = ", ".join(f"{env} for {steps:,} steps" for env, steps in manifest.steps.items())
    _log.info("Sweeping %s: %d runs, %d finished already, in %s", budgets, len(jobs), done, folder)
    try:
        with _sigterm_as_interrupt(), contextlib.closing(launch(waiting)) as ended:
            for job, error in ended:
                done += 1
                manifest.runs[job.folder.name] = error
                try:
                    manifest.write(folder)
                except OSError as trouble:  # it only notes failures, which is not worth a run
                    _log.warning("Cannot update %s: %s.", folder / FILE_NAME, trouble.strerror)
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
