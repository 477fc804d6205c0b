"""The rules that no file of the game gives, with the range that the evidence leaves open."""

from typing import NamedTuple

from sc2gym.sim.compiler import record


class Mechanic(NamedTuple):
    """Ints count whole game loops. Distances are in world units."""

    usual: float
    least: float
    most: float
    limits: tuple[float, float]  # of what a user may set

    def at(self, share: float) -> float:
        """The value that lies a share of the way through the open range."""
        if isinstance(self.usual, int):
            return self.least + int(share * (self.most - self.least + 1))
        return self.least + share * (self.most - self.least)


MECHANICS = {
    # Added to a wind-up that takes more than a loop: a Roach's, a Zergling's or an SCV's.
    "swing_loops": Mechanic(2, 1, 3, (0, 64)),
    # A wind-up that takes part of a loop: a Marine's.
    "shot_loops": Mechanic(1, 0, 1, (0, 64)),
    # A scan is measured from the unit's centre, and reaches this far past its scan range.
    "scan_margin": Mechanic(0.125, 0.125, 0.375, (0.0, 10.0)),
    # A group no wider or taller than this keeps its shape on the move.
    "formation_span": Mechanic(6.0, 4.0, 6.0, (0.0, 64.0)),
    # How near a ranged unit passes a friend that stands fighting, as a share of touching.
    "berth": Mechanic(0.8, 0.8, 1.0, (0.1, 1.0)),
    # How much of that overlap it is pushed out by in a loop.
    "squeeze": Mechanic(0.3, 0.3, 1.0, (0.01, 1.0)),
    # The catalogue has 45 loops of mining and a pause of 8. A crowded field is measured to yield a
    # load every 47, so it stays busy for the first two loops of the pause.
    "mining_loops": Mechanic(47, 45, 49, (1, 1000)),
    "pause_loops": Mechanic(6, 6, 8, (0, 1000)),
}
RECORD = record(
    **{name: "i4" if isinstance(each.usual, int) else "f4" for name, each in MECHANICS.items()}
)
