"""A user's algorithms, wrappers and callbacks, from Python."""

import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import vector
from toys import QUIET, Counter

import sc2agents
from sc2agents import UsageError, registry
from sc2agents.runs import recipes
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.training import control

pytestmark = pytest.mark.usefixtures("forget_own_code")
TINY = {"games": 2, "unroll": 4, "steps": 80, "eval_episodes": 3, "hidden_size": 8} | QUIET
THREE_STEPS = functools.partial(Counter, lengths=(3,))
BEACON = {"recipe": "layers", "screen_size": 16, "step_mul": 96} | TINY  # 20 steps an episode


def add(envs, amount=100.0):
    return vector.TransformReward(envs, lambda rewards: rewards + amount)


def logged(folder, name):
    return [row[name] for row in read_metrics(folder) if row.get(name) is not None]


def test_training_sees_the_shaped_reward_and_every_score_is_the_environments_own(tmp_path):
    seen = set()

    class Spy(sc2agents.A2C):
        def update(self, rollout, progress):
            seen.update(rollout.rewards[rollout.live].tolist())
            return super().update(rollout, progress) | {"mine": 7}

    agent = sc2agents.train(THREE_STEPS, Spy, wrap=[add, add], out=tmp_path, **TINY)
    assert seen == {201}
    assert set(logged(tmp_path, "score")) == {3} and set(logged(tmp_path, "shaped_return")) == {603}
    assert set(logged(tmp_path, "mine")) == {7}
    result = sc2agents.evaluate(agent, 5)
    assert (result.scores, result.shaped_mean) == ([3] * 5, 603)
    with agent.make_env() as env:
        _, reward, _, _, info = env.step(agent.act(env.reset()[0]))
    assert (reward, info["own_reward"]) == (201, 1)


def test_a_function_that_wraps_one_game_is_scored_by_the_map_too(tmp_path):
    def game():
        env = gym.make("SC2MoveToBeacon-v1", screen_size=16, step_mul=96)
        return gym.wrappers.TransformReward(env, lambda reward: reward + 100)

    agent = sc2agents.train(game, out=tmp_path, **TINY)
    scores, shaped = logged(tmp_path, "score"), logged(tmp_path, "shaped_return")
    assert scores and np.subtract(shaped, scores) == pytest.approx(1900)  # 19 steps
    bare = functools.partial(gym.make, "SC2MoveToBeacon-v1", screen_size=16, step_mul=96)
    assert sc2agents.evaluate(agent, 9).scores == sc2agents.evaluate(agent, 9, env=bare).scores


def test_a_wrapper_that_changes_nothing_changes_no_weight(tmp_path):
    """This one takes the mask out of the partial resets that stagger the games."""
    wrapped = sc2agents.train(wrap=vector.RecordEpisodeStatistics, out=tmp_path / "a", **BEACON)
    bare = sc2agents.train(out=tmp_path / "b", **BEACON)
    torch.testing.assert_close(
        wrapped.network.state_dict(), bare.network.state_dict(), rtol=0, atol=0
    )
    assert logged(tmp_path / "a", "score") == logged(tmp_path / "b", "score")
    assert not logged(tmp_path / "b", "shaped_return")


def test_a_wrapper_sees_layers_whatever_the_network_reads(tmp_path):
    def look(envs):
        assert envs.settings.map_name == "MoveToBeacon"
        assert "screen" in envs.single_observation_space.keys()  # noqa: SIM118
        return add(envs)

    agent = sc2agents.train(wrap=look, out=tmp_path, **BEACON | {"recipe": "unmasked"})
    assert "objects" in agent.make_env().reset()[0]
    assert max(logged(tmp_path, "score")) < 100 < min(logged(tmp_path, "shaped_return"))


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda envs: None, "must return a gymnasium.vector.VectorEnv"),
        (lambda envs: add(envs, np.zeros((2, 1))), r"one reward for each game, of shape \(2,\)"),
        ("nothing", "Unknown wrapper 'nothing'"),
    ],
)
def test_a_wrong_wrapper_is_named(tmp_path, wrap, message):
    with pytest.raises(UsageError, match=message):
        sc2agents.train(THREE_STEPS, wrap=wrap, out=tmp_path, **TINY)


def test_unnamed_wrappers_that_differ_get_different_names(tmp_path):
    def adding(amount):
        return lambda envs: add(envs, amount)

    wraps = [adding(1), adding(2), *(functools.partial(add, amount=each) for each in (1, 2))]
    assert len({registry._own_name(wrap) for wrap in [*wraps, adding(1), add]}) == 5


def test_an_algorithm_adds_options_and_keeps_its_parents_recipes_and_runner():
    @sc2agents.register_algorithm("mine", like="a3c")
    class Mine(sc2agents.A2C):
        class Options:
            weight: float = 0.5

    mine, a3c = (recipes.resolve({"algo": algo}) for algo in ("mine", "a3c"))
    assert mine.flat() == a3c.flat() | {"algo": "mine", "weight": 0.5}
    assert mine.method.runner == "hogwild"
    with pytest.raises(UsageError, match="weight cannot be 'x'"):
        mine.changed(weight="x")
    with pytest.raises(UsageError, match="weight is an option of mine, not of a3c"):
        a3c.changed(weight=1)


@pytest.mark.parametrize(
    ("name", "like", "learner", "message"),
    [
        ("a2c", None, sc2agents.A2C, "built in"),
        (sc2agents.A2C, None, sc2agents.A2C, "a name of one word"),
        ("mine", None, dict, "subclasses sc2agents.A2C"),
        ("mine", "ppo", sc2agents.A2C, "does not subclass PPO"),
        ("mine", None, type("M", (sc2agents.A2C,), {"Options": type("O", (), {"x": 1})}), "a type"),
    ],
)
def test_a_wrong_algorithm_is_named(name, like, learner, message):
    with pytest.raises(UsageError, match=message):
        sc2agents.register_algorithm(name, like)(learner)


def test_a_config_carries_the_code_that_it_names(forget_own_code):
    @sc2agents.register_algorithm("mine")
    class Mine(sc2agents.PPO):
        class Options:
            weight: float = 0.5

    sc2agents.register_wrapper("same")(lambda envs: envs)
    config = recipes.resolve({"algo": "mine", "wrap": "same", "weight": 2})
    parcel, flat = registry.pickled(config), config.flat()
    forget_own_code()
    arrived = pickle.loads(parcel)
    assert arrived.flat() == flat and arrived.source().wraps[0][0] == "same"


def test_callbacks_see_every_row_and_true_saves_and_stops(tmp_path):
    rows = []

    def note(row, agent):
        assert agent.train_steps == row["steps"]
        assert agent.act(np.zeros(2, np.float32)) in (0, 1)
        rows.append(row)
        return len(rows)  # only True stops a run

    callbacks = [lambda row, agent: row["steps"] > 30, note]
    agent = sc2agents.train(THREE_STEPS, callbacks=callbacks, out=tmp_path, **TINY)
    assert rows == read_metrics(tmp_path) and len(rows) > 2
    assert 30 < agent.train_steps == RunFolder(tmp_path).latest().counters.steps < 40
    assert sc2agents.train(THREE_STEPS, resume=tmp_path, callbacks=[note]).train_steps >= 80
    assert rows == read_metrics(tmp_path)


def test_a_slip_in_a_callback_costs_no_training(tmp_path):
    with pytest.raises(KeyError):
        sc2agents.train(THREE_STEPS, callbacks=[lambda row, _: row["x"]], out=tmp_path, **TINY)
    assert sc2agents.load(tmp_path).train_steps > 0


def test_scores_along_the_way_change_nothing_and_keep_the_best_across_a_resume(tmp_path):
    seeds = set()

    class Noted(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.add(seed)
            return self.env.reset(seed=seed, options=options)

    def pole():
        return Noted(gym.make("CartPole-v1"))

    bare = sc2agents.train(pole, "ppo", out=tmp_path / "bare", **TINY)
    others, run = set(seeds), tmp_path / "scored"
    scored = sc2agents.train(pole, "ppo", eval_every=20, out=run, **TINY)
    torch.testing.assert_close(
        scored.network.state_dict(), bare.network.state_dict(), rtol=0, atol=0
    )
    assert len(seeds - others) == 3 and len(logged(run, "eval_score")) == 4

    sc2agents.train(pole, resume=run, steps=120, **QUIET)
    best = max(read_metrics(run), key=lambda row: row.get("eval_score", 0))
    kept = sc2agents.load(run / "best.pt", env=pole)
    assert kept.train_steps == best["steps"]
    assert sc2agents.evaluate(kept, 3, control._SEED).mean == best["eval_score"]
