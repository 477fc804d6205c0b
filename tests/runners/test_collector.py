import functools

import torch
from toys import Counter, collect, trainer


class Breaks(Counter):
    """Its second episode breaks down at the second step."""

    def step(self, action):
        obs, reward, terminated, truncated, _ = super().step(action)
        fault = (self.episode, self.t) == (1, 2)
        return obs, reward, terminated, truncated or fault, {"fault": fault}


def test_no_transition_joins_two_episodes():
    rollout = collect(trainer(Counter, games=2, unroll=14))
    seen = rollout.inputs["observation"]
    assert ((seen[1:] - seen[:-1])[rollout.live] == torch.tensor([0.0, 1.0])).all()
    assert rollout.live[:, 0].sum() == 2 + 3 + 5 + 1
    assert torch.equal(rollout.first, seen[..., 1] == 0)
    assert rollout.scores[rollout.terminated].tolist() == [2, 2, 3, 3, 5, 5]


def test_a_time_out_is_not_terminal():
    rollout = collect(trainer(functools.partial(Counter, times_out=True), games=1, unroll=14))
    assert not rollout.terminated.any()
    assert rollout.scores[~rollout.scores.isnan()].tolist() == [2, 3, 5]


def test_the_deadline_is_terminal_only_for_an_agent_that_sees_the_clock():
    for clock in (False, True):
        rollout = collect(
            trainer("MoveToBeacon", games=1, unroll=5, step_mul=640, clock=clock, waits=False)
        )
        assert rollout.terminated.sum() == clock


def test_a_broken_game_is_counted_but_neither_scored_nor_terminal(monkeypatch):
    monkeypatch.setattr("sc2agents.envs.checks.SC2Env", Breaks)
    rollout = collect(trainer(Breaks, games=1, unroll=12))
    assert rollout.faults.sum() == 1
    assert not (rollout.faults & (rollout.live | rollout.terminated)).any()
    assert rollout.scores[~rollout.scores.isnan()].tolist() == [2, 5]


def test_games_are_staggered_and_the_cut_episodes_are_not_scored():
    rollout = collect(trainer("MoveToBeacon", games=4, unroll=40, step_mul=96, recipe="layers"))
    ends = (~rollout.scores.isnan()).float().argmax(0)
    assert ends.tolist() == [19, 25, 30, 35]  # an episode is 20 steps long
    assert not rollout.terminated.any()
