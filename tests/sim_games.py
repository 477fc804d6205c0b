"""Hand-placed games and random play, for the simulator's tests."""

import numpy as np

from sc2gym import spec
from sc2gym.adapters import function_call
from sc2gym.batch import Observations, Outcomes, Settings
from sc2gym.sim import SimBatch, refusals
from sc2gym.sim.remote import RemoteGame

SIZE = 84
Column = spec.UnitColumn


class Arena(RemoteGame):
    """One game, a loop in. The units of a custom spawn have the tags 1, 2, 3..."""

    def __init__(
        self, *spawn, map_name="MoveToBeacon", seed=0, minerals=None, rules=None, **options
    ):
        self.settings = Settings(map_name, **{"screen_size": SIZE} | options)
        super().__init__(self.settings, rules=rules)
        self.reset(seed, spawn or None)
        if minerals is not None:
            self._state["minerals"] = minerals
        self.advance(1)

    def rows(self):
        scene = self.scene()
        return dict(zip(scene.tags.tolist(), scene.units, strict=True))

    def get(self, tag, column):
        return float(self.rows()[tag][Column[column.upper()]])

    def place(self, tag):
        return self.get(tag, "x"), self.get(tag, "y")

    def tags(self, name):
        return [tag for tag, row in self.rows().items() if row[0] == spec.UNIT_TYPES[name]]

    def player(self, entry):
        return int(self.observe().player[0, spec.Player[entry.upper()]])

    def layer(self, name, surface="screen"):
        names = getattr(self.settings, f"{surface}_layers")
        return getattr(self.observe(), surface)[0, names.index(name)].copy()

    def available(self):
        return np.flatnonzero(self.observe().available[0]).tolist()

    def pixel(self, x, y):
        camera_x, camera_y = self.scene().camera
        size = self.settings.screen_size
        return int((x - camera_x + 12) * size / 24), int((camera_y + 12 - y) * size / 24)

    def use(self, function, at=None, **arguments):
        """Call a pysc2 function, clicking a world position. Returns the outcome's name."""
        if at is not None:
            arguments["screen"] = self.pixel(*at)
        return refusals.NAMES[self.call(function_call(self.settings, function, **arguments))]

    def order(self, function, tags, point=None, target=None, queued=False):
        """A raw order, with the ability of a pysc2 function. Returns the outcome's name."""
        ability = spec.function_named(function).ability
        return refusals.NAMES[self.command(ability, tags, point, target, queued)]

    def wait(self, condition, limit=2000):
        """The number of loops until the condition holds."""
        for loops in range(1, limit + 1):
            self.advance(1)
            if condition():
                return loops
        raise AssertionError(f"It had not happened after {limit} loops.")


class RandomPlay:
    """A batch under the uniform random policy. Each game draws its actions from its own seed."""

    def __init__(self, settings, seeds, spawn=None, threads=1):
        count = len(seeds)
        self.batch = SimBatch(settings, count, threads)
        self.seen = Observations.allocate(settings, count)
        self.outcomes = Outcomes.allocate(count)
        self.restart(seeds, spawn)

    def restart(self, seeds, spawn=None):
        self.playing = np.ones(len(seeds), bool)
        self.scores = np.zeros(len(seeds))
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.batch.reset(self.playing, np.array(seeds, np.int64), self.seen, spawn)

    def draw_actions(self):
        sizes = np.array(self.batch.settings.action_sizes())
        draws = np.array([generator.random(len(sizes)) for generator in self.generators])
        actions = (draws * sizes).astype(np.int32)
        for action, draw, available in zip(actions, draws, self.seen.available, strict=True):
            functions = available.nonzero()[0]
            action[0] = functions[int(draw[0] * len(functions))]
        return actions

    def step(self, actions=None):
        actions = self.draw_actions() if actions is None else actions
        self.batch.step(self.playing, actions, self.seen, self.outcomes)
        self.scores += self.outcomes.reward * self.playing
        self.playing &= ~(self.outcomes.terminated | self.outcomes.truncated)


def every_layer(map_name, size=32, **options):
    layers = tuple(spec.SCREEN_LAYERS), tuple(spec.MINIMAP_LAYERS)
    return Settings(map_name, size, size, 8, *layers, **{"unit_list": 64} | options)
