"""Runs are seeds of one another only if they played the same."""

import functools
import random
import re
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit, TransformReward
from toys import QUIET, Counter

import sc2agents
from sc2agents.compare import compare
from sc2agents.envs.environments import EnvSource
from sc2agents.envs.identity import traits_of

TINY = QUIET | {"steps": 16, "games": 2, "unroll": 4, "eval_episodes": 1}


def traits(env):
    return traits_of(EnvSource.find(env))


def seeds_by_environment(folder):
    found = re.findall(r"^(.*) on gymnasium\n=+\n\n.*\n.*\n +a2c +\w+ +(\d)", compare(folder), re.M)
    return {env: int(seeds) for env, seeds in found}


def scaled(factor):
    return TransformReward(gym.make("CartPole-v1"), lambda reward: factor * reward)


def test_whatever_a_function_changes_sets_its_environment_apart():
    functions = [
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("CartPole-v1", max_episode_steps=9),
        lambda: gym.make("CartPole-v1", sutton_barto_reward=True),
        lambda: TimeLimit(gym.make("CartPole-v1"), 9),
        lambda: scaled(2),
        lambda: scaled(3),
        lambda: gym.make("FrozenLake-v1"),
        lambda: gym.make("FrozenLake-v1", is_slippery=False),
        lambda: gym.make("SC2Game-v0"),
        lambda: gym.make("SC2Game-v0", step_mul=4),
        functools.partial(Counter, [2]),
        functools.partial(Counter, [3]),
    ]
    assert len({frozenset(traits(function).items()) for function in functions}) == len(functions)


def test_seeds_chance_and_onlookers_do_not():
    def make(seed):
        env = scaled(2)
        env.unwrapped.seed, env.unwrapped.token = seed, random.random()
        return RecordEpisodeStatistics(env) if seed else env

    assert traits(lambda: make(0)) == traits(lambda: make(1))


def test_runs_on_two_lambdas_are_not_seeds_of_one_experiment(tmp_path):
    for seed, name in enumerate(["MountainCar-v0", "Acrobot-v1", "Acrobot-v1"]):
        options = TINY | {"seed": seed, "out": tmp_path / str(seed)}
        sc2agents.train(lambda: gym.make(name, max_episode_steps=5), **options)  # noqa: B023
    wanted = {"MountainCar-v0 from a function": 1, "Acrobot-v1 from a function": 2}
    assert seeds_by_environment(tmp_path) == wanted

    resumed = TINY | {"resume": tmp_path / "2", "steps": 32}
    sc2agents.train(lambda: gym.make("Acrobot-v1", max_episode_steps=6), **resumed)
    assert list(seeds_by_environment(tmp_path).values()) == [1, 1, 1]

    for note in tmp_path.glob("*/environment.json"):  # as the first release left its runs
        note.unlink()
    assert len(re.findall("^<function <lambda>> spaces=.*\n==", compare(tmp_path), re.M)) == 2
    assert "do not record what the function made" in compare(tmp_path)


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_an_id_that_was_registered_anew_is_another_environment(tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "Mine-v0", gym.spec("CartPole-v1"))
    for seed, length in enumerate([2, 3, 3]):
        gym.register("Mine-v0", Counter, kwargs={"lengths": [length]})
        sc2agents.train("Mine-v0", seed=seed, out=tmp_path / str(seed), **TINY)
    assert seeds_by_environment(tmp_path) == {"Mine-v0 lengths=[2]": 1, "Mine-v0 lengths=[3]": 2}


def test_offline_runs_are_compared_like_any_other(tmp_path, cli):
    log, runs = Path(__file__).parents[1] / "fixtures/format_1/log.csv", tmp_path / "runs"
    options = {"steps": 2, "progress": False}
    sc2agents.train_offline(
        log, "dqn", env="CartPole-v1", eval_episodes=2, out=runs / "a", **options
    )
    sc2agents.train_offline(log, "bc", out=runs / "b", **options)
    sc2agents.train("CartPole-v1", "dqn", out=runs / "c", **TINY)
    remedy = sc2agents.compare.table(runs)[-1]["notes"].split("sc2agents ")[1]
    assert cli(*remedy.replace("=ID", "=CartPole-v1").split(), "--episodes=2")[0] == 0
    rows = sc2agents.compare.table(runs)
    assert sorted((row["env"], row["agent"]) for row in rows) == [
        ("CartPole-v1", name) for name in ("bc", "dqn", "offline-dqn")
    ]
    assert "2 updates" in compare(runs) and "a has no learning curve" not in rows[0]["notes"]


def test_resuming_never_lowers_a_budget_below_what_was_done(tmp_path):
    options = TINY | {"steps": 400, "callbacks": [lambda row, agent: row["steps"] > 30]}
    sc2agents.train("CartPole-v1", out=tmp_path, **options)
    with pytest.raises(sc2agents.UsageError, match="total cannot be 16"):
        sc2agents.train(resume=tmp_path, **TINY)
    assert re.search(r" \d\d of 400 ", compare(tmp_path))
