import itertools

import pytest
import torch
from torch.testing import assert_close

from sc2agents.distributions import Categorical, Crossed, Grid, Pointer, Policy, draw

# Function 0 takes nothing, 1 takes the first argument, and 2 takes both.
USES = torch.tensor([[1, 0, 0], [1, 1, 0], [1, 1, 1]], dtype=torch.bool)


def policy_of(logits, rows):
    first, *others = (Categorical(head.expand(rows, -1)) for head in logits)
    return Policy(first, lambda _: others, USES)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("legal_count", [1, 2, 7056])
def test_masking_is_finite_and_gives_illegal_entries_no_gradient(dtype, legal_count):
    logits = torch.full((1, 7056), 1e4, dtype=dtype)
    logits[0, :2] = -1e4
    logits.requires_grad_()
    head = Categorical(logits, torch.arange(7056)[None] < legal_count)
    choice = head.sample(None)
    log_prob, entropy = head.log_prob_and_entropy(choice)
    (log_prob + entropy).sum().backward()
    assert choice < legal_count and head.mode() < legal_count and head.uniform(None) < legal_count
    assert log_prob.isfinite() and entropy.isfinite() and logits.grad.isfinite().all()
    assert not logits.grad[0, legal_count:].any()


def test_the_hand_written_gradient_equals_autograds():
    torch.manual_seed(0)
    logits, choice = torch.randn(5, 9, requires_grad=True), torch.randint(9, (5,))
    reference, weights = torch.distributions.Categorical(logits=logits), torch.randn(2, 5)
    ours = torch.stack(Categorical(logits).log_prob_and_entropy(choice))
    theirs = torch.stack([reference.log_prob(choice), reference.entropy()])
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(both, logits, weights) for both in (ours, theirs)))


def test_draw_follows_the_weights_and_never_picks_a_zero():
    weights = torch.tensor([0.0, 1, 0, 3, 0])
    counts = draw(weights.expand(40_000, -1), torch.Generator().manual_seed(0)).bincount(
        minlength=5
    )
    assert not counts[weights == 0].any()
    assert_close(counts / 40_000, weights / 4, atol=0.01, rtol=0)


def test_distinct_actions_sum_to_one_and_unused_arguments_change_nothing():
    torch.manual_seed(0)
    actions = torch.tensor(list(itertools.product(range(3), range(4), range(5))))
    policy = policy_of([torch.randn(size) for size in (3, 4, 5)], len(actions))
    canonical = actions * USES[actions[:, 0]]
    assert_close(policy.evaluate(actions), policy.evaluate(canonical))
    distinct = (actions == canonical).all(1)
    assert_close(policy.evaluate(actions)[0][distinct].exp().sum(), torch.tensor(1.0))


def test_the_entropy_bonus_alone_leaves_the_functions_uniform():
    torch.manual_seed(0)
    logits = [torch.randn(size, requires_grad=True) for size in (3, 100, 100)]
    optimiser = torch.optim.SGD(logits, lr=1)
    for _ in range(100):
        policy = policy_of(logits, 16)
        optimiser.zero_grad()
        (-policy.evaluate(policy.sample()[0])[1].mean()).backward()
        optimiser.step()
    assert_close(logits[0].softmax(0), torch.full((3,), 1 / 3), atol=1e-3, rtol=0)


def test_a_pointer_sums_every_way_of_clicking_a_pixel():
    torch.manual_seed(0)
    target = Categorical(torch.randn(4).expand(20_000, -1))
    ground = Grid(torch.randn(2, 3).expand(20_000, -1, -1))
    pointer = Pointer(target, torch.tensor([5, 5, 1]).expand(20_000, -1), ground)
    probs = pointer.probs()[0]
    assert_close(probs.sum(), torch.tensor(1.0))
    assert_close(pointer.log_prob(torch.arange(20_000) % 9)[:9].exp(), probs)
    assert_close(pointer.sample(None).bincount() / 20_000, probs, atol=0.015, rtol=0)


def test_a_pointers_mode_is_its_likeliest_pixel():
    torch.manual_seed(0)
    ground = Grid(3 * torch.randn(500, 2, 4))
    pointer = Pointer(Categorical(2 * torch.randn(500, 6)), torch.randint(16, (500, 5)), ground)
    assert pointer.mode().equal(pointer.probs().argmax(1))


def test_without_ground_entropy_the_bonus_leaves_the_grounds_aim_alone():
    for counts in (True, False):
        axes = torch.randn(1, 2, 4, generator=torch.Generator().manual_seed(0)).requires_grad_()
        target = Categorical(torch.zeros(1, 2, requires_grad=True))
        pointer = Pointer(target, torch.tensor([[5]]), Grid(axes), counts)
        log_prob, entropy = pointer.log_prob_and_entropy(torch.tensor([5]))
        entropy.backward()
        assert (axes.grad is not None) == counts
        torch.testing.assert_close(log_prob.exp(), pointer.probs()[:, 5])


def test_rows_and_columns_give_what_a_logit_for_each_pixel_would():
    torch.manual_seed(0)
    axes, choice = torch.randn(6, 2, 4, requires_grad=True), torch.randint(16, (6,))
    crossed = Crossed(axes)
    ours = torch.stack(crossed.log_prob_and_entropy(choice))
    dense = torch.stack(Categorical(crossed.logits).log_prob_and_entropy(choice))
    assert_close(ours, dense)
    assert_close(*(torch.autograd.grad(both.sum(), axes) for both in (ours, dense)))
    assert_close(crossed.probs(), Grid(axes).probs())
