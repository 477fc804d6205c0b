"""A new unit in a curriculum: the first wave is Stalkers, and more of them as training goes on.

sc2agents train --import=curriculum --env=Stalkers-v0
"""

import itertools

import gymnasium as gym

from sc2gym.sim import register_unit

register_unit("Stalker", like="Roach", hp=80, shields=80, damage=13, range=6)
episodes = itertools.count()


def spawn(rng):
    stalkers = min(1 + next(episodes) // 1000, 4)
    marines = [("Marine", 26, 24 + place) for place in range(9)]
    return marines + [("Stalker", 40, rng.uniform(22, 34)) for _ in range(stalkers)]


gym.register(
    "Stalkers-v0",
    "sc2gym.envs:SC2Env",
    vector_entry_point="sc2gym.envs:SC2VectorEnv",
    kwargs={"map_name": "DefeatRoaches", "spawn": spawn},
)
