"""Each term of the loss, against numbers worked by hand."""

import types

import pytest
import torch

from sc2agents import group, losses
from sc2agents.algorithms.actor_critic import (
    ActorCriticOptions,
    on_pace,
    scaled_advantages,
    total_loss,
)
from sc2agents.networks.network import Replayed

LIVE = torch.tensor([[True, True, False]])


def row(*values):
    return torch.tensor([[*values, 99.0]], requires_grad=True)


def value_and_gradient(loss, of):
    return loss.item(), *torch.autograd.grad(loss, of)[0][0].tolist()


def test_the_policy_gradient():
    log_probs = row(-1.0, -2.0)
    loss = losses.policy_gradient_loss(log_probs, row(4.0, -6.0), LIVE)
    assert value_and_gradient(loss, log_probs) == (-4, -2, 3, 0)


def test_the_clipped_surrogate():
    ratios, live = torch.tensor([[1.5, 0.5, 1.5, 0.5]], requires_grad=True), torch.ones(1, 4) > 0
    loss = losses.clipped_surrogate_loss(ratios, torch.tensor([[1.0, 1, -1, -1]]), live, 0.2)
    expected = -(1.2 + 0.5 - 1.5 - 0.8) / 4, 0, -0.25, 0.25, 0
    assert value_and_gradient(loss, ratios) == pytest.approx(expected)


@pytest.mark.parametrize(("weight", "least", "factor"), [(3, 0, 3), (3, 1, 3), (3, 20, 4)])
def test_the_critics_weight_is_raised_to_the_least_but_takes_no_gradient(weight, least, factor):
    errors = row(2.0, -4.0)  # whose loss is 5
    loss = losses.critic_term(losses.value_loss(errors, LIVE), weight, least)
    assert value_and_gradient(loss, errors) == pytest.approx((5 * factor, factor, -2 * factor, 0))


def test_advantages_are_scaled_or_standardised():
    rollout = types.SimpleNamespace(live=LIVE)
    for standardises, expected in ((False, [1, 5]), (True, [-1, 1])):
        options = ActorCriticOptions(standardise_advantages=standardises)
        scaled = scaled_advantages(row(2.0, 10.0), rollout, torch.tensor(2.0), options)
        assert scaled[LIVE].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_refusal_counts_against_a_calls_aim_and_not_against_its_function():
    rollout = types.SimpleNamespace(
        actions=torch.tensor([[3, 3, 3, 3, 3, 5, 6]])[..., None],
        refused=torch.tensor([[1, 0, 0, 0, 1, 1, 0]]) > 0,
        live=torch.tensor([[1, 1, 1, 1, 0, 1, 1]]) > 0,
    )
    options = ActorCriticOptions(refusal_weight=4)
    advantages = scaled_advantages(torch.zeros(1, 7), rollout, torch.tensor(1.0), options)
    assert advantages[rollout.live].tolist() == [-3, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("live", [[True, False], [True, True], [False, False]])
def test_one_or_equal_or_no_steps_give_no_nan(live):
    same, live = torch.full([1, 2], 3.0), torch.tensor([live])
    assert not losses.standardised(same, live)[live].any()
    assert losses.standardised(same, live).isfinite().all()
    assert on_pace(same, same, torch.zeros(2, 2), live, same).isfinite().all()


def test_the_whole_loss():
    now = Replayed(None, entropies=row(1.0, 5.0), values=row(7.0, 1.0), state=None)
    options = ActorCriticOptions(value_weight=2, entropy_weight=1, final_entropy_weight=0)
    scale, policy = torch.tensor(2.0), torch.tensor(10.0)
    loss, _ = total_loss(policy, now, row(3.0, 9.0), LIVE, scale, options, progress=0.5)
    assert loss.item() == 10 + 2 * 5 - 0.5 * 3


def test_a_learners_mean_is_the_whole_batchs_and_its_gradient_is_ready_to_average():
    other = torch.tensor([14.0, 3])  # the sum and count of the second learner's steps
    own = row(2.0, 4.0)
    with group.learning_in(types.SimpleNamespace(rank=0, size=2, total=lambda part: part + other)):
        mean = losses.live_mean(own, LIVE)
    assert value_and_gradient(mean, own) == pytest.approx((4, 2 / 5, 2 / 5, 0))
