import json
import signal

import numpy as np
import pytest
import torch
from logs import write_log

import sc2agents
from sc2agents import UsageError
from sc2agents.datasets.csv_log import read_csv
from sc2agents.datasets.episodes import Episode
from sc2agents.errors import Interrupted
from sc2agents.offline.sources import open_source
from sc2agents.offline.validation import Split, ValidatingRunner
from sc2agents.runners.dataset import stretches
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2gym.spec import WAITS

ABSENT = (0, 7, 8, 23)


def offline(data, algo, out=None, **options):
    options = {"progress": False, "eval_episodes": 0} | options
    return sc2agents.train_offline(data, algo, out=out, **options)


def random_log(path, features, actions, episodes=20):
    """Every reward is a cost, so an action that is never tried would look the best."""
    random = np.random.default_rng(0)

    def step():
        return random.normal(size=features).round(3).tolist(), random.choice(actions), -1, None

    return write_log(path, [[step() for _ in range(5)] for _ in range(episodes)])


@pytest.fixture
def log(tmp_path):
    return random_log(tmp_path / "log.csv", 4, [0, 1])


@pytest.mark.parametrize("algo", ["bc", "dqn", "bcq"])
def test_absent_actions_are_named_and_never_picked(cli, tmp_path, algo):
    log = random_log(tmp_path / "log.csv", 17, np.setdiff1d(range(24), ABSENT), 60)
    flags = f"--algo={algo}", "--num_actions=24", "--steps=10", f"--out={tmp_path / 'run'}"
    status, text = cli("offline", log, *flags)
    assert status == 0
    assert text.index("never picks: 0, 7, 8, 23\n") < text.index("Training")
    assert "Features: 17" in (tmp_path / "run" / "data.txt").read_text()
    agent = sc2agents.load(tmp_path / "run")
    states = np.random.default_rng(1).normal(0, 30, (3000, 17))
    assert not np.isin([agent.act(states), agent.act(states, greedy=True)], ABSENT).any()
    assert agent.act(states[0]) in range(24)


def test_features_on_any_scale_are_learned_from(tmp_path):
    random = np.random.default_rng(0)
    states = random.normal((5000, 0, 3), (1, 1e6, 0), (400, 3))
    steps = [[(state.tolist(), int(state[0] > 5000), 0, None)] for state in states]
    offline(write_log(tmp_path / "log.csv", steps), "bc", tmp_path / "run", steps=80)
    actions = sc2agents.load(tmp_path / "run").act(states, greedy=True)
    assert (actions == (states[:, 0] > 5000)).mean() > 0.95


def test_bcq_shuns_a_rare_action_that_dqn_takes(tmp_path):
    steps = [[([0], int(lucky), 1 + lucky, None)] for lucky in np.arange(200) % 10 == 0]
    log = write_log(tmp_path / "log.csv", steps)
    for algo, action in (("dqn", 1), ("bcq", 0)):
        offline(log, algo, tmp_path / algo, steps=80, learning_rate=0.05)
        assert sc2agents.load(tmp_path / algo).act([0.0]) == action


def test_the_split_is_by_episode_and_leaves_every_action_to_train_on(tmp_path):
    episodes = [[([number], 2 if number == 9 else number % 2, 0, None)] for number in range(10)]
    data = read_csv(write_log(tmp_path / "log.csv", episodes))
    for seed in range(20):
        split = Split.of(data, 0.5, seed)
        assert sorted([*split.training, *split.validation]) == list(range(10))
        assert len(split.validation) == 5
        assert data.action_counts(data.rows_of(split.training))[0].all()


def test_the_environment_and_the_option_columns_say_how_a_log_is_read(cli, tmp_path):
    rows = (f"{step},0,1,-1,{step % 200 == 199}\n" for step in range(400))
    (log := tmp_path / "log.csv").write_text("x,v,Push,reward,done\n" + "".join(rows))
    flags = "--set=columns.action=push", "--set=columns.state=v, x", "--env=MountainCar-v0"
    flags += ("--set=eval_episodes=1",)
    text = cli("offline", log, *flags, "--steps=1", f"--out={tmp_path / 'run'}")[1]
    assert "2 (0 terminal, 2 cut short)" in text and "in this order: v, x" in text
    assert "mean score -200.00 over 1 episodes" in text
    assert cli("offline", log, "--steps=2", f"--resume={tmp_path / 'run'}")[0] == 0


def test_cloning_keeps_the_weights_from_before_it_overfitted(log, tmp_path):
    offline(log, "bc", tmp_path / "run", steps=80)
    rows = [row for row in read_metrics(tmp_path / "run") if "validation_loss" in row]
    best = min(rows, key=lambda row: row["validation_loss"])["steps"]
    assert best == RunFolder(tmp_path / "run").read_status()["chosen_steps"] < 40
    saved = RunFolder(tmp_path / "run").latest()
    assert not torch.equal(saved.weights["critic.bias"], saved.learner["weights"]["critic.bias"])


@pytest.mark.parametrize("algo", ["bc", "bcq"])
def test_an_interrupted_run_resumes_to_the_same_agent(log, tmp_path, monkeypatch, algo):
    offline(log, algo, tmp_path / "whole", steps=16)
    advance = ValidatingRunner.advance

    def interrupting(runner, progress):
        if runner.updates == 7:
            signal.raise_signal(signal.SIGINT)
        return advance(runner, progress)

    monkeypatch.setattr(ValidatingRunner, "advance", interrupting)
    with pytest.raises(Interrupted, match=r"at 8 steps.*sc2agents offline \S*log.csv --resume"):
        offline(log, algo, tmp_path / "cut", steps=16)
    with pytest.raises(UsageError, match=r"sc2agents offline \S*log.csv --resume"):
        sc2agents.train(resume=tmp_path / "cut")
    with pytest.raises(UsageError, match="not read as the data that this run began on"):
        offline(random_log(tmp_path / "other.csv", 4, [0, 1], 21), None, resume=tmp_path / "cut")
    offline(log.rename(tmp_path / "moved.csv"), None, resume=tmp_path / "cut")
    whole, cut = (RunFolder(tmp_path / name).latest() for name in ("whole", "cut"))
    assert cut.counters.steps == 16
    torch.testing.assert_close([cut.weights, cut.support], [whole.weights, whole.support])


def test_the_result_is_an_ordinary_agent(cli, log, tmp_path):
    agent = offline(log, "bcq", run := tmp_path / "run", steps=5)
    assert "--env" in cli("eval", run)[1]
    assert "cannot play Acrobot-v1" in cli("eval", run, "--env=Acrobot-v1")[1]
    assert cli("eval", run, "--env=CartPole-v1", "--episodes=2")[0] == 0
    options = {"steps": 100, "eval_episodes": 0, "progress": False}
    online = sc2agents.train("CartPole-v1", "dqn", init=run, out=tmp_path / "more", **options)
    agent.network.hold_input_moments()
    torch.testing.assert_close(online.network.state_dict(), agent.network.state_dict())


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--algo=ppo", "Choose from: bc, dqn, bcq"),
        ("--num_actions=1", "column 6 (action): '1' is out of range"),
        ("--set=recurrent=true", "without memory"),
        ("--set=games=3", "Unknown option 'games'"),
        ("--set=teacher=scripted", "an option of train"),
        ("--env=Acrobot-v1", "is no log of Acrobot-v1"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(cli, log, tmp_path, flag, message):
    status, text = cli("offline", log, flag, f"--out={tmp_path / 'run'}")
    assert (status, message in text, (tmp_path / "run").exists()) == (2, True, False)


def test_cloning_recorded_episodes(tmp_path):
    sc2agents.record("scripted", episodes := tmp_path / "episodes", 2, env="MoveToBeacon")
    agent = offline(episodes, "bc", tmp_path / "bc", steps=60, batch_size=32)
    assert agent.network.interface.functions == ("no_op", "select_army", "Move_screen")
    losses = [row["imitation_loss"] for row in read_metrics(tmp_path / "bc")]
    assert losses[-1] < losses[0] - 2
    result = sc2agents.evaluate(tmp_path / "bc", 1)
    assert (result.env, result.teacher) == ("MoveToBeacon", "scripted")
    # Q-learning reads the layers instead.
    agent = offline(episodes, "bcq", tmp_path / "bcq", steps=1, batch_size=2)
    with agent.make_env() as env:
        assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))

    options = {"steps": 8, "games": 1, "eval_episodes": 0, "progress": False}
    more = sc2agents.train(init=tmp_path / "bc", out=tmp_path / "more", **options)
    assert (more.config.run.teacher, more.config.run.teacher_steps) == ("scripted", 0)


def test_recorded_waits_are_learned_and_discounted_by_game_time(tmp_path):
    options = {"steps": 8, "games": 1, "eval_episodes": 0, "progress": False}
    player = sc2agents.train("MoveToBeacon", out=tmp_path / "run", **options)
    paths = sc2agents.record(player, episodes := tmp_path / "episodes", 3)
    data = open_source(episodes, {"algo": "bc", "data": "x"}, None).data
    assert data.waits[data.live].sum() == 3 * 240 > data.lengths.sum()
    chosen = np.concatenate([Episode(path)["actions"][:, -1] for path in paths])
    assert data.actions[data.live, -1].tolist() == chosen.tolist()
    rollout = stretches(data, np.arange(8), 1)
    assert rollout.discounts(0.5)[0].tolist() == (0.5 ** np.take(WAITS, chosen[:8])).tolist()
    for algo, network in (("bc", "objects"), ("bcq", "compact")):
        options = {"steps": 1, "batch_size": 2, "validation_share": 0.4}
        agent = offline(episodes, algo, tmp_path / algo, **options)
        assert agent.config.network.network == network
        with agent.make_env() as env:
            assert len(agent.act(env.reset(seed=0)[0])) == 18


def test_recorded_probabilities_give_estimates_and_mixed_folders_are_refused(tmp_path):
    sc2agents.record("random", episodes := tmp_path / "episodes", 10, env="CartPole-v1")
    offline(episodes, "bc", tmp_path / "run", steps=3, validation_share=0.5, learning_rate=1e-6)
    estimates = json.loads((tmp_path / "run" / "run.json").read_text())["estimates"]
    assert estimates["effective_sample_size"] == pytest.approx(5, rel=0.05)
    sc2agents.record("random", episodes, 1, seed=99, env="MountainCar-v0")
    with pytest.raises(UsageError, match="differ in their env"):
        offline(episodes, "bc", tmp_path / "mixed")
