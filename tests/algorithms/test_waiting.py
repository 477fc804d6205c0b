"""An agent that waits is discounted, centred and counted by game time."""

import dataclasses

import pytest
import torch
from torch.testing import assert_close
from toys import collect, trainer

import sc2agents
from sc2agents.algorithms.actor_critic import ActorCriticOptions, on_pace
from sc2agents.returns import td_errors
from sc2agents.runners.runner import Report
from sc2agents.runs.metrics import read_metrics
from sc2gym import spec

SMALL = {"games": 4, "width": 8, "hidden_size": 16}


def test_a_wait_is_worth_what_its_steps_would_be():
    rollout = dataclasses.replace(
        collect(trainer("MoveToBeacon", unroll=1, **SMALL)),
        rewards=torch.tensor([[3.0, 4.0, 8.0, 8.0]]),
        waits=torch.tensor([[1.0, 2.0, 4.0, 4.0]]),
        terminated=torch.tensor([[False, False, False, True]]),
    )
    rewards, discounts = rollout.discounted(0.5)
    assert rewards.tolist() == [[3, 2 + 1, 2 + 1 + 0.5 + 0.25, 3.75]]
    assert discounts.tolist() == [[0.5, 0.25, 0.0625, 0]]
    assert rollout.discounted(1)[0].tolist() == [[3, 4, 8, 8]]
    assert rollout.discounted(0)[0].tolist() == [[3, 2, 2, 2]]
    hasty = dataclasses.replace(rollout, haste=2 * rollout.haste)
    assert_close(hasty.discounted(0.5), rollout.discounted(0.25))


def test_a_critic_that_lags_favours_no_wait():
    waits, live = torch.tensor([[1.0, 4.0, 16.0, 2.0]]), torch.tensor([[True, True, True, False]])
    luck, values, discounts = torch.tensor([[1.0, -3, 2, 99]]), torch.zeros(2, 4), torch.ones(1, 4)
    rewards = on_pace(5 * waits + luck, discounts, values, live, waits)
    assert td_errors(rewards, discounts, values, live).tolist() == [[1, -3, 2, 0]]


def test_the_entropy_bonus_falls_to_its_final_share():
    options = ActorCriticOptions(entropy_weight=2, final_entropy_weight=0.25)
    assert [options.entropy_weight_at(progress) for progress in (0, 0.5, 1, 2)] == [
        2,
        1.25,
        0.5,
        0.5,
    ]


def test_the_waits_of_an_episode_add_up_to_its_length():
    built = trainer("MoveToBeacon", unroll=400, detours=0, **SMALL)
    rollout = collect(built)
    asked = torch.tensor(spec.WAITS)[rollout.actions[..., -1]]
    going_on = rollout.live & ~rollout.terminated
    assert torch.equal(rollout.waits[going_on], asked[going_on].float()) and asked.max() == 16
    for game in range(4):
        # Each game's first episode is cut short, so take its second.
        start, stop = rollout.first[:, game].nonzero()[1:3, 0]
        assert (rollout.waits * rollout.live)[start:stop, game].sum() == 240
    cuts = [
        (rollout.waits * rollout.live)[: rollout.first[:, game].nonzero()[1, 0], game].sum()
        for game in (1, 2, 3)
    ]
    assert all(0 <= cut - 60 * game <= 32 for game, cut in enumerate(cuts, 1))


@pytest.mark.parametrize("waits", [False, True])
def test_steps_count_decisions_and_game_loops_count_time(tmp_path, waits):
    sc2agents.train(out=tmp_path, steps=200, waits=waits, eval_episodes=0, **SMALL)
    last = read_metrics(tmp_path)[-1]
    assert 200 <= last["steps"] < 240
    assert (
        last["game_loops"] > 12 * last["steps"]
        if waits
        else last["game_loops"] == 8 * last["steps"]
    )


def test_a_detour_is_the_priors_and_is_counted_but_neither_learned_from_nor_scored():
    built = trainer("MoveToBeacon", unroll=600, detours=0.05, waits=False, **SMALL)
    built.run.learner.network.body.chooser.function.bias.data[0] = 50  # only ever no_op
    rollout = collect(built)
    played, is_own = ~rollout.first[1:], rollout.actions[..., 0] == 0
    assert is_own[rollout.live].all() and torch.equal(rollout.live[:, ::2], played[:, ::2])
    detours = (played & ~rollout.live)[:, 1::2]
    assert 0.2 < detours.float().mean() < 0.4 and is_own[:, 1::2][detours].float().mean() < 0.3
    assert (~rollout.scores.isnan()).any(0).tolist() == [True, False, True, False]
    assert Report.of(rollout, {}).steps == played.sum()
