"""One run, and one agent, for several maps."""

import json

import pytest
import torch
from toys import trainer

import sc2agents
from sc2agents import UsageError
from sc2agents.compare import table
from sc2agents.runners.serial import SerialRunner
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.training.trainer import planned
from sc2gym.spec import MINIGAMES

MAPS = ["MoveToBeacon", "DefeatRoaches"]
SMALL = {"games": 4, "unroll": 8, "width": 8, "hidden_size": 16, "screen_size": 24}
QUICK = SMALL | {"eval_episodes": 2, "progress": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps") / "run"
    sc2agents.train(MAPS, steps=1024, out=folder, eval_every=1000, **QUICK)
    return folder


def test_each_map_has_its_own_discount_and_scale_and_the_policy_is_not_told():
    built = trainer("MoveToBeacon,CollectMineralsAndGas", **SMALL)
    network, runner = built.run.learner.network, SerialRunner(built.run.learner, built.plan)
    gamma, horizons = built.run.config.learner.gamma, {}
    for _ in range(40):
        [report] = runner.advance(0.0)
        each_step = runner.rollout.discounts(gamma) ** (1 / runner.rollout.waits)
        horizons[report.map_index] = 1 / (1 - float(each_step.max()))
    assert horizons == pytest.approx({0: 240 / 3, 1: 840 / 3}, rel=0.01)
    assert network.return_scale.updates.tolist() == [20, 20]
    assert network.return_scale.values[1] > 10 * network.return_scale.values[0]

    inputs = {name: rows[0] for name, rows in runner.rollout.inputs.items()}
    first, second = (network(inputs, map_index=index) for index in (0, 1))
    assert torch.equal(first.policy.first.logits, second.policy.first.logits)
    assert not torch.allclose(first.value, second.value)
    assert network.interface.inputs_of("clock")[0].scale == 6720


def test_popart_keeps_the_values_of_every_map():
    network = trainer(",".join(MAPS), **SMALL).run.learner.network
    scale, summary = network.return_scale, torch.randn(3, 16)
    scale.map_index = 1
    scale.track(torch.ones(4))
    before = network.critic(summary) * scale.values
    scale.track(torch.full([4], 100.0), keep_values=True)
    assert scale.values[0] == 1 and scale.values[1] > 50
    torch.testing.assert_close(network.critic(summary) * scale.values, before)


def test_the_recipe_adds_up_steps_and_joins_functions():
    alone = [planned(env=name, recipe="masked") for name in MAPS]
    both = planned(env=",".join(MAPS), recipe="masked")
    assert both.run.steps == sum(each.run.steps for each in alone)
    assert set(both.interface.functions) == {f for each in alone for f in each.interface.functions}
    assert planned(env="all").maps == tuple(MINIGAMES)


def test_the_log_the_final_score_and_a_report_have_each_map(run):
    rows, scores = read_metrics(run), RunFolder(run).read_status()["evaluation"]
    assert [score["env"] for score in scores] == MAPS
    assert {row["score"] for row in rows} == {None}
    scored = [sum(row.get(f"scored/{name}", 0) for row in rows) for name in MAPS]
    assert min(scored) > 0 and sum(scored) == rows[-1]["episodes"]
    by_map = [rows[-1][f"eval_score/{name}"] for name in MAPS]
    assert min(by_map) <= rows[-1]["eval_score"] <= max(by_map)
    assert {row["env"]: row["mean"] for row in table(run)} == pytest.approx(
        {score["env"]: score["mean"] for score in scores}
    )


def test_it_is_not_pooled_with_a_run_of_one_map(run, tmp_path):
    gamma = RunFolder(run).read_config().learner.gamma
    sc2agents.train(MAPS[0], steps=1024, seed=1, gamma=gamma, out=tmp_path, **QUICK)
    assert [row["env"] for row in table(run, tmp_path)].count(MAPS[0]) == 2


def test_eval_and_watch_give_each_map(run, cli, tmp_path):
    assert cli("eval", run, "--episodes=2", f"--json={tmp_path}/scores.json")[0] == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    stored = RunFolder(run).read_status()["evaluation"]
    assert [score["scores"] for score in scores] == [score["scores"] for score in stored]
    status, printed = cli("watch", run, f"--out={tmp_path}/page.html")
    assert status == 0 and printed.count("Score ") == 2
    assert {path.name for path in tmp_path.glob("*.html")} == {f"page-{m}.html" for m in MAPS}


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "a2c", "learners": 2},
        {"algo": "a3c", "actors": 2},
        {"algo": "ppo"},
        {"algo": "impala", "actors": 2, "games_per_actor": 2},
        {"teacher": "scripted", "learners": 2},
    ],
    ids=str,
)
def test_every_actor_critic_learns_each_map_and_resumes(tmp_path, options):
    options = QUICK | {"eval_episodes": 0} | options
    sc2agents.train(MAPS, steps=256, out=tmp_path, **options)
    before = sc2agents.load(tmp_path).network.return_scale.updates
    alone = (
        {"learners": 1} if "learners" in options else {"actors": 1} if "actors" in options else {}
    )
    after = sc2agents.train(resume=tmp_path, steps=512, **alone).network.return_scale.updates
    assert (before > 0).all() and (after > before).all()


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("MoveToBeacon,CartPole-v1", {}, "Unknown map 'CartPole-v1'"),
        ("MoveToBeacon,MoveToBeacon", {}, "each map once"),
        ("all", {"algo": "dqn"}, "one map at a time"),
        ("all", {"backend": "sc2"}, "need the simulator"),
        ("all", {"teacher": {"MoveToBeacon": "scripted"}}, "CollectMineralShards has no teacher"),
    ],
)
def test_what_cannot_share_a_run_is_refused(tmp_path, env, options, message):
    with pytest.raises(UsageError, match=message):
        sc2agents.train(env, out=tmp_path / "run", **QUICK | options)
    assert not (tmp_path / "run").exists()
