"""Counts what a GPU would be asked to do, on torch's meta device."""

import collections
import copy
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sc2agents.networks.network import Network
from sc2agents.rollout import Rollout
from sc2agents.runners.collector import Decider

META = torch.device("meta")


class Counted(TorchDispatchMode):
    """Counts transfers, and the operations that would launch a kernel. Downloads give zeros."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: collections.Counter[str] = collections.Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with self:  # inference mode leaves compound operations whole
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if func is torch.ops.aten._to_copy.default and "device" in kwargs:
            source, target = args[0], kwargs["device"]
            if source.is_meta and target != META:
                self.counts["downloads"] += 1
                return torch.zeros(source.shape, dtype=source.dtype)
            if source.is_cpu and target == META:
                self.counts.update(uploads=1, bytes=source.nbytes)
                return func(*args, **kwargs)
        result = func(*args, **kwargs)
        is_on_device = any(getattr(leaf, "is_meta", False) for leaf in tree_leaves((args, result)))
        self.counts["operations"] += is_on_device and not func.is_view
        return result


def move_to_meta(decider: Any) -> None:
    decider.network.to(META)
    decider.device, decider.generator = META, None


def acting_counts(network: Network) -> collections.Counter[str]:
    """Of one step, from the observations on the CPU to the decision back there."""
    decider = Decider(copy.deepcopy(network), seed=0)
    step = Rollout.empty(network.interface, 1, 4, network.state_size)
    inputs = {name: rows[0] for name, rows in step.inputs.items()}
    move_to_meta(decider)
    with Counted() as mode:
        for part in decider(inputs, step.state[0], step.first[0])[:3]:
            part.cpu()
    return mode.counts
