"""Turns a loss into a step: clipping, the learning-rate schedule, and a guard against NaN."""

import copy
import inspect
import itertools
import math
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from sc2agents import group
from sc2agents.errors import Diverged
from sc2agents.muon import Muon
from sc2agents.options import Options

# Looking for NaN waits for a GPU to finish its work, so there it is done seldom, and before saving.
_STEPS_BETWEEN_CHECKS = 64
_COLDEST = 0.01  # of the learning rate, as a ramp begins
_BLENDED_SHARE = 0.1  # of the training that is left after a turn


class OptimiserOptions(Options):
    optimiser: Literal["adam", "rmsprop", "muon"] = "adam"
    learning_rate: float = Field(1e-3, gt=0)
    # The rate falls in a straight line to this share of its first value.
    final_learning_rate: float = Field(0.0, ge=0, le=1)
    # Over this share of training it first rises from near 0, so as not to leap from a good start.
    ramp_share: float = Field(0.0, ge=0, le=1)
    max_grad_norm: float = Field(0.5, gt=0)

    @property
    def critic_rate(self) -> float:
        """How many times `learning_rate` the critic's last layer steps by."""
        return 1.0

    def rate_at(self, progress: float) -> float:
        decay = 1 - min(progress, 1) * (1 - self.final_learning_rate)
        warmth = max(progress / self.ramp_share, _COLDEST) if progress < self.ramp_share else 1.0
        return self.learning_rate * decay * warmth


class Turn(NamedTuple):
    """Where a run got a new budget, which moves its `progress`, or took over a trained agent."""

    at: float = 0.0  # the progress then, by the new budget
    stood: float = 0.0  # how far the schedules had come
    rate: float | None = None  # the learning rate then, unless this run has a ramp of its own
    speed_up: float = 0.0  # in a long run, exploration's schedules go this many times as fast

    def since(self, progress: float) -> float:
        """0 at the turn, and 1 at the end."""
        return min(max(progress - self.at, 0) / (1 - self.at), 1)

    def onward(self, progress: float) -> float:
        unhurried = self.stood + (1 - self.stood) * self.since(progress)
        return max(unhurried, min(self.speed_up * progress, 1))


class _NeverCaptured:
    """We neither compile a step nor record it as a CUDA graph, so torch's rules need not prepare
    for that."""

    def __init_subclass__(cls: Any) -> None:
        """Their decorators import torch's compiler, which takes a second in every process."""
        for name in ("add_param_group", "load_state_dict", "state_dict", "zero_grad"):
            setattr(cls, name, inspect.unwrap(getattr(cls, name)))
        cls.step = torch.no_grad()(inspect.unwrap(cls.step))

    def _accelerator_graph_capture_health_check(self) -> None:
        """The question would have even a run on the CPU take memory on the GPU."""

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check  # its earlier name


class _Adam(_NeverCaptured, torch.optim.Adam):
    pass


class _RMSprop(_NeverCaptured, torch.optim.RMSprop):
    pass


class Optimiser:
    def __init__(self, network: nn.Module, options: OptimiserOptions) -> None:
        self.network, self.options = network, options
        self.parameters = self._sources = list(network.parameters())
        self._norms: list[Tensor] = []  # of the steps not yet checked
        self.turn = Turn()
        quick = (
            set() if options.critic_rate == 1 else set(network.get_submodule("critic").parameters())
        )
        # Runs of neighbours, since a checkpoint numbers the parameters in the network's order.
        runs = itertools.groupby(self.parameters, lambda parameter: parameter in quick)
        groups = [{"params": list(run), "is_critic": is_critic} for is_critic, run in runs]
        self.rule: torch.optim.Optimizer | Muon
        if options.optimiser == "adam":
            fused = self.parameters[0].device.type in ("cpu", "cuda")
            self.rule = _Adam(groups, eps=1e-6, fused=fused)
        elif options.optimiser == "muon":
            self.rule = Muon(self.parameters)
        else:
            self.rule = _RMSprop(groups, alpha=0.99, eps=1e-5, foreach=True)

    def minimise(self, loss: Tensor, progress: float) -> Tensor:
        """Take one step, `progress` of the way through training. Returns the gradient's norm."""
        options = self.options
        self._find_gradients(loss)
        norm = nn.utils.clip_grad_norm_(self.parameters, options.max_grad_norm, foreach=True)
        self._norms.append(norm)
        if norm.is_cpu or len(self._norms) == _STEPS_BETWEEN_CHECKS:
            self._check()
        rate = self.rate_at(progress)
        for some in self.rule.param_groups:
            some["lr"] = rate * options.critic_rate if some.get("is_critic") else rate
        self.rule.step()
        return norm

    def rate_at(self, progress: float) -> float:
        """A finished run's rate has fallen to 0, so after a turn it rises to its new line."""
        rate, before = self.options.rate_at(progress), self.turn.rate
        blend = self.turn.since(progress) / _BLENDED_SHARE
        return rate if before is None or blend >= 1 else before + blend * (rate - before)

    def fed_by(self, twin: nn.Module) -> "Optimiser":
        """The same optimiser, but taking its gradients from a copy of its network."""
        optimiser = copy.copy(self)
        optimiser._sources = list(twin.parameters())
        return optimiser

    def _find_gradients(self, loss: Tensor) -> None:
        """Sets each parameter's `grad`, to the mean over the learners; to zeros if it is unused."""
        for source in self._sources:
            source.grad = None
        loss.backward()
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._sources]
        if group.size() > 1:
            torch._foreach_div_(gradients := group.totals(gradients), group.size())
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            # A fused step reads a gradient as if it were laid out like its parameter.
            fits = gradient.stride() == parameter.stride()
            parameter.grad = gradient if fits else torch.empty_like(parameter).copy_(gradient)

    def _check(self) -> None:
        if not all(map(math.isfinite, self._norms)):
            raise Diverged(
                "The gradient is NaN or infinite. Check the environment's observations and "
                "rewards, or lower learning_rate."
            )
        self._norms.clear()

    def state_dict(self) -> dict[int, dict[str, Tensor]]:
        """The running statistics alone: every setting comes from the options."""
        self._check()
        return self.rule.state_dict()["state"]  # type: ignore[no-any-return]

    def load_state_dict(self, state: dict[int, dict[str, Any]]) -> None:
        self.rule.load_state_dict(self.rule.state_dict() | {"state": state})
