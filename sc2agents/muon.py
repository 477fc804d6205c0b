"""Muon (Jordan et al. 2024): momentum, with each matrix's step made nearly orthogonal.

A gradient is mostly a few strong directions. Evening them out lets the weak ones be learned too.
torch's own version takes only matrices, and works in bfloat16, which most processors emulate.
"""

import functools
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARES_DECAY = 0.9, 0.99
_SMALLEST_MATRIX = 4
_ADAM_SIZE = 0.2  # the usual root mean square of Adam's steps, so that one learning rate suits both
# Adam's own steps stay under 2.4. An A3C worker may read a mean that is newer than its squares.
_LARGEST_ADAM_STEP = 3.0
_CHEAP_PADDING = 200_000  # multiplications that take no longer than starting a product does


def orthogonalised(matrices: Tensor) -> Tensor:
    """[..., rows, columns] with every singular value brought near 1, by five Newton-Schulz steps.

    Rows and columns of zeros stay zeros and change nothing else.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT
    x = matrices.reshape(-1, *matrices.shape[-2:])
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_(min=1e-12)
    for _ in range(5):
        gram = x.bmm(x.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.view(matrices.shape)


def _sides(weights: Tensor) -> tuple[int, int]:
    """(short, long), of `weights` as a matrix with a row for each output."""
    short, long = sorted((len(weights), weights[0].numel()))
    return short, long


class _Stack:
    """Matrices of like size, padded with zeros to one shape, so that each product serves all."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        shorts, longs = zip(*map(_sides, weights), strict=True)
        self.padded = weights[0].new_zeros(len(weights), max(shorts), max(longs))
        self.sizes = _ADAM_SIZE * self.padded.new_tensor(longs).sqrt()[:, None, None]
        self.parts = []  # views of `padded`, each shaped like its weights
        for one, page, short, long in zip(weights, self.padded, shorts, longs, strict=True):
            part = page[:short, :long]
            self.parts.append((part if len(one) == short else part.T).unflatten(1, one.shape[1:]))

    def step(self, means: list[Tensor], rate: float) -> None:
        torch._foreach_copy_(self.parts, [one.grad for one in self.weights])  # type: ignore[misc]
        torch._foreach_lerp_(self.parts, means, _MOMENTUM)  # Nesterov's look ahead
        torch.mul(orthogonalised(self.padded), self.sizes, out=self.padded)
        torch._foreach_add_(self.weights, self.parts, alpha=-rate)


def _stacks(matrices: list[Tensor]) -> list[_Stack]:
    """From the largest down, a matrix joins the last stack unless padding would double its cost."""
    groups: list[list[Tensor]] = []
    for one in sorted(matrices, key=_sides, reverse=True):
        shorts, longs = zip(*map(_sides, [one, *(groups[-1] if groups else [])]), strict=True)
        padded = max(shorts) ** 2 * max(longs)
        least = min(rows**2 * columns for rows, columns in zip(shorts, longs, strict=True))
        if groups and padded <= 2 * least + _CHEAP_PADDING:
            groups[-1].append(one)
        else:
            groups.append([one])
    return list(map(_Stack, groups))


def _is_matrix(weights: Tensor) -> bool:
    return weights.ndim > 1 and min(weights.shape[:2]) >= _SMALLEST_MATRIX


class Muon(torch.optim.Optimizer):
    """Biases and other thin parameters take Adam's step."""

    def __init__(self, parameters: list[torch.nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 1e-3})

    @functools.cached_property  # left out of a pickle, so that each A3C worker makes its own
    def stacks(self) -> list[_Stack]:
        return _stacks(list(filter(_is_matrix, self.param_groups[0]["params"])))

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, parameters = self.param_groups[0]["lr"], self.param_groups[0]["params"]
        for one in parameters:
            if not self.state[one]:
                mean, squares = torch.zeros_like(one), torch.zeros_like(one)
                self.state[one].update(step=torch.zeros(()), mean=mean, squares=squares)
        torch._foreach_add_(self._moments("step", parameters), 1)
        gradients = [one.grad for one in parameters]
        torch._foreach_lerp_(self._moments("mean", parameters), gradients, 1 - _MOMENTUM)
        for stack in self.stacks:
            stack.step(self._moments("mean", stack.weights), rate)
        if thin := [one for one in parameters if not _is_matrix(one)]:
            self._adam_step(thin, rate)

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

    def _moments(self, name: str, parameters: list[Any]) -> list[Tensor]:
        return [self.state[one][name] for one in parameters]
