"""The compiled simulator of the minigames."""

from sc2gym.sim.batch import SimBatch
from sc2gym.sim.maps import register_map
from sc2gym.sim.rulebook import register_unit

__all__ = ["SimBatch", "register_map", "register_unit"]
