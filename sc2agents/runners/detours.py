"""Exploration that lasts: now and then the prior plays a few calls in the policy's place.

A policy that has settled never meets the state, such as having a Supply Depot, in which its next
step would pay. A detour leaves it in such states. The detour's own steps are not learned from, so
what is learned is still the value of the policy itself.
"""

import numpy as np

from sc2gym.batch import Array

_LENGTH = 8  # decisions


class Detours:
    def __init__(self, chance: float, games: int, seed: int) -> None:
        """Every other game takes none, and only those are scored."""
        self.chance, self.random = chance, np.random.default_rng(seed)
        self.games = (np.arange(games) % 2 == 1) & (chance > 0)
        self.left = np.zeros(games, np.int64)

    def step(self) -> Array:
        """[N] bool: the games whose next decision is part of a detour."""
        self.left -= self.left > 0
        starts = self.games & (self.left == 0) & (self.random.random(len(self.left)) < self.chance)
        self.left[starts] = _LENGTH
        return self.left > 0
