"""The part of a network that differs from one architecture to the next."""

from typing import Any, NamedTuple, TypeVar

from pydantic import Field, JsonValue
from torch import Tensor, nn

from sc2agents.distributions import Distribution
from sc2agents.envs.interface import Head, Input, InputKind, Interface
from sc2agents.envs.unit_features import holds_objects
from sc2agents.options import Names, Options
from sc2agents.rollout import Inputs
from sc2gym.errors import UsageError

LayerT = TypeVar("LayerT", nn.Linear, nn.Conv2d)


class NetworkOptions(Options):
    network: str = "auto"
    hidden_size: int = Field(64, ge=1, le=4096)  # of the summary that the heads read
    width: int = Field(32, ge=1, le=512)  # features for each patch or unit
    depth: int = Field(2, ge=0, le=16)  # layers that mix those features
    patch_size: int | None = Field(None, ge=1, le=32)  # by default, an eighth of the image
    focus: bool = False  # whether compact also aims by distance from each plane's centre of mass
    recurrent: bool | str = Field(False, union_mode="left_to_right")  # a memory; True is the LSTM
    ignored_units: Names = ()  # types that the relations and objects networks do not see
    suitable_targets: bool = True  # whether relations clicks only the units that suit a function
    # Where the ground is seldom clicked, the bonus flattens its bell before any aim is learned.
    ground_entropy: bool = True
    least_spread: float = Field(0.4, ge=0.01, le=64)  # of that bell, in world units
    network_options: dict[str, JsonValue] = {}  # for a registered network  # noqa: RUF012


class Encoding(NamedTuple):
    summary: Tensor  # [B, summary_size]
    details: Any  # whatever the body needs in order to point
    state: Tensor  # [N, state_size]


class Body(nn.Module):
    """Reads B = T * N observations into a summary, and points at the surfaces that it can see."""

    summary_size: int
    state_size = 0
    pointed: tuple[str, ...] = ()  # the names of the heads that `point` serves
    chooses_calls = False  # whether it has a `chooser` of whole calls, in place of the usual heads
    # The weights [outputs, inputs] that read its `vectors`, and the column at which those begin.
    reads_vectors_at: tuple[str, int] | None = None
    conditions_on_function = True
    scores_every_pixel = True  # which action values need
    is_convolution_heavy = False
    is_channels_last = True  # in memory, where convolutions are faster so

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        raise TypeError(f"{type(self).__name__} must define forward.")

    def given(self, function: Tensor, details: Any) -> Any:
        """`details`, once the functions [B] are chosen."""
        return details

    def point(self, head: Head, details: Any, query: Tensor) -> Distribution:
        """Over the head's pixels. `query` is the summary after memory and the chosen function."""
        raise TypeError(f"{type(self).__name__} lists {head.name} as pointed but has no `point`.")


def list_network(item: Input) -> str:
    return "objects" if holds_objects(item.shape) else "units"


def refuse_unread(network: str, interface: Interface, *kinds: InputKind) -> None:
    """An input that a network would silently ignore is a mistake."""
    for item in interface.inputs_of(*kinds):
        better = list_network(item) if item.kind == "units" else "compact"
        raise UsageError(
            f"The {network} network cannot read the input {item.name!r}, of shape {item.shape}. "
            f"Use --network={better}, or list the input in hidden_inputs."
        )


def pointing_heads(interface: Interface, surfaces: dict[str, tuple[int, int]]) -> list[Head]:
    """The point heads whose surface is among `surfaces` (name to height, width), at that size."""
    return [head for head in interface.heads if surfaces.get(head.surface) == (head.side,) * 2]


def initialised(layer: LayerT, gain: float = 2**0.5) -> LayerT:
    """Orthogonal weights and no bias. A small gain starts a policy out nearly uniform."""
    if layer.weight.numel() < 2**20:
        nn.init.orthogonal_(layer.weight, gain)
    else:  # that would take seconds, and long random rows are all but orthogonal anyway
        nn.init.normal_(layer.weight, std=gain / layer.weight[0].numel() ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
