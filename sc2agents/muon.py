"""Muon (Jordan et al. 2024): momentum, with each matrix's step made nearly orthogonal.

A gradient is mostly a few strong directions. Evening them out lets the weak ones be learned too.
torch's own version takes only matrices, and works in bfloat16, which most processors emulate.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sc2agents import group

_MOMENTUM, _SQUARES_DECAY = 0.9, 0.99
_SMALLEST_MATRIX = 4
_ADAM_SIZE = 0.2  # the usual root mean square of Adam's steps, so that one learning rate suits both
# Adam's own steps stay under 2.4. An A3C worker may read a mean that is newer than its squares.
_LARGEST_ADAM_STEP = 3.0
# (a, b, c) of each Newton-Schulz step, s -> a s + b s^3 + c s^5. As in Polar Express (Amsel et al.
# 2025), each is the minimax fit to a constant over what the one before leaves. These four take
# every singular value from 0.003 to 1 to between 0.72 and 1.14, much as Jordan's five do.
_STEPS = (
    (7.2988, -20.1688, 14.4523),
    (4.0975, -3.568, 0.8056),
    (3.7551, -3.153, 0.7039),
    (2.3505, -1.7091, 0.3948),
)
# In multiplications: what it takes to start a stack's products, and to hear from other learners.
_COST_OF_A_STACK, _COST_OF_SHARING = 3_000_000, 20_000_000


def orthogonalised(matrices: Tensor) -> Tensor:
    """[..., rows, columns] with every singular value brought near 1.

    Rows and columns of zeros stay zeros and change nothing else.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT
    x = matrices.reshape(-1, *matrices.shape[-2:])
    # A step multiplies X by a polynomial in X X^T. So the steps are gathered in one small square
    # matrix, and only the first product and the last are as wide as X.
    gram = x.bmm(x.mT)
    size = torch.linalg.matrix_norm(gram, keepdim=True).clamp_(min=1e-18)
    gram, gathered = gram.div_(size), None
    for number, (a, b, c) in enumerate(_STEPS, 1):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        gathered = factor * size.rsqrt() if gathered is None else factor.bmm(gathered)
        if number < len(_STEPS):
            gram = factor.bmm(gram).bmm(factor)
    assert gathered is not None
    return gathered.bmm(x).view(matrices.shape)


def _sides(weights: Tensor) -> tuple[int, int]:
    """(short, long), of `weights` as a matrix with a row for each output."""
    short, long = sorted((len(weights), weights[0].numel()))
    return short, long


def _cost(matrices: list[Tensor]) -> int:
    """The multiplications that orthogonalise them, once they are padded to one shape."""
    short, long = map(max, zip(*map(_sides, matrices), strict=True))
    return len(matrices) * short**2 * ((4 * len(_STEPS) - 3) * short + 2 * long)


class _Stack:
    """Matrices of like size, padded with zeros to one shape, so that each product serves all."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights, self.cost = weights, _cost(weights) + _COST_OF_A_STACK
        shorts, longs = zip(*map(_sides, weights), strict=True)
        self.padded = weights[0].new_zeros(len(weights), max(shorts), max(longs))
        self.sizes = _ADAM_SIZE * self.padded.new_tensor(longs).sqrt()[:, None, None]
        self.parts = []  # views of `padded`, each shaped like its weights
        for one, page, short, long in zip(weights, self.padded, shorts, longs, strict=True):
            part = page[:short, :long]
            self.parts.append((part if len(one) == short else part.T).unflatten(1, one.shape[1:]))

    def find_steps(self, means: list[Tensor]) -> None:
        """Leaves them in `parts`."""
        torch._foreach_copy_(self.parts, [one.grad for one in self.weights])  # type: ignore[misc]
        torch._foreach_lerp_(self.parts, means, _MOMENTUM)  # Nesterov's look ahead
        torch.mul(orthogonalised(self.padded), self.sizes, out=self.padded)


def _stacks(matrices: list[Tensor]) -> list[_Stack]:
    """From the largest down, a small matrix joins the last stack if that is cheaper than a new."""
    stacks: list[list[Tensor]] = []
    for one in sorted(matrices, key=_sides, reverse=True):
        alone = _cost([one]) + _COST_OF_A_STACK
        is_small = stacks and alone < _COST_OF_SHARING
        if is_small and _cost([*stacks[-1], one]) <= _cost(stacks[-1]) + alone:
            stacks[-1].append(one)
        else:
            stacks.append([one])
    return list(map(_Stack, stacks))


def _own_share(stacks: list[_Stack]) -> list[_Stack]:
    """This learner's stacks, when each in turn is dealt to the learner that has least to do. All
    of them, if that would save less than it costs."""
    loads, own = [0] * group.size(), []
    for stack in stacks:
        idlest = loads.index(min(loads))
        loads[idlest] += stack.cost
        own += [stack] * (idlest == group.rank())
    pays = sum(loads) - max(loads) > _COST_OF_SHARING and stacks[0].padded.is_cpu
    return own if pays else stacks


def _is_matrix(weights: Tensor) -> bool:
    return weights.ndim > 1 and min(weights.shape[:2]) >= _SMALLEST_MATRIX


class Muon:
    """Biases and other thin parameters take Adam's step.

    It is used like a torch optimiser, but is not one: making any of those imports torch's compiler,
    which takes a second in every process.
    """

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = parameters
        self.param_groups: list[dict[str, Any]] = [{"lr": 1e-3}]
        self.state: dict[Tensor, dict[str, Tensor]] = {}

    @functools.cached_property
    def stacks(self) -> list[_Stack]:
        return _stacks(list(filter(_is_matrix, self.parameters)))

    def __getstate__(self) -> dict[str, Any]:
        """Without the stacks, so that each A3C worker makes its own."""
        return {name: value for name, value in vars(self).items() if name != "stacks"}

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(self.state.values()))}

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        self.state = {}
        for number, one in enumerate(self.parameters if stored["state"] else ()):
            moments = stored["state"][number]
            self.state[one] = {name: moments[name].to(one) for name in ("mean", "squares")}
            self.state[one]["step"] = moments["step"].cpu()

    @torch.no_grad()
    def step(self) -> None:
        rate, parameters = self.param_groups[0]["lr"], self.parameters
        for one in () if self.state else parameters:
            mean, squares = torch.zeros_like(one), torch.zeros_like(one)
            self.state[one] = {"step": torch.zeros(()), "mean": mean, "squares": squares}
        torch._foreach_add_(self._moments("step", parameters), 1)
        gradients: list[Any] = [one.grad for one in parameters]
        torch._foreach_lerp_(self._moments("mean", parameters), gradients, 1 - _MOMENTUM)
        self._matrix_step(rate)
        if thin := [one for one in parameters if not _is_matrix(one)]:
            self._adam_step(thin, rate)

    def _matrix_step(self, rate: float) -> None:
        own = _own_share(self.stacks)
        for stack in own:
            stack.find_steps(self._moments("mean", stack.weights))
        if own is not self.stacks:
            blocks = [
                stack.padded if stack in own else stack.padded.zero_() for stack in self.stacks
            ]
            torch._foreach_copy_(blocks, group.totals(blocks))
        for stack in self.stacks:
            torch._foreach_add_(stack.weights, stack.parts, alpha=-rate)

    def _adam_step(self, thin: list[Any], rate: float) -> None:
        count = float(self.state[thin[0]]["step"])
        gradients, squares = [one.grad for one in thin], self._moments("squares", thin)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - _SQUARES_DECAY)
        mean, square = (
            torch.cat([one.flatten() for one in self._moments(name, thin)]) / (1 - decay**count)
            for name, decay in (("mean", _MOMENTUM), ("squares", _SQUARES_DECAY))
        )
        steps = (mean / (square.sqrt() + 1e-6)).clamp(-_LARGEST_ADAM_STEP, _LARGEST_ADAM_STEP)
        parts = steps.split([one.numel() for one in thin])
        torch._foreach_add_(thin, list(map(Tensor.view_as, parts, thin)), alpha=-rate)

    def _moments(self, name: str, parameters: Sequence[Tensor]) -> list[Tensor]:
        return [self.state[one][name] for one in parameters]
