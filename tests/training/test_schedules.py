"""A schedule goes on from where it stood."""

import pytest
from toys import QUIET, Counter

import sc2agents
from sc2agents.optimiser import Optimiser
from sc2agents.runs.metrics import read_metrics

SMALL = {"games": 1, "unroll": 8, "eval_episodes": 0, **QUIET}
TWO_MAPS = "MoveToBeacon,DefeatRoaches"


def epsilons(folder):
    return [row["epsilon"] for row in read_metrics(folder)]


def watch_schedules(monkeypatch):
    """A list that gains the learning rate and `onward` at each step of an optimiser."""
    seen, minimise = [], Optimiser.minimise

    def watched(optimiser, loss, progress):
        seen.append((optimiser.rate_at(progress), optimiser.turn.onward(progress)))
        return minimise(optimiser, loss, progress)

    monkeypatch.setattr(Optimiser, "minimise", watched)
    return seen


def test_epsilon_does_not_rise_with_a_new_budget_or_after_init(tmp_path):
    run = tmp_path / "run"
    sc2agents.train(Counter, "dqn", out=run, steps=100, **SMALL)
    for steps in (150, 1000):
        sc2agents.train(Counter, resume=run, steps=steps, **QUIET)
    assert epsilons(run) == sorted(epsilons(run), reverse=True)
    for name, options, first in (("on", {}, 0.02), ("afresh", {"exploration_share": 0.5}, 1)):
        sc2agents.train(Counter, "dqn", init=run, out=tmp_path / name, steps=50, **SMALL | options)
        assert epsilons(tmp_path / name)[0] == pytest.approx(first)


def test_the_rate_rises_gently_and_the_entropy_bonus_stays_down(tmp_path, monkeypatch):
    sc2agents.train(Counter, "a2c", out=tmp_path, steps=40, learning_rate=0.01, **SMALL)
    seen = watch_schedules(monkeypatch)
    sc2agents.train(Counter, resume=tmp_path, steps=400, **QUIET)
    rates, onward = zip(*seen, strict=True)
    assert set(onward) == {1}
    assert rates[0] == 0 and rates[1] < 0.002
    assert max(rates) == pytest.approx(0.008, rel=0.05) and rates[-1] < 0.0005


@pytest.mark.parametrize(("env", "own_steps"), [("MoveToBeacon", 64), (TWO_MAPS, 128)])
def test_a_long_run_explores_as_a_short_one_does_whatever_its_later_budget(
    tmp_path, monkeypatch, env, own_steps
):
    seen = watch_schedules(monkeypatch)
    options = {"exploration_steps": 64, "detours": 0, "width": 8, "hidden_size": 8, **SMALL}
    sc2agents.train(env, out=tmp_path, steps=400, callbacks=[lambda *_: True], **options)
    stopped_after = len(seen)
    sc2agents.train(resume=tmp_path, steps=200, **QUIET)
    assert 8 * stopped_after < own_steps
    onward = [each for _, each in seen]
    assert onward == pytest.approx([min(8 * n / own_steps, 1) for n in range(len(seen))], abs=0.05)
    assert onward[-1] == 1
