"""Plays the maps of a run in turn. A rollout is of one map, and so is each update: the algorithms
need not know that there are others, and no map's rewards can drown another's."""

import contextlib
import dataclasses
from collections.abc import Callable

from sc2agents.envs.environments import episode_loops
from sc2agents.networks.network import Network
from sc2agents.returns import horizon
from sc2agents.rollout import Rollout
from sc2agents.runners.collector import Collector, Decide, Plan


class Rotation:
    def __init__(
        self, plan: Plan, network: Network, on_step: Callable[[], None] = lambda: None
    ) -> None:
        """The `network` keeps the turn, so that a learner which starts from a copy is in step."""
        self.scale, self.collectors = network.return_scale, []
        with contextlib.ExitStack() as cleanup:
            for source in (plan.source, *plan.later_maps):
                self.collectors.append(Collector(dataclasses.replace(plan, source=source), on_step))
                cleanup.callback(self.collectors[-1].close)
            self.close = cleanup.pop_all().close
        steps = [(episode_loops(each.envs) or 0) / each.step_mul for each in self.collectors]
        self.hastes = [horizon(max(steps)) / horizon(own) for own in steps]

    def fill(self, rollout: Rollout, decide: Decide) -> Rollout:
        """Play T more steps of the next map."""
        index = self.scale.map_index = (self.scale.map_index + 1) % len(self.collectors)
        rollout.map_index.fill_(index)
        rollout.haste.fill_(self.hastes[index])
        return self.collectors[index].fill(rollout, decide)
