import itertools
import json

import numpy as np
import pytest
import torch
from logs import corridor, corridor_values, write_log

import sc2agents
from sc2agents.offline import estimators

GAMMA = 0.9


def test_estimates_worked_by_hand():
    ratios, rewards, lengths = np.array([2, 1.5, 1.0]), np.array([1, 2, 6.0]), np.array([2, 1])
    weights = estimators.episode_weights(ratios, lengths)
    assert weights == pytest.approx([0.75, 0.25])
    assert estimators.effective_sample_size(weights) == pytest.approx(1.6)
    assert estimators.weighted_importance_sampling(ratios, rewards, lengths, 0.5) == pytest.approx(
        3
    )
    waiting = np.array([0.25, 0.5, 0.5])  # the first step lasts twice as long
    assert estimators.discounted_returns(rewards, lengths, waiting) == pytest.approx([1.5, 6])
    # Step 0 has weights 2/3 and 1/3. At step 1, the ended episode keeps its 1 beside a 3.
    q, v = np.array([1, 1, 3.0]), np.array([2, 3, 4.0])
    by_hand = (2 + 4) / 2 + 1 / 3 * (6 - 3) + 0.5 * (3 / 4 * (2 - 1) + 2 / 3 * 3)
    assert estimators.doubly_robust(ratios, rewards, q, v, lengths, 0.5) == pytest.approx(by_hand)


def test_weights_that_vanish_or_overflow():
    ones, lengths = np.ones(4000), np.array([2000, 2000])
    assert estimators.episode_weights(10 * ones, lengths) == pytest.approx([0.5, 0.5])
    assert estimators.weighted_importance_sampling(0 * ones, ones, lengths, 1) is None
    assert estimators.effective_sample_size(estimators.episode_weights(0 * ones, lengths)) == 0
    assert estimators.doubly_robust(0 * ones, ones, ones, 7 * ones, lengths, 1) == 7


@pytest.mark.parametrize("forward", [(0.9, 0.8, 0.7), (1, 1, 1)])
def test_estimates_recover_a_known_value(forward):
    episodes = corridor(np.random.default_rng(0), 0.5, 6000)
    states, actions, rewards, _ = map(np.array, zip(*itertools.chain(*episodes), strict=True))
    cells, lengths = states.argmax(1), np.array([len(steps) for steps in episodes])
    ratios = np.where(actions, np.take(forward, cells), 1 - np.take(forward, cells)) / 0.5
    q, v = corridor_values(forward, GAMMA)
    truth = pytest.approx(v[0], abs=0.06)
    assert estimators.weighted_importance_sampling(ratios, rewards, lengths, GAMMA) == truth
    # Either the ratios or the model may be wrong.
    for weights, error in ((ratios, 0), (ratios, 2), (np.ones_like(ratios), 0)):
        model = q[cells, actions] + error, v[cells] + error
        assert estimators.doubly_robust(weights, rewards, *model, lengths, GAMMA) == truth


@pytest.mark.parametrize("algo", ["bc", "bcq"])
def test_a_run_reports_its_own_agents_value(tmp_path, algo):
    log = write_log(tmp_path / "log.csv", corridor(np.random.default_rng(1), 0.625, 3000))
    options = {"steps": 200, "gamma": GAMMA, "validation_share": 0.5, "hidden_size": 32}
    agent = sc2agents.train_offline(log, algo, out=tmp_path / "run", progress=False, **options)
    if algo == "bcq":
        forward = agent.act(np.eye(3))
        assert forward.tolist() == [1, 1, 1]
    else:
        forward = agent.network({"observation": torch.eye(3)}).policy.first.probs()[:, 1].tolist()
        assert forward == pytest.approx([0.625] * 3, abs=0.06)
    estimates = json.loads((tmp_path / "run" / "run.json").read_text())["estimates"]
    truth = pytest.approx(corridor_values(forward, GAMMA)[1][0], abs=0.08)
    assert estimates["weighted_importance_sampling"] == truth
    assert estimates["doubly_robust"] == truth
    followed = 0.625**3 if algo == "bcq" else 1
    assert estimates["effective_sample_size"] == pytest.approx(1500 * followed, rel=0.1)
