import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from sc2agents import UsageError, losses
from sc2agents.returns import generalised_advantages, horizon, n_step_returns, vtrace


def column(*values):
    return torch.tensor(values)[:, None]


def test_gae_by_hand():
    # Errors: 1 + 0.5 * 2 - 1 = 1, then 0 + 0.5 * 4 - 2 = 0, then 3 + 0 - 4 = -1.
    advantages = generalised_advantages(
        column(1.0, 0, 3), column(0.5, 0.5, 0), column(1.0, 2, 4, 99), column(*[True] * 3), lam=0.5
    )
    assert_close(advantages, column(1 - 0.25**2, -0.25, -1))


def test_a_time_out_bootstraps_from_its_last_observation_and_from_nothing_later():
    live = column(True, False, True)
    advantages = generalised_advantages(
        column(1.0, 0, 100), column(0.9, 0.9, 0.9), column(0.0, 10, 50, 50), live, lam=1
    )
    assert_close(advantages[:2], column(10.0, 0))


@given(st.integers(0, 1000), st.integers(1, 6), st.floats(0.5, 2), st.floats(0.5, 2))
def test_vtrace_equals_the_papers_sum(seed, steps, max_rho, max_c):
    random = torch.Generator().manual_seed(seed)
    rewards, values = torch.randn(steps, generator=random), torch.randn(steps + 1, generator=random)
    discounts = 0.9 * (torch.rand(steps, generator=random) > 0.2)
    ratios = torch.randn(steps, generator=random).exp()
    rho, c = ratios.clamp(max=max_rho), ratios.clamp(max=max_c)
    slow = values.clone()
    for s in range(steps):
        for t in range(s, steps):
            delta = rho[t] * (rewards[t] + discounts[t] * values[t + 1] - values[t])
            slow[s] += discounts[s:t].prod() * c[s:t].prod() * delta

    parts = (rewards, discounts, values, torch.ones(steps, dtype=torch.bool), ratios)
    targets, advantages = vtrace(*(part[:, None] for part in parts), 1.0, max_rho, max_c)
    assert_close(targets[:, 0], slow[:-1])
    assert_close(advantages[:, 0], rho * (rewards + discounts * slow[1:] - values[:-1]))


def test_n_step_returns_stop_at_deaths_time_outs_and_the_rollouts_end():
    # Step 1 is terminal and step 4 times out; steps 2 and 5 are their resets.
    live = column(True, True, False, True, True, False, True)
    total, discount, length = n_step_returns(
        column(1.0, 2, 0, 4, 8, 0, 16), column(0.5, 0, 0.5, 0.5, 0.5, 0.5, 0.5), live, n=3
    )
    assert total[live].tolist() == [2, 2, 8, 8, 16]
    assert discount[live].tolist() == [0, 0, 0.25, 0.5, 0.5]
    assert length[live].tolist() == [2, 1, 2, 1, 1]


def test_on_policy_vtrace_is_gae_also_across_the_ends_of_episodes():
    random = torch.Generator().manual_seed(0)
    rewards, discounts, rolls = torch.rand(3, 6, 8, generator=random)
    parts = rewards, discounts, torch.rand(7, 8, generator=random), rolls > 0.3
    expected = generalised_advantages(*parts, lam=0.7)
    targets, advantages = vtrace(*parts, torch.ones(6, 8), lam=0.7)
    assert_close(advantages, expected)
    assert_close(targets, parts[2][:-1] + expected)


def test_the_horizon_is_a_third_of_an_episode():
    assert [horizon(steps) for steps in (1, 240, 840, 1800)] == [2, 80, 280, 600]


@pytest.mark.parametrize(
    ("function", "rows", "others"),
    [
        (generalised_advantages, (3, 3, 4), [0.9]),
        (vtrace, (3, 3, 4), [torch.ones(3, 3)]),
        (n_step_returns, (3, 3), [2]),
        (losses.policy_gradient_loss, (3, 3), []),
        (losses.clipped_surrogate_loss, (3, 3), [0.2]),
        (losses.standardised, (3,), []),
        (losses.value_loss, (3,), []),
    ],
)
def test_a_tensor_that_would_broadcast_is_refused_by_name(function, rows, others):
    given, live = [torch.ones(count, 3) for count in rows], torch.ones(3, 3, dtype=torch.bool)
    function(*given, live, *others)
    for index, right in enumerate(given):
        for wrong in (right[0], right[..., None], right[:, :1], right[:-1]):
            with pytest.raises(UsageError, match=r"has shape \[.*must be \[[34], 3\]"):
                function(*given[:index], wrong, *given[index + 1 :], live, *others)
