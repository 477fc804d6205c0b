"""Carries weights over to a network with other functions, maps or sizes.

Where an axis of a weight runs over such things, its entries are matched by what they stand for.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from sc2agents.networks.network import Network

Meanings = Sequence[Hashable]  # of each entry along an axis


class Carried(NamedTuple):
    weights: dict[str, Tensor]  # for the new network
    shares: dict[str, float]  # of each parameter, how much came from the old one


def carried(old: Network, old_maps: Meanings, new: Network, new_maps: Meanings) -> Carried:
    """Every weight of `old` that fits `new`. The rest are the new network's own, but for those that
    read a new input: they are 0, so that it does not disturb what was learned."""
    theirs, before, after = old.state_dict(), _axes(old, old_maps), _axes(new, new_maps)
    weights, shares = {name: own.clone() for name, own in new.state_dict().items()}, {}
    for name, own in weights.items():
        given, shares[name] = theirs.get(name), 0.0
        if given is not None and name in before and name in after:
            (axis, meanings), places = (
                after[name],
                {it: at for at, it in enumerate(before[name][1])},
            )
            given, own = given.movedim(axis, 0), own.movedim(axis, 0)
            kept = [at for at, meaning in enumerate(meanings) if meaning in places]
            if kept and given.shape[1:] == own.shape[1:]:
                own *= axis == 0
                own[kept] = given[[places[meanings[at]] for at in kept]].to(own)
                shares[name] = len(kept) / len(meanings)
        elif given is not None and given.shape == own.shape:
            own.copy_(given)
            shares[name] = 1.0
    return Carried(weights, {name: shares[name] for name, _ in new.named_parameters()})


def _axes(network: Network, maps: Meanings) -> dict[str, tuple[int, Meanings]]:
    """For each tensor that has such an axis: which it is, and what its entries stand for."""
    interface, body = network.interface, network.body
    rows = dict.fromkeys(("critic", "return_scale"), maps)
    if interface.functions:
        by_function = ("by_function", "choosers.function", "body.chooser.by_function")
        rows |= dict.fromkeys((*by_function, "body.chooser.function"), interface.functions)
    if body.chooses_calls:
        rows["body.chooser.arguments"] = list(_arguments(network))
    tensors = network.state_dict()
    axes: dict[str, tuple[int, Meanings]] = {
        name: (0, meanings)
        for name in tensors
        if (meanings := rows.get(name) or rows.get(name.rpartition(".")[0]))
    }
    if body.reads_vectors_at and (name := f"body.{body.reads_vectors_at[0]}") in tensors:
        start, vectors = body.reads_vectors_at[1], body.get_submodule("vectors")
        columns: Any = vectors.columns
        rest = tensors[name].shape[1] - start - len(columns)
        around = [
            [(side, size, at) for at in range(size)] for side, size in enumerate((start, rest))
        ]
        axes[name] = 1, [*around[0], *columns, *around[1]]
    return axes


def _arguments(network: Network) -> Iterator[Hashable]:
    """The outputs of `Chooser.arguments`."""
    chooser: Any = network.body.chooser
    heads = network.interface.heads
    for head, size, place in chooser.layout.picks:
        yield from ((heads[head].name, heads[head].size, place, value) for value in range(size))
    for aim in chooser.aims:
        head, (width, *_) = heads[aim.heads[0]], aim.sizes
        yield from ((head.name, width, feature) for feature in range(width + 1))
        for axis in "xy":
            yield from ((head.name, axis, part) for part in ("step", "spread"))
            yield from ((head.name, axis, head.side, pixel) for pixel in range(head.side))
