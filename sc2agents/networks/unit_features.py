"""The unit-list adapter: the game's columns as numbers for a network.

A `column` is a unit list as [columns, B, U], so that each quantity is contiguous. Nothing here is
learned, and nothing depends on the order of the units.
"""

import torch
from torch import Tensor

from sc2gym import spec
from sc2gym.spec import Owner, UnitColumn

DISTANCE = 8.0  # world units that count as 1
OWN_FEATURES, RELATIONS = 20, 20
GROUPS = 3  # selected units, other own units, and everybody else
POSITION = slice(UnitColumn.X, UnitColumn.Y + 1)
SCREEN = slice(UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y + 1)
_TARGET = slice(UnitColumn.ORDER_X, UnitColumn.ORDER_Y + 1)
_NOBODY_NEAR = 1e-9  # the closeness of a unit 21 world units away
_WEAPON_REACH, _AIM_ERROR = 6.0, 0.07  # world units between centres, and radians


def columns_of(units: Tensor, shown: Tensor | None = None) -> Tensor:
    """[B, U, columns] as [columns, B, U], with only the rows that are `shown` ([B, U] bool).

    Most of a list is empty, so the rows that are empty in every game are dropped too.
    """
    can_drop = units.is_cpu and not torch.compiler.is_compiling()  # counting would stall a GPU
    if shown is not None:
        most = max(int(shown.sum(1).max()), 1) if can_drop else shown.shape[1]
        rows = shown.argsort(dim=1, descending=True, stable=True)[:, :most]
        games = torch.arange(len(units), device=units.device)[:, None]
        units = units[games, rows] * shown[games, rows, None]
    elif can_drop:
        used = units[:, :, UnitColumn.TYPE].any(0).nonzero()
        units = units[:, : int(used[-1]) + 1 if len(used) else 1]
    return units.permute(2, 0, 1).contiguous()


def on_screen(column: Tensor) -> Tensor:
    """[B, U] bool: the units that a click can reach."""
    screen = column[SCREEN]
    return (column[UnitColumn.TYPE] > 0) & ((screen >= 0) & (screen < 1)).all(0)


def _length(offsets: Tensor) -> Tensor:
    return offsets.square().sum(0, keepdim=True).sqrt()


def _heading(column: Tensor) -> Tensor:
    """[2, B, U]: from each unit to the target of its order."""
    return (column[_TARGET] - column[POSITION]) * (column[UnitColumn.ORDER_X].sign() / DISTANCE)


def _offset(position: Tensor, places: Tensor, shares: Tensor) -> list[Tensor]:
    """Each position from the centre of some `places`, [2, B, U], and how far that is, [1, B, U]."""
    centre = (places * shares).sum(2, keepdim=True)
    away = (position - centre) * centre[0].sign()  # an empty group has no centre
    return [away, _length(away)]


def shares_of(column: Tensor) -> Tensor:
    """[GROUPS, B, U]: each unit's weight in the mean over each group."""
    present, selected = column[UnitColumn.TYPE].sign(), column[UnitColumn.SELECTED]
    own = (column[UnitColumn.OWNER] == Owner.SELF).float()
    groups = torch.stack([selected, own * (1 - selected), present - own])
    return groups / groups.sum(2, keepdim=True).clamp(min=1)


def own_features(column: Tensor, shares: Tensor) -> list[Tensor]:
    """OWN_FEATURES for each unit, in parts of [count, B, U].

    A unit's place is given from the selection's centre, since that is who will walk or shoot, and
    from where the other own units are heading, since they may get there first.
    """
    position, heading = column[POSITION] / DISTANCE, _heading(column)
    return [
        *_offset(position, position, shares[0]),
        *_offset(position, position + heading, shares[1]),
        heading,
        2 * column[SCREEN] - 1,
        shares[:2].sign(),
        torch.stack(
            [
                column[UnitColumn.HP] / column[UnitColumn.MAX_HP].clamp(min=1),
                column[UnitColumn.COOLDOWN] / spec.LOOPS_PER_SECOND,
                column[UnitColumn.BUILD_PROGRESS],
                column[UnitColumn.ORDER_COUNT].log1p(),
                column[UnitColumn.ORDER_PROGRESS],
                column[UnitColumn.HARVESTERS] / 16,
                column[UnitColumn.CARRYING],
                (column[UnitColumn.OWNER] == Owner.ENEMY).float(),
            ]
        ),
    ]


def relations(column: Tensor, shares: Tensor) -> list[Tensor]:
    """RELATIONS more, in parts of [count, B, U]: where a unit lies from the selection's goal and
    from the other two groups, where it faces, who is near it and who aims at it."""
    position, heading = column[POSITION] / DISTANCE, _heading(column)
    facing = torch.stack([column[UnitColumn.FACING].cos(), column[UnitColumn.FACING].sin()])
    centred = column[POSITION] - spec.MAP_SIZE / 2  # small numbers keep the distances exact
    places = centred.permute(1, 2, 0).contiguous()  # [B, U, 2]
    distances = torch.cdist(places, places, compute_mode="use_mm_for_euclid_dist")
    return [
        *_offset(position, position + heading, shares[0]),
        *_offset(position, position, shares[1]),
        *_offset(position, position, shares[2]),
        _length(heading),
        facing,
        (column[None, UnitColumn.BUILD_PROGRESS] < 1).float(),
        _under_fire(column, places, facing, distances),
        *_neighbours(column, centred, distances),
    ]


def _under_fire(column: Tensor, places: Tensor, facing: Tensor, distances: Tensor) -> Tensor:
    """[1, B, U]: how many enemies in reach face each unit. The game does not name their targets."""
    enemies = (column[UnitColumn.OWNER] == Owner.ENEMY).float()
    if enemies.is_cpu and not torch.compiler.is_compiling() and not enemies.any():
        return enemies[None]
    facing = facing.permute(1, 2, 0)  # [B, U, 2]
    ahead = facing @ places.mT - (facing * places).sum(2, keepdim=True)  # [B, shooter, target]
    cosines = ahead.div_(distances.clamp(min=0.1)).mul_(distances < _WEAPON_REACH)
    aimed = cosines.sub_(1).div_(_AIM_ERROR**2).clamp_(-20, 0).exp_()
    return (enemies[:, None] @ aimed).transpose(0, 1)


def _neighbours(column: Tensor, position: Tensor, distances: Tensor) -> list[Tensor]:
    """For own units and then for the rest: which way the nearest lie, and how near they are.

    A neighbour counts for exp(-distance), so this is a soft minimum that also feels a crowd.
    """
    own = (column[UnitColumn.OWNER] == Owner.SELF).float()
    sides = torch.stack([own, column[UnitColumn.TYPE].sign() - own])[:, None]  # [2, 1, B, U]
    closeness = distances.neg().exp_()
    closeness.diagonal(dim1=1, dim2=2).zero_()
    moments = torch.cat([sides, sides * position], 1).flatten(0, 1).transpose(0, 1) @ closeness
    moments = moments.float().transpose(0, 1).unflatten(0, (2, 3))  # [sides, (1, x, y), B, U]
    total = moments[:, :1] + _NOBODY_NEAR
    towards = (moments[:, 1:] - moments[:, :1] * position) / total
    return [towards.flatten(0, 1) / (DISTANCE / 2), total[:, 0].log() / DISTANCE + 0.5]
