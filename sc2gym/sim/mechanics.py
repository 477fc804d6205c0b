"""The rules that no file of the game gives, with the range that the evidence leaves open."""

from typing import NamedTuple

import numpy as np

from sc2gym.sim.compiler import record


class Mechanic(NamedTuple):
    usual: float
    least: float
    most: float


# Distances are in world units. One whose usual value is an int counts whole game loops.
MECHANICS = {
    # Added to a wind-up that takes more than a loop: a Roach's, a Zergling's or an SCV's.
    "swing_loops": Mechanic(2, 1, 3),
    # A wind-up that takes part of a loop: a Marine's.
    "shot_loops": Mechanic(1, 0, 2),
    # From when a unit picks a target for itself until it may strike.
    "reaction_loops": Mechanic(2, 1, 3),
    # A scan is measured from the unit's centre, and reaches this far past its scan range.
    "scan_margin": Mechanic(0.125, 0.125, 0.375),
    # A group no wider or taller than this keeps its shape on the move.
    "formation_span": Mechanic(6.0, 4.0, 6.0),
    # How near a ranged unit passes a friend that stands fighting, as a share of touching.
    "berth": Mechanic(0.9, 0.8, 1.0),
    # How much of that overlap it is pushed out by in a loop.
    "squeeze": Mechanic(0.7, 0.3, 1.0),
    # The catalogue has 45 loops of mining and a pause of 8. A crowded field is measured to yield a
    # load every 47, so it stays busy for the first two loops of the pause.
    "mining_loops": Mechanic(47, 45, 49),
    "pause_loops": Mechanic(6, 6, 8),
}
RECORD = record(
    **{name: "i4" if isinstance(each.usual, int) else "f4" for name, each in MECHANICS.items()}
)
USUAL, LEAST, MOST = (
    np.array(column, RECORD.dtype) for column in zip(*MECHANICS.values(), strict=True)
)
