"""An environment's own action mask is obeyed, in whichever way it is given."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUIET, collect, trainer

import sc2agents
from sc2agents import UsageError
from sc2agents.envs.interface import LEGAL
from sc2agents.envs.spaces import describe_actions, leaves_of
from sc2gym.spaces import Point

SHORT = QUIET | {"steps": 60, "games": 4, "unroll": 5, "eval_episodes": 0}
PAIR = spaces.MultiDiscrete([3, 4], start=[1, 0])


class Strict(gym.Env):
    """Allows one value of each entry, a new one at each step, and fails on any other."""

    def __init__(self, where, space, form=np.concatenate, length=4):
        self.where, self.action_space, self.form, self.length = where, space, form, length
        self.heads = describe_actions(space).heads
        self.np_random = np.random.default_rng(0)
        self.observation_space = space_of(self.observe()[0])
        if where == "method":
            self.action_masks = lambda: self.mask

    def observe(self, is_over=False):
        self.allowed = [self.np_random.integers(head.size) for head in self.heads]
        pairs = zip(self.heads, self.allowed, strict=True)
        self.mask = self.form(
            [(np.arange(head.size) == i) & ~np.bool_(is_over) for head, i in pairs]
        )
        seen = np.zeros(1, np.float32)
        observation = {
            "observation": {"action_mask": self.mask, "seen": seen},
            "nested": {"agent": {"action_mask": self.mask}},
            "tianshou": {"mask": self.mask, "obs": seen},
        }.get(self.where, seen)
        return observation, {"action_mask": self.mask} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.end = 0, self.np_random.integers(2, self.length + 1)
        return self.observe()

    def step(self, action):
        assert self.action_space.contains(action), action
        entries = [
            np.ravel(functools.reduce(lambda part, key: part[key], path, action))
            for path, _ in leaves_of(self.action_space, ())
        ]
        wanted = [head.start + i for head, i in zip(self.heads, self.allowed, strict=True)]
        assert np.concatenate(entries).tolist() == wanted, "a forbidden action"
        self.steps += 1
        observation, info = self.observe(is_over := bool(self.steps == self.end))
        return observation, 1.0, is_over, False, info


def space_of(value):
    if isinstance(value, dict):
        return spaces.Dict({key: space_of(part) for key, part in value.items()})
    if isinstance(value, tuple):
        return spaces.Tuple(map(space_of, value))
    return spaces.Box(0, 1, value.shape, value.dtype)


def as_type(dtype):
    return lambda parts: np.concatenate(parts).astype(dtype)


NAMED = spaces.Dict([("turn", spaces.Discrete(3)), ("go", spaces.Discrete(4))])
CASES = {
    "rllib": ("observation", spaces.Discrete(5), as_type(np.float32)),
    "pettingzoo": ("observation", spaces.Discrete(5, start=-2), as_type(np.int8)),
    "tianshou": ("tianshou", spaces.Discrete(5)),
    "nested": ("nested", PAIR),
    "a tuple of masks": ("observation", PAIR, tuple),
    "a row for each entry": ("observation", spaces.MultiBinary(3), np.stack),
    "gymnasium": ("info", spaces.Discrete(5), as_type(np.int8)),
    "a tuple in info": ("info", spaces.Tuple([spaces.Discrete(2), PAIR]), tuple),
    "a dictionary": ("info", NAMED, lambda parts: {"go": parts[1], "turn": parts[0]}),
    "sb3": ("method", PAIR, lambda parts: np.concatenate(parts).tolist()),
}


@pytest.mark.parametrize("case", CASES)
def test_no_forbidden_action_is_taken_in_training_evaluation_or_recording(case, tmp_path):
    env = functools.partial(Strict, *CASES[case])
    sc2agents.train(env, out=tmp_path / "run", **SHORT)
    for agent in (tmp_path / "run", "random"):
        assert sc2agents.evaluate(agent, 8, env=env, max_steps=3).cut
        (path,) = sc2agents.record(agent, tmp_path / str(agent == "random"), env=env)
        assert not sc2agents.Episode(path)["log_probs"].any()  # there was no other choice

    agent, game = sc2agents.load(tmp_path / "run", env=env), env()
    observation, _ = game.reset(seed=0)
    beside = {"action_mask": game.mask} if game.where in ("info", "method") else {}
    assert game.step(agent.act(observation, **beside))[1] == 1


@pytest.mark.parametrize("algo", ["ppo", "impala", "dqn"])
def test_each_algorithm_obeys_a_stacked_mask_that_the_network_does_not_see(algo, tmp_path):
    def env():
        return gym.wrappers.FrameStackObservation(Strict("observation", PAIR), 2)

    options = {"warm_up": 10, "batch_size": 8} if algo == "dqn" else {"actors": 0}
    agent = sc2agents.train(env, algo, out=tmp_path, hidden_inputs="action_mask", **SHORT | options)
    assert sc2agents.evaluate(agent, 4).min >= 2


def test_dqns_target_values_the_best_action_that_the_later_state_allows():
    env = functools.partial(Strict, "info", spaces.Discrete(5))
    built = trainer(env, algo="dqn", n_step=1, games=4, unroll=8)
    learner = built.run.learner
    for network in (learner.network, learner.target):
        network.choosers["action_0"].bias.data[0] = 1000
    learner.replay.add(collect(built), 0.9, 1)
    batch = learner.replay.sample(64)
    assert (~batch.later_inputs[LEGAL][:, 0] & (batch.discounts > 0)).any()
    # With one action allowed, it has no advantage, and the blank input is worth 0.
    assert torch.equal(learner.targets(batch), torch.ones(64))


def test_an_agent_that_learned_from_recordings_obeys_it_too(tmp_path):
    env = functools.partial(Strict, "observation", NAMED)
    sc2agents.record("random", tmp_path / "log", 8, env=env)
    options = {"steps": 3, "progress": False}
    agent = sc2agents.train_offline(
        tmp_path / "log", "bc", env=env, out=tmp_path / "run", **options
    )
    assert sc2agents.evaluate(agent, 4).min >= 2


def test_a_point_is_allowed_where_its_x_and_y_both_are():
    legal = describe_actions(Point(3)).legal([1, 0, 1, 0, 1, 0], 1, batched=False)
    assert legal.reshape(3, 3).tolist() == [[0, 0, 0], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda parts: parts[0], r"shape \(3,\), but must have 7 flags.*\[3, 4\]"),
        (lambda parts: np.where(np.concatenate(parts), 0, -np.inf), "holds -inf"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused_and_can_be_ignored(form, message, tmp_path):
    env = functools.partial(Strict, "info", PAIR, form)
    with pytest.raises(UsageError, match=f"{message}.*obey_mask=false"):
        sc2agents.train(env, out=tmp_path / "run", **SHORT)
    assert not (tmp_path / "run").exists()
    assert LEGAL not in trainer(env, obey_mask=False).plan.interface.packed_shapes()


def test_an_agent_says_when_it_is_not_given_its_mask(tmp_path, caplog):
    agent = sc2agents.train(functools.partial(Strict, "info", PAIR), out=tmp_path, **SHORT)
    assert agent.act(np.zeros(1)) in PAIR
    assert "action_mask=" in caplog.text
