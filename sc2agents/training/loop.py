"""The training loop: advances a runner, keeps the log, saves, and stops in good order."""

import collections
import contextlib
import dataclasses
import errno
import logging
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from sc2agents.errors import Interrupted, RunFailed, is_out_of_memory
from sc2agents.evaluation import Result
from sc2agents.health import Diagnosis
from sc2agents.learner import Learner
from sc2agents.runners.runner import Runner
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import Counters, MetricsLog, Row

_log = logging.getLogger(__name__)
_ROWS = 200  # of metrics in a run, besides one at each checkpoint
_RECENT_EPISODES = 50
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)


@dataclasses.dataclass
class Run:
    """A run in progress. Its folder is locked."""

    config: Config
    folder: RunFolder
    learner: Learner[Any]
    backend: str
    counters: Counters = dataclasses.field(default_factory=Counters)
    metrics_bytes: int = 0
    step_mul: int = 0
    game_version: str | None = None
    evaluation: Any = None  # the final one, of these very weights; a list, for several maps
    moments: list[float] = dataclasses.field(default_factory=list)  # see envs/normalisers.py

    def checkpoint(self) -> Checkpoint:
        network = self.learner.network
        return Checkpoint(
            self.config,
            network.interface,
            network.state_dict(),
            self.learner.state_dict(),
            self.counters,
            self.backend,
            self.metrics_bytes,
            moments=self.moments,
        )

    def set_status(self, status: str, **facts: Any) -> None:
        facts.setdefault("evaluation", self.evaluation)
        if self.game_version:
            facts["game_version"] = self.game_version
        self.folder.write_status(status, backend=self.backend, steps=self.counters.steps, **facts)

    @property
    def eval_episodes(self) -> int:
        return self.config.run.eval_episodes or (10 if self.config.run.backend == "sc2" else 100)

    def score(self, evaluation: Callable[[], list[Result]], **facts: Any) -> None:
        """Note the final score, or why there is none. Resuming tries again."""
        try:
            results = [result.to_dict() for result in evaluation()]
        except Exception as error:
            self.set_status("failed", error=f"It trained, but was not scored: {error}", **facts)
            raise
        self.evaluation = results if len(results) > 1 else results[0]
        self.set_status("finished", **facts)


Observer = Callable[[Run, MetricsLog, Row], bool | None]  # sees each row; True ends the run
Judge = Callable[[Run, MetricsLog], Row]  # asked after each update for scores to add to a row


def run_to_end(
    run: Run,
    make_runner: Callable[[], Runner],
    progress: bool,
    observers: Sequence[Observer] = (),
    judge: Judge = lambda run, log: {},
) -> None:
    """Train until the budget is spent. However it ends, the folder can be resumed."""
    resume = run.folder.resume_command(run.config)
    try:
        with _noting_signals() as signals, contextlib.ExitStack() as cleanup:
            run.folder.write_config(run.config)
            run.set_status("running")
            log = MetricsLog(run.folder.path, run.counters, run.metrics_bytes)
            cleanup.callback(log.close)
            _save(run, log)
            if run.counters.steps < run.config.run.steps:
                runner = cleanup.enter_context(contextlib.closing(make_runner()))
                _train(run, runner, log, signals, progress, observers, judge)
        if signals:
            steps = run.counters.steps
            raise Interrupted(
                f"Stopped and saved at {steps:,} steps. Go on with: {resume}", signals[0]
            )
    except BaseException as error:
        with contextlib.suppress(OSError):
            stopped = isinstance(error, KeyboardInterrupt)
            run.set_status("interrupted" if stopped else "failed", error=str(error))
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise RunFailed(
                f"Cannot write to {run.folder.path}: {error.strerror}. Make room, then go on from "
                f"the last checkpoint with: {resume}"
            ) from error
        if is_out_of_memory(error):
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            raise RunFailed(
                f"Training ran out of memory ({cause}). Start a run with fewer games or a shorter "
                f"unroll, or free some and go on with: {resume}"
            ) from error
        raise


def _train(
    run: Run,
    runner: Runner,
    log: MetricsLog,
    signals: list[int],
    progress: bool,
    observers: Sequence[Observer],
    judge: Judge,
) -> None:
    counters, total = run.counters, run.config.run.steps
    maps = run.config.maps or [None]
    recent = [collections.deque[float](maxlen=_RECENT_EPISODES) for _ in maps]
    earlier_restarts, began = counters.actor_restarts, time.monotonic() - counters.seconds
    saved_at, is_over = counters.seconds, False
    diagnosis = Diagnosis(total, is_resumed=counters.steps > 0)
    with tqdm(
        desc=f"{run.config.run.algo} ({run.backend})",
        total=total,
        initial=counters.steps,
        unit=" steps",
        unit_scale=True,
        mininterval=0.5 if sys.stderr.isatty() else 10,
        disable=not progress,
    ) as bar:
        while not is_over:
            for report in runner.advance(counters.steps / total):
                log.add(report, run.step_mul, maps[report.map_index])
                if report.moments:
                    run.moments = np.mean(report.moments, axis=0).tolist()
                recent[report.map_index].extend(report.scores)
                if report.scores:
                    means = (f"{statistics.fmean(each):.1f}" if each else "-" for each in recent)
                    bar.set_postfix_str(f"score {' '.join(means)}", refresh=False)
                bar.update(min(counters.steps, total) - bar.n)
            counters.seconds = time.monotonic() - began
            counters.actor_restarts = earlier_restarts + runner.restarts
            scores = {} if signals else judge(run, log)
            if scores:  # the run's clock stands still while it is being scored
                began = time.monotonic() - counters.seconds
            is_over = counters.steps >= total or bool(signals)
            is_stale = counters.seconds - saved_at >= run.config.machine.checkpoint_seconds
            must_save = is_over or is_stale or bool(scores)
            if must_save or log.unwritten_steps >= total / _ROWS:
                row = log.write_row(**scores)
                if row and (trouble := diagnosis.of(row)):
                    with tqdm.external_write_mode(sys.stderr):
                        _log.warning("%s", trouble)
                try:
                    is_over |= True in [observe(run, log, row) for observe in observers if row]
                except Exception:
                    _save(run, log)  # a slip in a callback should cost no training
                    raise
            if must_save or is_over:
                _save(run, log)
                saved_at = counters.seconds


def _save(run: Run, log: MetricsLog) -> None:
    log.sync()
    run.metrics_bytes = log.size
    run.folder.save(run.checkpoint())


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Lets Ctrl-C and SIGTERM wait for the end of an update. A second Ctrl-C does not wait."""
    received: list[int] = []
    first_at = 0.0

    def note(number: int, frame: object) -> None:
        nonlocal first_at
        # `timeout` and some launchers deliver one signal twice, to the process and to its group.
        if received and number == signal.SIGINT and time.monotonic() - first_at > 0.5:
            raise KeyboardInterrupt
        first_at = first_at or time.monotonic()
        received.append(number)

    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                undo.callback(signal.signal, number, signal.signal(number, note) or signal.SIG_DFL)
        yield received
