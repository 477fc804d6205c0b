"""What an object is: a row of a unit list, and a few columns more."""

import enum

from sc2gym import spec
from sc2gym.spaces import UnitList

# The types of the objects that no screen shows: a dot on the minimap, and a region in the fog.
DOT, REGION = 5000, 5001


class ObjectColumn(enum.IntEnum):
    """What following an object from frame to frame adds to the columns of a unit list.

    A step here is `step_mul` game loops, so several pass between the frames of an agent that waits.
    """

    ID = len(spec.UnitColumn)  # from 1, and kept for as long as the object is followed
    VELOCITY_X = enum.auto()  # world units a step, since the last frame
    VELOCITY_Y = enum.auto()
    DAMAGE = enum.auto()  # hit points lost since the last frame
    RECENT_DAMAGE = enum.auto()  # the same, summed with a weight that fades by a quarter a step
    ORDER_TARGET = enum.auto()  # the ID of the object that was clicked, or 0
    ORDER_AGE = enum.auto()  # steps since the agent last gave it an order
    UNSEEN = enum.auto()  # steps since it was last in sight; of a region, the mean over its ground
    UNEXPLORED = enum.auto()  # the share of a region that has never been in sight


class ObjectList(UnitList):
    """What was read off the layers: a unit list's columns, and then those of `ObjectColumn`."""

    columns = len(spec.UnitColumn) + len(ObjectColumn)
