"""Many actors and one learner, in step (on the real game) or not (IMPALA)."""

import collections
from typing import Any, Protocol

from sc2agents.learner import Learner
from sc2agents.rollout import Rollout
from sc2agents.runners.runner import Report, learn_from


class Actors(Protocol):
    """Actors that play with the learner's network, in local processes or on a cluster."""

    @property
    def restarts(self) -> int: ...

    @property
    def is_busy(self) -> bool:
        """Whether any rollout that was asked for may still arrive."""

    def publish(self, version: int) -> None:
        """The network has changed. Rollouts begun from now on use it, and carry `version`."""

    def request(self, epsilon: float | None) -> None:
        """Ask each idle actor for one rollout."""

    def gather(self) -> list[tuple[int, Rollout]]:
        """(actor, rollout) for those that have arrived, after a short wait at most.

        A rollout may be overwritten after the next `request`.
        """

    def close(self) -> None: ...


class _ActorRunner:
    def __init__(self, learner: Learner[Any], actors: Actors) -> None:
        self.learner, self.actors = learner, actors
        self.version = 0

    @property
    def restarts(self) -> int:
        return self.actors.restarts

    def learn(self, rollout: Rollout, progress: float) -> list[Report]:
        report = learn_from(self.learner, rollout, progress)
        report.statistics["policy_lag"] = self.version - float(rollout.version.numpy().mean())
        self.version += 1
        self.actors.publish(self.version)
        return [report]

    def close(self) -> None:
        self.actors.close()


class InStepRunner(_ActorRunner):
    """Every actor plays one rollout with the latest weights, and then all wait for the update."""

    def __init__(self, learner: Learner[Any], actors: Actors) -> None:
        super().__init__(learner, actors)
        self.arrived: dict[int, Rollout] = {}

    def advance(self, progress: float) -> list[Report]:
        if not self.actors.is_busy:
            self.actors.request(self.learner.epsilon(progress))
        self.arrived.update(self.actors.gather())
        if self.actors.is_busy or not self.arrived:
            return []
        # In the actors' order, not that of arrival, so that a seed gives one result.
        rollout = Rollout.join([self.arrived[actor] for actor in sorted(self.arrived)])
        self.arrived = {}
        return self.learn(rollout, progress)


class AsynchronousRunner(_ActorRunner):
    """Actors play on while the learner updates, so their policy lags a little behind its own."""

    def __init__(self, learner: Learner[Any], actors: Actors, games: int, backlog: int = 1) -> None:
        """An update takes the rollouts of `games` games. Actors are asked for more while fewer
        than `backlog` updates' worth are left waiting, which bounds the lag."""
        super().__init__(learner, actors)
        self.games, self.backlog = games, backlog
        self.queues: dict[int, list[Rollout]] = collections.defaultdict(list)  # by map

    def advance(self, progress: float) -> list[Report]:
        if _games_in(self._longest_queue()) < self.games:
            self.actors.request(self.learner.epsilon(progress))
            if arrived := [rollout for _, rollout in self.actors.gather()]:
                # Joining makes a copy, which frees the actors' own.
                for index, rollout in Rollout.join(arrived).by_map().items():
                    self.queues[index].append(rollout)
        if _games_in(queue := self._longest_queue()) < self.games:
            return []
        queued = Rollout.join(queue) if len(queue) > 1 else queue[0]
        rest = queued.map(lambda tensor: tensor[:, self.games :])
        queue[:] = [rest] if rest.live.numel() else []
        if _games_in(self._longest_queue()) < self.backlog * self.games:
            self.actors.request(self.learner.epsilon(progress))
        return self.learn(queued.map(lambda tensor: tensor[:, : self.games].contiguous()), progress)

    def _longest_queue(self) -> list[Rollout]:
        return max(self.queues.values(), key=_games_in, default=[])


def _games_in(queue: list[Rollout]) -> int:
    return sum(rollout.live.shape[1] for rollout in queue)
