import dataclasses
import itertools
import json
import math
import re

import gymnasium as gym
import numpy as np
import pytest
import torch

import sc2agents
from sc2agents import Episode, RunFailed, UsageError
from sc2agents.replay.footage import footage_of
from sc2agents.replay.rewards import POINTS_FOR_A_DEATH, cause_of
from sc2agents.runs.config import Config
from sc2gym import spec
from sc2gym.sim import maps


def recorded(agent, out, **options):
    return Episode(sc2agents.record(agent, out, **options)[0])


@pytest.mark.parametrize("name", spec.MINIGAMES)
def test_the_actions_replay_to_the_same_observations_and_score(name, random_episode):
    episode = Episode(random_episode(name))
    observations, actions = episode.observations(), episode["actions"]
    assert (episode.meta.env, episode.meta.backend, episode.meta.teacher) == (name, "sim", None)

    env = Config.of(episode.meta.config).source().make()
    seen, info = env.reset(seed=episode.meta.seed)
    for step, scene in enumerate(episode.scenes()):
        if step % 40 == 0 or step == episode.steps:
            for key, array in seen.items():
                assert observations[key].dtype == array.dtype
                np.testing.assert_array_equal(observations[key][step], array)
            assert scene.tags.tolist() == [unit.tag for unit in env.unwrapped.units()]
        if step < episode.steps:
            seen, _, terminated, truncated, info = env.step(actions[step])
    assert episode.score == info["score"]
    ends = np.stack([episode["terminated"], episode["truncated"]], 1)
    assert ends[-1].tolist() == [terminated, truncated]
    assert ends[-1].any() and not ends[:-1].any()


def test_a_wait_is_filmed_and_changes_nothing_that_the_agent_sees(waiting_episode):
    episode = Episode(waiting_episode)
    actions, seen, footage = episode["actions"], episode.observations(), footage_of(episode)
    unwatched = gym.make("SC2Game-v0", **episode.meta.settings)
    stepwise = gym.make("SC2Game-v0", **episode.meta.settings | {"waits": False})
    for env in (unwatched, stepwise):
        env.reset(seed=episode.meta.seed)
    for step, action in enumerate(actions):
        observation, reward, *_, info = unwatched.step(action)
        np.testing.assert_equal({key: seen[key][step + 1] for key in observation}, observation)
        assert reward == episode["rewards"][step]
        assert info["rejection"].encode() == episode["rejections"][step]
    calls = dict(zip(footage.starts, actions[:, : spec.WAIT], strict=False))
    for index, moment in enumerate(footage.moments()):
        np.testing.assert_array_equal(moment.scene.units, stepwise.unwrapped.scene().units)
        assert bool(moment.calls) == (index in footage.starts)
        if index < len(footage.rewards):
            reward = stepwise.step(calls.get(index, stepwise.unwrapped.action("no_op")))[1]
            assert reward == footage.rewards[index]
    assert footage.starts[:4].tolist() == [0, 1, 17, 18] and episode["waits/scores"].any()


def test_numpy_alone_reads_the_file(tmp_path):
    (path,) = sc2agents.record("random", tmp_path, env="CartPole-v1")
    arrays = dict(np.load(path, allow_pickle=False))
    assert json.loads(str(arrays["meta"]))["backend"] == "gymnasium"
    assert arrays["observations"].shape == (len(arrays["actions"]) + 1, 4)
    np.testing.assert_allclose(arrays["log_probs"], math.log(0.5))


def test_nested_observations_and_continuous_actions(tmp_path):
    cards = recorded("random", tmp_path / "cards", env="Blackjack-v1")
    first, _ = gym.make("Blackjack-v1").reset(seed=cards.meta.seed)
    assert tuple(part[0] for part in cards.observations()) == first
    swings = recorded("random", tmp_path / "swings", env="Pendulum-v1")
    assert swings["actions"].shape == (200, 1) and "log_probs" not in swings


def test_a_random_call_is_as_likely_as_its_function_and_its_arguments(random_episode):
    episode = Episode(random_episode("MoveToBeacon"))
    step = episode["actions"][:, 0].tolist().index(spec.FUNCTION_IDS["select_point"])
    functions = episode["observations/available"][step].sum()
    assert episode["log_probs"][step] == pytest.approx(-math.log(int(functions) * 4 * 64 * 64))


def test_the_policy_is_saved_as_the_network_gave_it(trained, tmp_path):
    agent = trained(recurrent=True)
    episode = recorded(agent, tmp_path)
    never = torch.zeros(episode.steps, 1, dtype=torch.bool)
    interface = agent.network.interface
    inputs = {k: torch.tensor(v[:-1]) for k, v in interface.pack(episode.observations()).items()}
    choices = interface.from_env(episode["actions"])
    with torch.no_grad():
        policy, values, _ = agent.network(inputs, agent.network.initial_state(1), never)
        log_probs, _ = policy.evaluate(torch.tensor(choices))
    np.testing.assert_allclose(episode["values"], values, atol=1e-4)
    np.testing.assert_allclose(episode["log_probs"], log_probs, atol=1e-4)
    np.testing.assert_allclose(episode["probs/function"], policy.first.probs().detach(), atol=1e-4)

    # The screen head is shown under a function that takes it, whenever one is available.
    given, mass = episode["given/screen"], episode["probs/screen"].astype(float).sum(1)
    assert all("screen" in spec.function_named(interface.functions[i]).arguments for i in given)
    assert mass == pytest.approx(1, abs=0.01) and (given != choices[:, 0]).any()
    assert episode["given/queued"][0] == -1 and not episode["probs/queued"][0].any()


def test_action_values_are_not_passed_off_as_probabilities(trained, tmp_path):
    episode = recorded(trained("CartPole-v1", "dqn"), tmp_path)
    assert "log_probs" not in episode and not episode.names("probs/")
    assert (episode["advantages/action_0"].argmax(1) == episode["actions"]).all()


def test_no_episode_is_overwritten(tmp_path):
    (path,) = sc2agents.record("random", tmp_path, env="CartPole-v1", first=1)
    with pytest.raises(UsageError, match="already exists"):
        sc2agents.record("random", tmp_path, episodes=3, env="CartPole-v1")
    assert list(tmp_path.iterdir()) == [path]


def test_any_function_can_be_recorded(tmp_path):
    episode = recorded(lambda seen: int(seen[2] > 0), tmp_path, env="CartPole-v1")
    assert (episode["actions"] == (episode["observations"][:-1, 2] > 0)).all()


def bonus(envs):
    return gym.wrappers.vector.TransformReward(envs, lambda rewards: rewards + 7)


def shaped_game():
    game = gym.make("SC2CollectMineralShards-v0")
    return gym.wrappers.TransformReward(game, lambda reward: reward + 7)


def test_the_score_stays_the_maps_own_under_any_wrapper(trained, tmp_path):
    single = recorded("random", tmp_path / "single", env=shaped_game)
    batch = recorded(trained("CollectMineralShards", wrap=bonus), tmp_path / "batch")
    shards = batch["observations/player"][-1, spec.Player.MINERALS] / 100
    assert batch.score == shards > 0
    assert single.score == recorded("random", tmp_path, env="SC2CollectMineralShards-v0").score


def test_a_registered_map_replays_where_it_is_not_registered(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        stroll = dataclasses.replace(maps.map_named("CollectMineralShards"), name="Stroll")
        patch.setitem(maps._MAPS, "Stroll", stroll)
        episode = recorded("random", tmp_path, env="Stroll")
    assert (episode.meta.env, episode.meta.backend) == ("Stroll", "sim") and episode.score
    for name in ("page.html", "clip.gif"):
        sc2agents.export(episode.path, tmp_path / name, size=64)
    assert any("MineralShard gone" in cause for cause in causes_in(episode))


def causes_in(episode):
    steps = zip(episode["rewards"], itertools.pairwise(episode.scenes()), strict=True)
    return [cause_of(reward, footage_of(episode), *scenes) for reward, scenes in steps]


@pytest.mark.parametrize("name", POINTS_FOR_A_DEATH)
def test_the_causes_of_a_reward_add_up_to_it(name, tmp_path):
    episode = recorded("scripted", tmp_path, env=name)
    points = POINTS_FOR_A_DEATH[name] | {"shard": 1}
    sums = [
        sum(
            int(count) * points[kind]
            for count, kind in re.findall(rf"(\d+) ({'|'.join(points)})", cause)
        )
        for cause in causes_in(episode)
    ]
    assert sums == episode["rewards"].tolist() and episode.score > 20


class Breaking(gym.Wrapper):
    def __init__(self, faults):
        super().__init__(gym.make("SC2MoveToBeacon-v0", step_mul=96))
        self.faults = faults

    def step(self, action):
        *outcome, truncated, _ = self.env.step(action)
        fault, self.faults = self.faults > 0, self.faults - 1
        return *outcome, truncated or fault, {"fault": fault}


def test_an_episode_cut_by_a_fault_is_played_again_and_never_saved(tmp_path):
    episode = recorded("random", tmp_path / "mended", env=lambda: Breaking(2))
    assert episode.steps > 1 and not episode.is_cut_short
    with pytest.raises(RunFailed, match="broke down"):
        sc2agents.record("random", tmp_path / "broken", env=lambda: Breaking(99))
    assert not list((tmp_path / "broken").iterdir())
