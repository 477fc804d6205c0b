"""The steps of a network over a list that touch every feature of every row.

Each is a few lines of torch, which is what a GPU runs. On the CPU those lines, and above all their
gradients, take much of a training step, so there the same sums are compiled loops, which
skip the empty rows. R is the number of rows in use, in all B lists together.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.unit_features import GROUPS, OTHER_OWN, SELECTED, STRANGERS, Described
from sc2gym.batch import Array
from sc2gym.objects.records import compiled, inlined


def embedded(
    weight: Tensor, biases: Tensor, units: Described, signs: Tensor
) -> tuple[Tensor, Tensor]:
    """Each unit's features, [B, U, width], with the one of `biases` [K, width] for its class.
    What is given of it is first multiplied by its list's `signs` [B, features].

    And their pool, [B, GROUPS + 1, width]: each group's mean, which says what the group is like,
    and then the maxima, which say whether any one unit needs attention.
    """
    classes = units.classes
    if _suits_loops(weight):
        given = torch.empty(int(units.used.sum()), weight.shape[1])
        _gather(units.features.numpy(), *_arrays(signs, units.used, given))
        return _Pooled.apply(given @ weight.T, biases, classes, units.shares, units.used)  # type: ignore[no-any-return]
    given = (units.features * signs[:, None]).flatten(0, 1)
    sums = torch.addmm(biases.index_select(0, classes.flatten()), given, weight.T)
    features = sums.unflatten(0, classes.shape).relu() * (classes > 0)[..., None]
    return features, torch.cat([units.shares.bmm(features), features.amax(1, keepdim=True)], 1)


def mixed(
    features: Tensor, weight: Tensor, context: Tensor, units: Described
) -> tuple[Tensor, Tensor]:
    """The next layer's features, given the whole game's `context` [B, width], and their means."""
    if _suits_loops(features):
        given = features.flatten(0, 1).index_select(0, units.classes.flatten().nonzero()[:, 0])
        game = torch.arange(len(features))[:, None].expand(features.shape[:2])
        features, pool = _Pooled.apply(given @ weight.T, context, game, units.shares, units.used)
        return features, pool[:, :GROUPS]
    features = (features @ weight.T + context[:, None]).relu()
    return features, units.shares.bmm(features)


def likeness(features: Tensor, wanted: Tensor) -> Tensor:
    """[B, U]: the dot product of each unit's `features` [B, U, width] with `wanted` [B, width]."""
    if _suits_loops(features):
        return _Likeness.apply(features, wanted)  # type: ignore[no-any-return]
    return features.bmm(wanted[:, :, None])[:, :, 0]


def _suits_loops(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.is_autocast_enabled("cpu")


def _arrays(*tensors: Tensor) -> list[Array]:
    return [np.ascontiguousarray(tensor.detach().numpy()) for tensor in tensors]


class _Pooled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        """From `sums` [R, width], `biases`, their `index` [B, U], `shares` and `used`."""
        sums, biases, *units = tensors
        features = torch.empty(*units[0].shape, sums.shape[1])
        pool = torch.zeros(len(features), GROUPS + 1, sums.shape[1])
        ctx.units, ctx.sums, ctx.biases = _arrays(*units), sums.shape, biases.shape
        _pool(*_arrays(sums, biases, features, pool), *ctx.units)
        ctx.save_for_backward(features, pool)
        return features, pool

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        for_sums, for_biases = torch.empty(ctx.sums), torch.zeros(ctx.biases)
        maxima = ctx.saved_tensors[1][:, GROUPS].clone()
        _unpool(
            *_arrays(ctx.saved_tensors[0], maxima, *gradients, for_sums, for_biases), *ctx.units
        )
        return for_sums, for_biases, None, None, None


class _Likeness(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, wanted: Tensor) -> Tensor:
        products = torch.empty(features.shape[:2])
        _dot(*_arrays(features, wanted, products))
        ctx.save_for_backward(features, wanted)
        return products

    @staticmethod
    def backward(ctx: Any, for_products: Tensor) -> tuple[Tensor, Tensor]:
        features, wanted = ctx.saved_tensors
        gradients = torch.empty(features.shape), torch.zeros(wanted.shape)
        _undot(*_arrays(features, wanted, for_products, *gradients))
        return gradients


@compiled
def _gather(features: Array, signs: Array, used: Array, out: Array) -> None:
    row = 0
    for game in range(len(features)):
        for unit in range(used[game]):
            for k in range(out.shape[1]):
                out[row, k] = features[game, unit, k] * signs[game, k]
            row += 1


@inlined
def _group_of(shares: Array, game: int, unit: int) -> int:
    """A unit has a share in one group at most."""
    if shares[game, STRANGERS, unit]:
        return STRANGERS
    return OTHER_OWN if shares[game, OTHER_OWN, unit] else SELECTED


@compiled
def _pool(
    sums: Array, biases: Array, features: Array, pool: Array, index: Array, shares: Array,
    used: Array,
) -> None:  # fmt: skip
    row, zero = 0, np.float32(0)
    for game in range(len(features)):
        for unit in range(used[game]):
            group, kind = _group_of(shares, game, unit), index[game, unit]
            share, means, maxima = shares[game, group, unit], pool[game, group], pool[game, GROUPS]
            given, bias, out = sums[row], biases[kind], features[game, unit]
            for k in range(len(out)):
                out[k] = feature = max(given[k] + bias[k], zero)
                means[k] += share * feature
                maxima[k] = max(maxima[k], feature)
            row += 1
        for unit in range(used[game], features.shape[1]):
            for k in range(features.shape[2]):
                features[game, unit, k] = 0


@compiled
def _unpool(
    features: Array, maxima: Array, for_features: Array, for_pool: Array, for_sums: Array,
    for_biases: Array, index: Array, shares: Array, used: Array,
) -> None:  # fmt: skip
    """`maxima` [B, width] is used up: of equal features, the first takes the gradient."""
    row, zero = 0, np.float32(0)
    for game in range(len(features)):
        most, for_maxima = maxima[game], for_pool[game, GROUPS]
        for unit in range(used[game]):
            group = _group_of(shares, game, unit)
            share, for_means = shares[game, group, unit], for_pool[game, group]
            feature, direct, out = features[game, unit], for_features[game, unit], for_sums[row]
            for k in range(len(out)):
                wins = np.float32(feature[k] == most[k])
                total = direct[k] + share * for_means[k] + wins * for_maxima[k]
                out[k] = total if feature[k] > zero else zero
                most[k] *= np.float32(1) - wins
            for_bias = for_biases[index[game, unit]]
            for k in range(len(out)):
                for_bias[k] += out[k]
            row += 1


@compiled
def _dot(features: Array, wanted: Array, products: Array) -> None:
    for game in range(len(features)):
        for unit in range(features.shape[1]):
            total = np.float32(0)
            for k in range(features.shape[2]):
                total += features[game, unit, k] * wanted[game, k]
            products[game, unit] = total


@compiled
def _undot(
    features: Array, wanted: Array, for_products: Array, for_features: Array, for_wanted: Array
) -> None:
    for game in range(len(features)):
        for unit in range(features.shape[1]):
            gradient = for_products[game, unit]
            for k in range(features.shape[2]):
                for_features[game, unit, k] = gradient * wanted[game, k]
                for_wanted[game, k] += gradient * features[game, unit, k]
