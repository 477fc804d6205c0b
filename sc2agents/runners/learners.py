"""Several learners in step (DD-PPO, Wijmans et al. 2019): each plays its share of the games and
learns from them, and their gradients are averaged.

Learner 0, the leader, is the trainer's own process, and alone logs and saves. If another is lost,
the followers all start again from the leader's weights.
"""

import contextlib
import dataclasses
import functools
import gc
import logging
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, Protocol

import torch

from sc2agents import group, registry
from sc2agents.learner import Learner
from sc2agents.machine import devices
from sc2agents.machine.child import START_SECONDS
from sc2agents.machine.link import Link, LinkBroken, find_store, open_store
from sc2agents.machine.pool import Failure, Losses
from sc2agents.machine.watchdog import Watchdog
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser
from sc2agents.runners.collector import Plan
from sc2agents.runners.runner import Report, Runner
from sc2gym.errors import UsageError

# Unlike processors round alike only nearly, and BatchNorm's running means see one share.
_UPDATES_BETWEEN_COPIES = 50
_UPDATES_TO_JUDGE = 50
_CLOSE_SECONDS = 2
_LEADER_HUNG = (
    "The first learner, in the trainer's own process, hung in an update. Go on from the last "
    "checkpoint with --resume. If it was only slow, raise actor_timeout."
)
_log = logging.getLogger(__name__)
StartRunner = Callable[[Learner[Any], Plan], Runner]  # one learner's own, on its share of the games
Settle = Callable[[Network, int], None]  # puts the network of a follower, by rank, on its device


class Followers(Protocol):
    """The processes of learners 1 and up, on this machine or on a cluster."""

    host: str  # the address at which they reach this process

    def start(self, work: bytes, count: int) -> None:
        """Each unpickles `work`, and calls it with its rank and its own address."""

    def failure(self, seconds: float) -> Failure | None:
        """Why one has ended, if any does within `seconds`."""

    def stop(self) -> None: ...


class LearnersRunner:
    def __init__(
        self,
        learner: Learner[Any],
        plan: Plan,
        start_runner: StartRunner,
        followers: Followers,
        count: int,
        timeout: float,
        settle: Settle,
    ) -> None:
        self.learner, self.plan, self.count, self.timeout = learner, plan, count, timeout
        self.start_runner, self.followers, self.settle = start_runner, followers, settle
        self.losses = Losses()
        self.link: Link | None = None
        self.updates = self.edits = 0  # with these followers; to the weights, by the last update
        self.last_seconds = 0.0  # that the last update took
        self.is_between_updates = False
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._stop_followers)
            self._start_followers()
            self.own = start_runner(learner, share_of(plan, 0, count))
            cleanup.callback(self.own.close)
            self.watchdog = Watchdog(_LEADER_HUNG)
            cleanup.callback(self.watchdog.close)
            self.cleanup = cleanup.pop_all()

    @property
    def restarts(self) -> int:
        return self.losses.count

    def advance(self, progress: float) -> list[Report]:
        try:
            if self.link is None and not self._have_all_arrived():
                return []
            return [self._lead(progress)]
        except LinkBroken as broken:
            self._replace_followers(broken)
            return []

    def close(self) -> None:
        with self.cleanup, contextlib.suppress(LinkBroken):
            if self.link and self.is_between_updates:  # let them close their games
                self.link.wait_at_most(_CLOSE_SECONDS)
                self.link.leaders(_orders(math.nan, False))
                self.link.swap("closed")

    def _lead(self, progress: float) -> Report:
        assert self.link is not None
        # A first update may compile or launch games, and longer updates differ by more.
        patience = self.timeout + (10 * self.last_seconds if self.updates else START_SECONDS)
        self.link.wait_at_most(patience)
        # A callback may have changed the weights since the last update.
        copies = self.updates % _UPDATES_BETWEEN_COPIES == 0 or self._edits() != self.edits
        began, self.is_between_updates = time.monotonic(), False
        with self.watchdog.allowing(3 * patience):
            self.link.leaders(_orders(progress, copies))
            report = _take_turn(self.link, self.own, self.learner.network, progress, copies)
        self.last_seconds, self.is_between_updates = time.monotonic() - began, True
        self.updates, self.edits = self.updates + 1, self._edits()
        if self.updates == 1:  # which also waited for the others' games to start
            self.link.seconds_waited, self.started_at = 0.0, time.monotonic()
        elif self.updates == _UPDATES_TO_JUDGE:
            _warn_if_crowded(self.link.seconds_waited / (time.monotonic() - self.started_at))
        return report

    def _edits(self) -> int:
        return sum(parameter._version for parameter in self.learner.optimiser.parameters)

    def _start_followers(self) -> None:
        self.store, self.started_at = open_store(self.followers.host), time.monotonic()
        self.updates = 0
        learner = self.learner
        follower = _Follower(
            functools.partial(type(learner), options=learner.options),
            learner.network.copy_for_cpu(),
            learner.options,
            devices.on_cpu(learner.state_dict()),
            self.plan.for_actor(0, self.restarts) if self.restarts else self.plan,
            self.start_runner,
            self.settle,
            self.count,
            torch.get_num_threads(),
            (self.followers.host, self.store.port),
        )
        try:
            work = registry.pickled(follower)
        except Exception as error:
            raise UsageError(
                f"The environment, network or algorithm cannot be sent to other learners: {error}. "
                "Make everything it needs inside the env function, or train with --learners=1."
            ) from error
        self.followers.start(work, self.count - 1)

    def _have_all_arrived(self) -> bool:
        """Asked until they have, so that meanwhile the run can be stopped."""
        if self.store.add("arrived", 0) == self.count - 1:
            self.link = Link(self.store, 0, self.count, self.followers.host, self.timeout)
        elif self.followers.failure(0.02):
            raise LinkBroken("it did not start")
        elif time.monotonic() - self.started_at > START_SECONDS:
            raise LinkBroken(f"it did not start within {START_SECONDS} s")
        return self.link is not None

    def _replace_followers(self, broken: LinkBroken) -> None:
        hung = Failure(f"{broken}\nit hung. If it was only slow, raise actor_timeout.")
        failure = self.followers.failure(_CLOSE_SECONDS) or hung
        self._stop_followers()
        if failure.fatal:
            raise failure.fatal
        self.losses.record("a learner", failure.cause)
        self._start_followers()

    def _stop_followers(self) -> None:
        self.followers.stop()
        self.link = None


@dataclasses.dataclass
class _Follower:
    """All that a follower needs, and its whole life."""

    make_learner: Callable[[Network, Optimiser], Learner[Any]]
    network: Network
    options: Any
    state: dict[str, Any]
    plan: Plan
    start_runner: StartRunner
    settle: Settle
    count: int
    threads: int
    store: tuple[str, int]

    def __call__(self, rank: int, host: str) -> None:
        plan, network = share_of(self.plan, rank, self.count), self.network
        torch.manual_seed(plan.seed)
        self.settle(network, rank)
        learner = self.make_learner(network, Optimiser(network, self.options))
        learner.load_state_dict(self.state)
        with contextlib.suppress(LinkBroken):  # the leader will say what broke
            with contextlib.closing(self.start_runner(learner, plan)) as own:
                (store := find_store(*self.store)).add("arrived", 1)
                link = Link(store, rank, self.count, host, START_SECONDS)
                link.wait_at_most(math.inf)  # the leader may be scoring, or in a callback
                self._follow(link, own)
            link.swap("closed")

    def _follow(self, link: Link, own: Runner) -> None:
        gc.freeze()
        with devices.computing_with(self.threads):
            while True:
                progress, copies = link.leaders(_orders(0, False)).tolist()
                if math.isnan(progress):
                    return
                _take_turn(link, own, self.network, progress, copies)


def _warn_if_crowded(share_waited: float) -> None:
    if share_waited > 0.5:
        _log.warning(
            "The learners spend %.0f%% of their time waiting for one another. If the machine is "
            "busy, stop the run and resume it with fewer --learners.",
            100 * share_waited,
        )


def _orders(progress: float, copies: bool) -> torch.Tensor:
    """What opens an update: its progress, or NaN to stop, and whether the weights are copied."""
    return torch.tensor([progress, copies], dtype=torch.float64)


def _take_turn(link: Link, own: Runner, network: Network, progress: float, copies: bool) -> Report:
    """One update, as every learner makes it. The report is of all their games."""
    with torch.no_grad():
        for tensor in network.weights() if copies else ():
            tensor.copy_(link.leaders(tensor))
    with group.learning_in(link):
        [report] = own.advance(progress)
    report.statistics = {name: float(value) for name, value in report.statistics.items()}
    return _joined(link.swap(vars(report)))


def _joined(reports: list[dict[str, Any]]) -> Report:
    """Counts are summed, lists of scores joined, and statistics averaged."""
    parts = [report.pop("statistics") for report in reports]
    names = dict.fromkeys(name for part in parts for name in part)
    means = {name: statistics.fmean(p[name] for p in parts if name in p) for name in names}
    sums = {name: sum((r[name] for r in reports[1:]), first) for name, first in reports[0].items()}
    sums["map_index"] = reports[0]["map_index"]
    return Report(statistics=means, **sums)  # type: ignore[arg-type]


def share_of(plan: Plan, rank: int, count: int) -> Plan:
    """The games of one of `count` learners: every `count`-th, from number `rank` on."""
    games = len(range(rank, plan.games, count))
    return dataclasses.replace(plan.for_actor(rank, 0), games=games, phase=rank / count)
