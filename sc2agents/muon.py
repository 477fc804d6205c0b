"""Muon (Jordan et al. 2024): momentum, with each matrix's step made nearly orthogonal.

A gradient is mostly a few strong directions. Evening them out lets the weak ones be learned too.
torch's own version takes only matrices, and works in bfloat16, which most processors emulate.
"""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARES_DECAY = 0.9, 0.99
_SMALLEST_MATRIX = 4
_ADAM_SIZE = 0.2  # the usual root mean square of Adam's steps, so that one learning rate suits both


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with every singular value brought near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Optimizer):
    """Biases and other thin parameters take Adam's step."""

    def __init__(self, parameters: list[torch.nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 1e-3})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for weights in self.param_groups[0]["params"]:
            state, gradient = self.state[weights], weights.grad
            if not state:
                state["step"] = torch.zeros(())
                state["mean"], state["squares"] = (torch.zeros_like(weights) for _ in range(2))
            step = float(state["step"].add_(1))
            mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
            if weights.ndim > 1 and min(weights.shape[:2]) >= _SMALLEST_MATRIX:
                direction = orthogonalised(gradient.lerp(mean, _MOMENTUM).flatten(1))
                size = _ADAM_SIZE * max(direction.shape) ** 0.5
                weights.sub_(direction.reshape(weights.shape), alpha=rate * size)
            else:
                squares = state["squares"].lerp_(gradient.square(), 1 - _SQUARES_DECAY)
                spread = (squares / (1 - _SQUARES_DECAY**step)).sqrt_().add_(1e-6)
                weights.addcdiv_(mean, spread, value=-rate / (1 - _MOMENTUM**step))
