"""Runs a sweep's jobs on Ray's nodes, and keeps a copy of each run's folder on the driver.

A folder travels whole: to the node when its run starts, and back at each checkpoint. So no file
system is shared, and a run whose node or driver is lost goes on from its last checkpoint.
"""

import collections
import contextlib
import dataclasses
import functools
import logging
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from sc2agents import registry
from sc2agents.cluster import tasks
from sc2agents.errors import RunFailed
from sc2agents.files import write_file
from sc2agents.machine.jobs import SECONDS_TO_SAVE, Job, JobProcess
from sc2gym.errors import UsageError
from sc2gym.version import VERSION

Files = dict[str, bytes]  # by relative path, in the order in which to write them

_CHECKPOINTS, _STATUS, _INIT = "checkpoints/step_*.pt", "run.json", "init.pt"
_POLL_SECONDS, _SECONDS_FOR_A_NODE = 1, 30
_MOST_LOSSES = 3
_log = logging.getLogger(__name__)


def read_folder(folder: Path) -> Files:
    """A copy of a run that may be in progress.

    Its status vouches for its checkpoints, and they for its metrics. Reading them in that order,
    and writing them in the other, keeps that true whenever either is cut short.
    """
    vouching = [folder / _STATUS, *sorted(folder.glob(_CHECKPOINTS), reverse=True)]
    others = [path for path in folder.glob("[!.]*") if path.is_file() and path not in vouching]
    files = {}
    for path in (*vouching, *others):
        with contextlib.suppress(FileNotFoundError):  # not yet written, or an old checkpoint
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return dict(reversed(files.items()))


def write_folder(folder: Path, files: Files) -> None:
    for name, contents in files.items():
        write_file(folder / name, contents)
    if kept := {folder / name for name in files if Path(name).match(_CHECKPOINTS)}:
        for stale in set(folder.glob(_CHECKPOINTS)) - kept:
            with contextlib.suppress(PermissionError):  # open on Windows; it goes next time
                stale.unlink()


def _newest_checkpoint(folder: Path) -> str | None:
    return max((path.name for path in folder.glob(_CHECKPOINTS)), default=None)


class News(NamedTuple):
    files: Files
    has_ended: bool = False
    error: str | None = None


class Host:
    """What runs in a Ray actor. The job gets a process of its own, which can be told to save."""

    def start(self, job: bytes, name: str, files: Files, init: bytes | None, version: str) -> News:
        tasks.check_version(VERSION, version)  # its node may have joined late
        self.folder = Path(tempfile.mkdtemp(prefix="sc2agents-"), name)
        write_folder(self.folder, files)
        self.child = JobProcess(functools.partial(_work, job, init, self.folder.parent))
        self.process = self.child.process
        return News({})

    def poll(self, gathered: str | None) -> News:
        """`gathered` is the newest checkpoint that the driver has."""
        self.process.join(_POLL_SECONDS)
        if self.process.is_alive():
            is_new = _newest_checkpoint(self.folder) != gathered
            return News(read_folder(self.folder) if is_new else {})
        return News(read_folder(self.folder), True, self.child.failure())

    def stop(self) -> News:
        self.child.ask_to_stop()
        self.process.join(SECONDS_TO_SAVE)
        files = read_folder(self.folder)
        self.remove()
        return News(files)

    def remove(self) -> None:
        self.process.kill()
        shutil.rmtree(self.folder.parent, ignore_errors=True)


def _work(job: bytes, init: bytes | None, parent: Path) -> str | None:
    os.chdir(parent)  # so that the run's files and messages name no path of this node
    opened = pickle.loads(job)  # first, since it brings the user's code
    if init:
        pickle.loads(init).save(Path(_INIT))
    return opened.run()  # type: ignore[no-any-return]


_RemoteHost: Any = ray.remote(Host)


@dataclasses.dataclass
class _Hosted:
    job: Job
    cores: int
    host: Any
    has_started: bool = False


class OnRay:
    """Ray places each job on a node that has its cores free, and a GPU if it needs one."""

    def __init__(self, cores: int | None, gpu: bool, init: bytes | None) -> None:
        """`init` is the pickled checkpoint that the jobs start from, if any."""
        self.cores, self.gpus, self.init = cores, int(gpu), init
        self.waiting: list[Job] = []
        self.running: dict[Any, _Hosted] = {}  # by the call that each is answering
        self.losses: collections.Counter[Path] = collections.Counter()
        tasks.check_nodes()
        self.most_cores = max(self._node_sizes(), default=0)
        if not self.most_cores:
            raise UsageError("No Ray node has both CPUs and a GPU. Use --device=cpu.")

    def launch(self, jobs: Sequence[Job]) -> Generator[tuple[Job, str | None], None, None]:
        self.waiting, had_nodes_at = list(jobs), time.monotonic()
        try:
            while self.waiting or self.running:
                # Jobs wait their turn on a busy cluster, but not for nodes that may never return.
                if sizes := self._node_sizes():
                    had_nodes_at = time.monotonic()
                    self._hand_out(max(sizes), self.cores or sum(sizes))
                elif time.monotonic() - had_nodes_at > _SECONDS_FOR_A_NODE:
                    raise RunFailed(
                        "The Ray cluster has lost every node that could run the sweep. Add one, "
                        "and run the same command to go on."
                    )
                elif not self.running:
                    time.sleep(_POLL_SECONDS)
                for call in ray.wait(list(self.running), timeout=_POLL_SECONDS)[0]:
                    job = self.running[call].job
                    try:
                        news = self._take_news(call)
                    except RayError:
                        news = self._count_loss(call)
                    if news.has_ended:
                        yield job, news.error
        finally:
            self._stop()

    def _node_sizes(self) -> list[int]:
        return [node.cpus for node in tasks.nodes() if node.gpus >= self.gpus]

    def _hand_out(self, largest_node: int, cores: int) -> None:
        """A job that would keep more cores busy than any node has gets a node to itself."""
        for call, hosted in list(self.running.items()):
            if not hosted.has_started and hosted.cores > largest_node:  # its node has gone
                self.waiting.insert(0, self._dismiss(call))
        busy = sum(hosted.cores for hosted in self.running.values())
        while self.waiting:
            needed = min(self.waiting[0].cores, largest_node)
            if busy and busy + needed > cores:
                return
            self._start(self.waiting.pop(0), needed)
            busy += needed

    def _start(self, job: Job, cores: int) -> None:
        options = job.options | {"device": "cuda" if self.gpus else "cpu"}
        options |= {"init": _INIT} if self.init else {}
        moved = dataclasses.replace(job, folder=Path(job.folder.name), options=options)
        sent = registry.pickled(moved)
        host = _RemoteHost.options(num_cpus=cores, num_gpus=self.gpus).remote()
        call = host.start.remote(sent, job.folder.name, read_folder(job.folder), self.init, VERSION)
        self.running[call] = _Hosted(job, cores, host)

    def _take_news(self, call: Any) -> News:
        hosted = self.running[call]
        folder = hosted.job.folder
        with tasks.naming(f"that hosts {folder.name}"):
            news: News = ray.get(call)
        hosted.has_started = True
        write_folder(folder, news.files)
        if news.has_ended:
            ray.wait([hosted.host.remove.remote()], timeout=SECONDS_TO_SAVE)
            self._dismiss(call)
        else:
            poll = hosted.host.poll.remote(_newest_checkpoint(folder))
            self.running[poll] = self.running.pop(call)
        return news

    def _count_loss(self, call: Any) -> News:
        job = self._dismiss(call)
        self.losses[job.folder] += 1
        if self.losses[job.folder] > _MOST_LOSSES:
            return News({}, True, f"Its Ray worker was lost {self.losses[job.folder]} times.")
        name, total = job.folder.name, self.losses.total()
        _log.warning("%s lost its Ray worker (%d lost so far), and will resume.", name, total)
        self.waiting.insert(0, job)
        return News({})

    def _dismiss(self, call: Any) -> Job:
        hosted = self.running.pop(call)
        ray.kill(hosted.host)
        return hosted.job

    def _stop(self) -> None:
        everyone = list(self.running.values())
        try:
            stops = [(each.job, each.host.stop.remote()) for each in everyone if each.has_started]
            for job, call in stops:
                with contextlib.suppress(RayError):
                    write_folder(job.folder, ray.get(call, timeout=2 * SECONDS_TO_SAVE).files)
        finally:
            for hosted in everyone:
                ray.kill(hosted.host)
