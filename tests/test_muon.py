import pytest
import torch
from torch.testing import assert_close

from sc2agents.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_evens_out_the_singular_values_and_keeps_the_directions(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    evened = left.T @ orthogonalised(left * torch.logspace(-2, 0, 8) @ right) @ right.T
    assert_close(evened, torch.eye(8), atol=0.35, rtol=0)
    assert_close(evened, evened.diag().diag(), atol=1e-3, rtol=0)
    assert not orthogonalised(torch.zeros(shape)).any()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("rank", [1, 8, 128])
def test_rounding_blows_up_no_direction_that_the_gradient_lacks(scale, rank):
    torch.manual_seed(0)
    gradient = scale * torch.randn(128, rank) @ torch.randn(rank, 326)
    values = torch.linalg.svdvals(orthogonalised(gradient))
    assert (
        values[0] < 1.15 and values[: min(rank, 100)].min() > 0.7 and (values[rank:] < 0.01).all()
    )


def test_matrices_step_as_in_torchs_muon_and_vectors_as_in_its_adam():
    torch.manual_seed(0)
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in ((6, 9), 5)] for _ in "ab")
    rules = [
        Muon(ours),
        torch.optim.Muon(theirs[:1], weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(theirs[1:], betas=(0.9, 0.99), eps=1e-6),
    ]
    for _ in range(5):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for rule in rules:
            rule.step()
    # Both bring singular values only near 1, by different polynomials.
    assert torch.cosine_similarity(ours[0].flatten(), theirs[0].flatten(), 0) > 0.97
    assert ours[0].norm().item() == pytest.approx(theirs[0].norm().item(), rel=0.15)
    assert_close(ours[1], theirs[1])


def test_stacking_matrices_of_different_shapes_changes_no_step():
    torch.manual_seed(0)
    shapes = [(6, 9), (9, 5), (8, 4, 3, 3), (40, 4, 2), (96, 200), (130, 96), (2, 7)]
    together, apart = ([torch.zeros(shape, requires_grad=True) for shape in shapes] for _ in "ab")
    rules = [Muon(together), *(Muon([one]) for one in apart)]
    for _ in range(3):
        for one, other in zip(together, apart, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for rule in rules:
            rule.step()
    assert [len(stack.weights) for stack in rules[0].stacks] == [2, 4]
    assert_close(together, apart, atol=1e-7, rtol=1e-4)


def test_a_mean_that_another_worker_has_just_moved_makes_no_leap():
    bias = torch.zeros(3, requires_grad=True)
    bias.grad, rule = torch.zeros(3), Muon([bias])
    rule.step()
    rule.state[bias]["mean"] += 0.1  # its squares are still to come
    rule.step()
    assert bias.abs().max() < 0.004
