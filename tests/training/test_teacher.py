import pytest

import sc2agents
from sc2agents import UsageError
from sc2agents.runners.collector import Collector
from sc2agents.runners.teacher import HandoverRunner, LessonRunner
from sc2agents.runs.metrics import read_metrics
from sc2agents.training.trainer import planned
from sc2gym.spec import MINIGAMES

SMALL = {"games": 4, "unroll": 4, "eval_episodes": 0, "progress": False}


def taught(env, out, **options):
    return sc2agents.train(env, teacher="scripted", out=out, **SMALL | options)


def phases(run):
    return ["lesson" if "imitation_loss" in row else "rl" for row in read_metrics(run)]


@pytest.mark.parametrize("name", MINIGAMES)
def test_every_map_has_lessons_and_then_rl_within_the_budget(tmp_path, name):
    agent = taught(name, tmp_path, algo="a2c", steps=64, teacher_steps=48)
    assert phases(tmp_path)[:3] == ["lesson"] * 3
    assert phases(tmp_path)[-1] == "rl"
    assert 64 <= agent.train_steps < 64 + 16


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "ppo", "network": "compact", "recurrent": True},
        {"algo": "impala", "actors": 0},
        {"algo": "a3c", "actors": 1},
    ],
    ids=lambda options: options["algo"],
)
def test_each_algorithm_takes_over(tmp_path, options):
    taught("MoveToBeacon", tmp_path, steps=64, teacher_steps=32, **options)
    assert phases(tmp_path)[:3] == ["lesson", "lesson", "rl"]


def test_a_run_resumes_in_either_phase(tmp_path):
    taught("MoveToBeacon", tmp_path, algo="a2c", steps=32, teacher_steps=64)
    for steps in (96, 128):
        agent = sc2agents.train(resume=tmp_path, steps=steps, progress=False)
    assert phases(tmp_path) == ["lesson"] * 4 + ["rl"] * 4
    assert sc2agents.evaluate(agent, 1).to_dict()["teacher"] == "scripted"


def test_the_student_learns_and_keeps_its_score_through_the_handover(tmp_path):
    """A random agent scores about 1."""
    options = {"steps": 16_000, "teacher_steps": 12_000, "games": 16, "unroll": 8}
    assert sc2agents.evaluate(taught("MoveToBeacon", tmp_path, algo="a2c", **options), 5).mean > 6


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (0, 0.2)),
        ({"teacher": "scripted", "teacher_share": 1}, (0, 0.2)),
        ({"teacher": "scripted", "teacher_share": 0.5}, (0.1, 0.2)),
        ({"init": "pretrained-layers", "algo": "a2c"}, (0.1, 0.2)),
        ({"init": "pretrained", "recipe": "layers"}, (0.1, 0.2)),
        ({"init": "pretrained", "recipe": "layers", "standardise_advantages": False}, (0.1, 0)),
        ({"init": "pretrained", "ramp_share": 0, "least_value_loss": 1}, (0, 1)),
        ({"init": "pretrained-layers", "algo": "dqn"}, (0.1, None)),
    ],
    ids=str,
)
def test_rl_from_a_good_start_warms_up_and_keeps_its_critic(options, expected):
    settled = planned(env="CollectMineralsAndGas", **options).flat()
    assert (settled["ramp_share"], settled.get("least_value_loss")) == expected


def test_the_teacher_labels_states_that_the_student_reaches(tmp_path, monkeypatch):
    played, games_played_as_labelled = [], []
    fill, advance = Collector.fill, LessonRunner.advance

    def noting_play(collector, rollout, decide):
        fill(collector, rollout, decide)
        played.append(rollout.actions.clone())

    def noting_labels(runner, progress):
        reports = advance(runner, progress)
        games_played_as_labelled.append((runner.rollout.actions == played[-1]).all(2).all(0).sum())
        return reports

    monkeypatch.setattr(Collector, "fill", noting_play)
    monkeypatch.setattr(LessonRunner, "advance", noting_labels)
    taught("MoveToBeacon", tmp_path, algo="a2c", steps=64, teacher_steps=64)
    assert games_played_as_labelled == [4, 2, 0, 0]


def test_each_phase_has_its_own_progress():
    calls = []

    class Noting:
        def __init__(self, name):
            self.advance = lambda progress: calls.append((name, progress))
            self.close = lambda: calls.append((name, "closed"))

    runner = HandoverRunner(lambda: Noting("a"), lambda: Noting("b"), 0.5)
    for progress in (0.25, 0.5, 0.75):
        runner.advance(progress)
    runner.close()
    assert calls == [("a", 0.5), ("a", "closed"), ("b", 0), ("b", 0.5), ("b", "closed")]


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("MoveToBeacon", {"algo": "dqn"}, "Use a2c, a3c, ppo or impala"),
        ("CartPole-v1", {}, "full interface"),
        ("SC2MoveToBeacon-v0", {}, "full interface"),
        ("BuildMarines", {"screen_size": 16}, "cannot aim"),
    ],
)
def test_what_cannot_be_taught_is_refused(tmp_path, env, options, message):
    with pytest.raises(UsageError, match=message):
        taught(env, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_an_argument_that_the_teacher_needs_cannot_be_fixed(tmp_path):
    with pytest.raises(UsageError, match="The teacher sets screen_x"):
        taught("MoveToBeacon", tmp_path, fixed_arguments=["screen"], steps=64)
