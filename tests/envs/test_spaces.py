"""Spaces that Gymnasium's wrappers make, and that users bring."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from toys import QUIET, Counter, collect, trainer

import sc2agents
from sc2agents import UsageError
from sc2agents.envs.spaces import describe
from sc2agents.networks.planes import Planes

SHORT = QUIET | {"steps": 40, "games": 2, "unroll": 5, "eval_episodes": 1}
NESTED = spaces.Dict(
    aim=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([[2, 3], [4, 5]])]),
    keys=spaces.MultiBinary(2),
)


def stacked_game(**options):
    game = gym.make("SC2Game-v0", screen_size=16, minimap_size=16, step_mul=160, **options)
    return gym.wrappers.FrameStackObservation(game, 3)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ({"layout": "NCHW", "clock": True}, {}),
        ({"layout": "NHWC"}, {"algo": "dqn", "warm_up": 10, "batch_size": 4, "replay_size": 100}),
        ({"unit_list": 4, "screen_layers": [], "minimap_layers": []}, {}),
    ],
)
def test_stacked_frames_of_the_game_train_and_call_only_what_is_available_now(
    game, options, tmp_path
):
    agent = sc2agents.train(lambda: stacked_game(**game), out=tmp_path, **SHORT | options)
    env = agent.make_env()
    for player in (agent, sc2agents.load("random", env=lambda: stacked_game(**game))):
        env.reset(seed=0)
        observation, *_ = env.step(env.unwrapped.action("select_army"))
        observation["available"][:-1] = 1
        assert all(observation["available"][-1, player.act(observation)[0]] for _ in range(20))


def test_stacked_layers_keep_their_meaning_in_both_layouts():
    planes = []
    for layout in ("NCHW", "NHWC"):
        built = trainer(lambda: stacked_game(layout=layout), games=1, unroll=3)  # noqa: B023
        (screen,) = [item for item in built.plan.interface.inputs if item.name == "screen"]
        planes.append(Planes(screen)(collect(built).inputs["screen"][:, 0]))
        assert [layer.name for layer in screen.layers].count("unit_type") == 3
    assert planes[0].any() and torch.equal(*planes)


class Pair(gym.Env):
    """Pays for repeating the two numbers that it shows."""

    observation_space = action_space = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = tuple(self.np_random.integers([3, 2]))
        return self.shown, {}

    def step(self, action):
        assert isinstance(action, tuple)
        return self.shown, float(action == self.shown), True, False, {}


def test_a_tuple_of_discrete_actions_is_learned(tmp_path):
    agent = sc2agents.train(Pair, out=tmp_path, steps=2500, learning_rate=0.01, **QUIET)
    assert agent.act((2, 1), greedy=True) == (2, 1)
    assert sc2agents.evaluate(agent, 20, greedy=True).mean == 1
    assert 0 < sc2agents.evaluate("random", 60, env=Pair).mean < 0.5


def test_nested_actions_survive_the_round_trip():
    interface = describe(spaces.Discrete(2), NESTED)
    choices = np.random.default_rng(0).integers([h.size for h in interface.heads], size=(50, 7))
    actions = interface.to_env(choices)
    assert actions in batch_space(NESTED, 50)
    assert np.array_equal(interface.from_env(interface.action_form.flat(actions)), choices)


@pytest.mark.parametrize(
    ("part", "is_continuous"), [(spaces.Box(0, 1), True), (spaces.Text(3), False)]
)
def test_only_a_continuous_action_gets_advice_for_one(part, is_continuous):
    with pytest.raises(UsageError, match=f"takes {type(part).__name__}") as refusal:
        describe(spaces.Discrete(2), spaces.Tuple([spaces.Discrete(2), part]))
    assert ("DiscretizeAction" in str(refusal.value)) == is_continuous


def test_text_is_refused_with_a_way_out_that_works(tmp_path):
    def env():
        space = spaces.Dict(seen=Counter.observation_space, mission=spaces.Text(9))
        return gym.wrappers.TransformObservation(
            Counter(), lambda seen: {"seen": seen, "mission": "go"}, space
        )

    with pytest.raises(UsageError, match=r"'mission' is a Text.*hidden_inputs"):
        sc2agents.train(env, out=tmp_path / "run", **SHORT)
    agent = sc2agents.train(env, out=tmp_path / "run", hidden_inputs="mission", **SHORT)
    assert agent.act(env().reset()[0]) in Counter.action_space
    with pytest.raises(UsageError, match="observations/mission is not one"):
        sc2agents.record(agent, tmp_path / "episodes")
