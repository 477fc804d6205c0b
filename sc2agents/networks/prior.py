"""How somebody who knows the controls, but not the map, would try things out.

These logits are added to the network's, and the entropy bonus is measured from them. Uniform
exploration mostly undoes itself: it cancels orders, clicks on nothing and shoots its own units.
Nothing is forbidden, so the network can overrule any of this.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

import torch
from torch import Tensor

from sc2agents.distributions import IMPOSSIBLE
from sc2agents.envs.interface import Head

T = TypeVar("T")

# In each table, a function takes the first row that its name matches.
_FUNCTIONS = {
    "no_op": 1.0,
    "select_point": 2.5,
    "select_idle_worker": 2.5,
    "select_army": 1.5,
    "select_*": -1.5,
    "move_camera": -1.0,
    "build_queue": -3.0,
    "Attack_minimap": 0.5,
    "*_minimap": -2.0,
    "Attack_*": 1.5,
    "Move_*": 1.5,
    "Harvest_Gather_*": 1.5,
    "Build_*": 3.0,  # a player spends what there is to spend
    "Train_*": 3.0,
    "Cancel_*": -3.0,
    "Halt_*": -3.0,
    "*": -1.5,
}
_AFTER_SELECTING = 1.0  # an order is this much likelier, and another selection this much less

# A click on: each type of the player's units, of enemies, of neutral ones; the fog; the ground.
_TARGETS = {
    "select_point": (0, -5, -5, -5, -5),
    "Attack_*": (-6, 0.5, -3, 0, 0),
    "Harvest_*": (-3, -5, 0, -5, -3),
    "Rally_Workers_*": (-3, -5, 0, -5, -3),
    "Build_Refinery_*": (-6, -6, 0, -6, -4),
    "Build_*": (-8, -8, -8, -8, 0),
    "*": (-3, -1.5, 0, 0, 0),
}

# For each doubling of the wait. A selection is there to be used at once.
_WAITS = {"select_*": -2.0, "no_op": -0.3, "*": -0.7}
_UNUSUAL_ARGUMENT = -2.5  # any value but the first, which is the plain click


def _row(table: dict[str, T], function: str) -> T:
    return next(row for pattern, row in table.items() if fnmatchcase(function, pattern))


def over_functions(functions: Sequence[str]) -> Tensor:
    """[the last call's function, this one's]"""
    usual = torch.tensor([_row(_FUNCTIONS, name) for name in functions])
    selects = torch.tensor([name.startswith("select_") for name in functions])
    orders = torch.tensor([name[0].isupper() for name in functions])
    return usual + _AFTER_SELECTING * selects[:, None] * (orders.float() - selects.float())


def over_targets(functions: Sequence[str]) -> Tensor:
    """[functions, 6]: for what is out of reach, for each of `unit_features.ROLES`, the ground."""
    return torch.tensor([(IMPOSSIBLE, *_row(_TARGETS, name)) for name in functions])


def over_values(functions: Sequence[str], head: Head, count: int) -> Tensor:
    """[functions, count] log-probabilities, for the values of `head` or of one of its digits."""
    values = torch.arange(count)
    if head.name == "wait":
        logits = torch.tensor([_row(_WAITS, name) for name in functions])[:, None] * values
    else:
        unusual = 0.0 if head.surface else _UNUSUAL_ARGUMENT
        logits = (unusual * (values > 0)).expand(len(functions), -1)
    return logits.log_softmax(1)
