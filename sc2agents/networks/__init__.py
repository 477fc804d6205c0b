"""Networks, by name."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TypeVar

import torch

from sc2agents.envs.interface import Interface
from sc2agents.networks.body import Body, NetworkOptions, list_network
from sc2agents.networks.compact import Compact
from sc2agents.networks.custom import Custom
from sc2agents.networks.custom_objects import CustomObjects
from sc2agents.networks.mlp import MLP
from sc2agents.networks.network import Network
from sc2agents.networks.objects import ObjectNet
from sc2agents.networks.paper import AtariNet, FullyConv
from sc2agents.networks.relations import RelationNet
from sc2agents.networks.units import UnitNet
from sc2agents.networks.user_modules import MakeModule, check_is_class
from sc2agents.registry import Registry
from sc2gym.errors import UsageError, check_choice

MakeT = TypeVar("MakeT", bound=MakeModule)
BODIES: Registry[Callable[[Interface, NetworkOptions], Body]] = Registry(
    "network",
    {
        "compact": Compact,
        "mlp": MLP,
        "units": UnitNet,
        "relations": RelationNet,
        "objects": ObjectNet,
        "atari": AtariNet,
        "fullyconv": FullyConv,
        "fullyconv_lstm": FullyConv,
    },
)
_CUSTOM_BODIES = {"planes": Custom, "objects": CustomObjects}


def register_network(name: str, reads: str = "planes") -> Callable[[MakeT], MakeT]:
    """Decorates an `nn.Module` that is made as `Module(channels, **network_options)`, and maps
    planes [B, channels, H, W] to features [B, F, H, W] or [B, F].

    With `reads="objects"` it is made from the number of features, and maps objects
    [B, U, features] and which are present, [B, U] bool, to features [B, U, F].
    """
    BODIES.check_name(name)
    check_choice("thing for a network to read", reads, _CUSTOM_BODIES)

    def register(make: MakeT) -> MakeT:
        check_is_class(make, "network")
        BODIES.add(name, functools.partial(_CUSTOM_BODIES[reads], make), source=make)
        return make

    return register


def reads(network: str) -> str:
    """What a network is made for, on a minigame: "objects", "units" or "pictures"."""
    is_custom = getattr(BODIES.get(network), "func", None) is CustomObjects
    if is_custom or network in ("auto", "objects"):
        return "objects"
    return "units" if network in ("units", "relations") else "pictures"


def default_network(interface: Interface) -> str:
    if interface.inputs_of("layers", "image"):
        return "compact"
    return next(map(list_network, interface.inputs_of("units")), "mlp")


def as_read_by(interface: Interface, options: NetworkOptions) -> Interface:
    """The interface that packs just what this network is to see."""
    name = default_network(interface) if options.network == "auto" else options.network
    ignored = options.ignored_units if name == "relations" or reads(name) == "objects" else ()
    return dataclasses.replace(interface, ignored_units=ignored)


def build_network(interface: Interface, options: NetworkOptions) -> Network:
    """A new network on the CPU. Inputs that do not suit it are refused here, in words."""
    name = default_network(interface) if options.network == "auto" else options.network
    check_choice("network", name, BODIES)
    if options.network_options and name not in BODIES.sources:
        raise UsageError(f"network_options are for a network that you register, not for {name}.")
    interface = as_read_by(interface, options)
    network = Network(interface, BODIES[name](interface, options), options)
    if network.body.is_channels_last:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
