import numpy as np
import pytest
import torch
from toys import trainer

import sc2agents
from sc2agents import UsageError
from sc2agents.runners.collector import Collector
from sc2agents.runners.teacher import HandoverRunner, LessonRunner
from sc2agents.runs.metrics import read_metrics
from sc2agents.training.teaching import teachers_of
from sc2agents.training.trainer import planned
from sc2gym.spec import MINIGAMES

SMALL = {"games": 4, "unroll": 4, "eval_episodes": 0, "progress": False}


def taught(env, out, **options):
    return sc2agents.train(env, out=out, **SMALL | {"teacher": "scripted"} | options)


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
    with pytest.raises(UsageError, match="The teacher sets screen,"):
        taught("MoveToBeacon", tmp_path, fixed_arguments=["screen"], steps=64)


@pytest.mark.parametrize("recipe", ["unmasked", "units", "layers"])
def test_a_stored_teacher_sees_its_students_games_as_it_would_its_own(tmp_path, recipe):
    """The student's pixels are three times as fine, so that every move has an exact twin."""
    options = {"recipe": recipe, "screen_size": 16, "functions": "select_army,Move_screen"}
    teacher = sc2agents.train(
        "MoveToBeacon", out=tmp_path, steps=32, recurrent=True, **SMALL | options
    )
    built = trainer("MoveToBeacon", teacher=str(tmp_path), games=1, vary_rules=False)
    collector, interface = Collector(built.plan), built.plan.interface
    tutor = teachers_of(built.run.config, None)[0](collector, 5)
    env, advised, own = teacher.make_env(), [], []
    teacher.seed(5)
    seen = env.reset(seed=built.plan.seed)[0]
    for step in range(12):
        own.append(teacher.act(seen))
        advised.append((actions := tutor.advise(np.array([step == 0])))[0])
        tutor.note(actions)
        collector.observations = collector.envs.step(actions)[0]
        seen = env.step(own[-1])[0]
    advised, own = np.array(advised), np.array(own)
    assert advised.shape[1:] == interface.action_shape and len(set(own[:, 0])) > 1
    assert (advised[:, 0] == own[:, 0]).all() and (advised[:, 1:3] // 3 == own[:, 1:3]).all()


@pytest.mark.parametrize("env", ["MoveToBeacon", "CartPole-v1"])
@pytest.mark.parametrize("greedy", [False, True])
def test_only_a_greedy_teachers_advice_owes_nothing_to_its_seed(tmp_path, env, greedy):
    sc2agents.train(env, out=tmp_path, steps=16, **SMALL)
    built = trainer(env, teacher=str(tmp_path), teacher_greedy=greedy, games=16)
    (teacher,) = teachers_of(built.run.config, None)
    advice = [teacher(Collector(built.plan), seed).advise(np.ones(16, bool)) for seed in (1, 2)]
    assert np.array_equal(*advice) == greedy


def test_each_map_may_have_its_own_teacher_and_results_name_it(tmp_path):
    teachers = {"MoveToBeacon": "pretrained-layers", "other": "scripted"}
    agent = taught("MoveToBeacon,DefeatRoaches", tmp_path, teacher=teachers, steps=64)
    assert not agent.config.game.unit_list
    named = [sc2agents.evaluate(agent, 1, env=name).teacher for name in agent.maps]
    assert named == ["pretrained-layers", "scripted"]


def test_an_agent_teaches_on_any_environment_and_need_not_outlast_its_lessons(tmp_path):
    teacher = tmp_path / "teacher"
    sc2agents.train("CartPole-v1", out=teacher, steps=16, **SMALL)
    taught("CartPole-v1", tmp_path / "run", teacher=teacher, steps=64, teacher_steps=32, width=8)
    teacher.rename(tmp_path / "gone")
    sc2agents.train(resume=tmp_path / "run", steps=96)
    assert phases(tmp_path / "run")[:2] == ["lesson"] * 2 and phases(tmp_path / "run")[-1] == "rl"
    with pytest.raises(UsageError, match="cannot play MoveToBeacon"):
        taught("MoveToBeacon", tmp_path / "other", teacher=tmp_path / "gone")


@pytest.mark.parametrize(("teachers_size", "misses"), [(48, [0, 2, 1]), (24, [0, 0, 1])])
def test_a_click_beside_an_object_is_taken_for_a_click_on_it(tmp_path, teachers_size, misses):
    sc2agents.train(out=tmp_path, steps=16, screen_size=teachers_size, **SMALL)
    built = trainer("MoveToBeacon", games=3, unroll=1, teacher=str(tmp_path), teacher_steps=3)
    runner = LessonRunner(built.run.learner, built.plan, built.teachers)
    collector = runner.collector.collectors[0]
    inputs = built.plan.interface.pack(collector.observations)
    inputs = {name: torch.tensor(part) for name, part in inputs.items()}
    row = (inputs["objects/roles"] == 3).int().argmax(1)  # the one neutral object
    beacon = inputs["objects/targets"][torch.arange(3), 0, 1, row]
    functions, heads = built.plan.interface.functions, built.plan.interface.heads
    label, screen = (
        torch.zeros(3, len(heads), dtype=torch.int64),
        [h.name for h in heads].index("screen"),
    )
    label[:, 0] = torch.tensor(
        [functions.index(f) for f in ("Move_screen",) * 2 + ("select_point",)]
    )
    label[:, screen] = beacon + torch.tensor([49, 2, 1])
    aimed = runner._aimed_at_rows(label, inputs, runner.tutors[0])
    assert (aimed[:, screen] - beacon).tolist() == misses
