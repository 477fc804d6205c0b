"""Our agents in pysc2's own loop, on the stand-in."""

import gymnasium as gym
import numpy as np
import pytest
from absl import flags
from gymnasium.utils.env_checker import data_equivalence
from pysc2.env import run_loop, sc2_env
from pysc2.lib import features

import sc2agents
from sc2agents.agents import Agent
from sc2agents.runs import recipes
from sc2gym import UsageError, spec

CALLS = [
    "select_point",
    "select_rect",
    "Move_screen",
    "Build_SupplyDepot_screen",
    "Train_SCV_quick",
]


class Notetaker(Agent):
    """Sees as the default recipe does, and makes the same calls in every episode."""

    def __init__(self, **options):
        super().__init__("notetaker", recipes.resolve({"env": "BuildMarines"} | options))
        self.episodes = []

    def reset(self, games=None):
        self._random, self._seen = np.random.default_rng(0), []

    def act(self, observation, greedy=False):
        if not self._seen:
            self.episodes.append(self._seen)
        self._seen.append(observation)
        action = self._random.integers([1, *[48] * 6, 2, 5, 10, 4, 2, 4, 9, 4, 9, 9, 3])
        action[0] = spec.FUNCTION_IDS[self._random.choice(CALLS)]
        return action


@pytest.fixture
def play(serve_standin, monkeypatch):
    def play(player, map_name, episodes=1, **options):
        monkeypatch.setattr(flags.FLAGS["sc2_port"], "value", serve_standin())
        options = {"agent_interface_format": player.interface_format, "step_mul": 8} | options
        players = [sc2_env.Agent(sc2_env.Race.terran)]
        with sc2_env.SC2Env(map_name=map_name, players=players, random_seed=1, **options) as env:
            run_loop.run_loop([player], env, max_episodes=episodes)

    return play


def test_it_sees_and_waits_as_in_our_loop_and_forgets_between_episodes(play):
    theirs, ours = Notetaker(), Notetaker()
    play(theirs.for_pysc2(), "BuildMarines", 2, game_steps_per_episode=800, step_mul=4)
    with ours.make_env() as env:
        for episode, seed in zip(theirs.episodes, (1, None), strict=True):
            ours.reset()
            observation, _ = env.reset(seed=seed)
            for seen in episode:
                assert data_equivalence(seen, observation, exact=True)
                observation = env.step(ours.act(observation))[0]
            assert observation["game_loop"] >= 800
    assert {seen["last_action"][1] for seen in theirs.episodes[0]} == {0, 1}


def test_an_agent_of_the_unit_list_scores_as_in_our_loop(play):
    agent = sc2agents.load("scripted", env="MoveToBeacon")
    player = agent.for_pysc2()
    play(player, "MoveToBeacon")
    with agent.make_env() as env:
        (observation, info), is_over = env.reset(seed=1), False
        while not is_over:
            observation, _, _, is_over, info = env.step(agent.act(observation))
    assert player.reward == info["score"] > 20


def test_what_it_cannot_play_is_refused(play, forget_own_code):
    with pytest.raises(UsageError, match="full interface"):
        sc2agents.load("random", env="CartPole-v1").for_pysc2()
    with pytest.raises(UsageError, match="full interface"):
        sc2agents.load("scripted", env="SC2MoveToBeacon-v0").for_pysc2()
    sc2agents.register_wrapper("clipped")(gym.wrappers.vector.ClipReward)
    with pytest.raises(UsageError, match="ignore_wrappers=True"):
        Notetaker(wrap=["clipped"]).for_pysc2()
    other = features.AgentInterfaceFormat(features.Dimensions(64, 64), send_observation_proto=True)
    with pytest.raises(UsageError, match=r"player\.interface_format"):
        play(Notetaker().for_pysc2(), "BuildMarines", agent_interface_format=other)
