"""Networks, by name."""

import dataclasses
from collections.abc import Callable

import torch

from sc2agents.envs.interface import Interface
from sc2agents.networks.body import Body, NetworkOptions, list_network
from sc2agents.networks.compact import Compact
from sc2agents.networks.mlp import MLP
from sc2agents.networks.network import Network
from sc2agents.networks.paper import AtariNet, FullyConv
from sc2agents.networks.relations import RelationNet
from sc2agents.networks.units import UnitNet
from sc2gym.errors import check_choice

BODIES: dict[str, Callable[[Interface, NetworkOptions], Body]] = {
    "compact": Compact,
    "mlp": MLP,
    "units": UnitNet,
    "relations": RelationNet,
    "objects": RelationNet,
    "atari": AtariNet,
    "fullyconv": FullyConv,
    "fullyconv_lstm": FullyConv,
}
UNIT_NETWORKS = ("units", "relations")  # those that read the unit list


def default_network(interface: Interface) -> str:
    if interface.inputs_of("layers", "image"):
        return "compact"
    return next(map(list_network, interface.inputs_of("units")), "mlp")


def as_read_by(interface: Interface, options: NetworkOptions) -> Interface:
    """The interface that packs just what this network is to see."""
    name = default_network(interface) if options.network == "auto" else options.network
    ignored = options.ignored_units if BODIES.get(name) is RelationNet else ()
    return dataclasses.replace(interface, ignored_units=ignored)


def build_network(interface: Interface, options: NetworkOptions) -> Network:
    """A new network on the CPU. Inputs that do not suit it are refused here, in words."""
    name = default_network(interface) if options.network == "auto" else options.network
    check_choice("network", name, BODIES)
    interface = as_read_by(interface, options)
    network = Network(interface, BODIES[name](interface, options), options)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]
