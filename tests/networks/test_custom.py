"""A plain module of the user's own, under every algorithm."""

import gymnasium as gym
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from toys import QUIET, ClickThePixel, collect, trainer

import sc2agents
from examples.network import UNet
from sc2agents import UsageError, register_network
from sc2agents.networks.planes import Planes

SMALL = {"games": 4, "unroll": 4, "screen_size": 16, "eval_episodes": 0}


@register_network("noisy")
class Noisy(nn.Module):
    """Everything that behaves differently while learning, and a `view` as people write it."""

    def __init__(self, channels, flat=False):
        super().__init__()
        self.convolution, self.norm = nn.Conv2d(channels, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.dropout = nn.Dropout(0.3)
        self.flat = nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8)) if flat else None

    def forward(self, planes):
        features = self.dropout(self.norm(self.convolution(planes)).relu())
        return self.flat(features.view(len(planes), -1)) if self.flat else features


def norm_of(holder):
    return holder.network.body.towers[0].module.norm


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "a2c", "recurrent": True},
        {"algo": "a3c", "actors": 1},
        {"algo": "ppo", "network_options": {"flat": True}, "layout": "NHWC"},
        {"algo": "impala", "actors": 0},
        {"algo": "dqn", "warm_up": 20, "batch_size": 8, "replay_ratio": 1},
    ],
    ids=lambda options: options["algo"],
)
def test_batch_norm_learns_under_each_algorithm_and_is_still_in_play(options, tmp_path):
    sc2agents.train(network="noisy", out=tmp_path, steps=100, **SMALL | QUIET | options)
    agent = sc2agents.load(tmp_path)
    learned = norm_of(agent).running_mean.clone()
    assert learned.any() and norm_of(agent).num_batches_tracked > 3

    # What it thinks of a game depends on neither chance nor the other games.
    observations, _ = agent.source().make_vec(3).reset(seed=0)
    together = agent.decide(observations, greedy=True)[2].value
    agent.reset()
    alone = agent.decide({key: part[1] for key, part in observations.items()}, greedy=True)[2].value
    assert_close(alone[0], together[1])
    assert torch.equal(norm_of(agent).running_mean, learned)


def test_only_the_pass_that_is_learned_from_has_dropout_or_moves_batch_norm():
    built = trainer("MoveToBeacon", network="noisy", **SMALL)
    learner, rollout = built.run.learner, collect(built)
    norm_of(learner).num_batches_tracked.zero_()
    with torch.no_grad():
        assert_close(learner.network.replay(rollout).values, rollout.values)
    assert norm_of(learner).num_batches_tracked == 0
    assert not torch.equal(*(learner.network.replay(rollout).values for _ in range(2)))
    learner.update(rollout, 0)
    assert norm_of(learner).num_batches_tracked == 3
    assert any(norm_of(learner).running_var is sent for sent in learner.network.weights())


def test_a_class_that_no_other_process_could_import_stands_for_its_name(tmp_path):
    class Local(Noisy):
        pass

    options = SMALL | QUIET | {"learners": 2, "games": 2}
    agent = sc2agents.train(network=Local, out=tmp_path, steps=50, **options)
    assert agent.config.network.network == "Local"
    assert isinstance(agent.network.body.towers[0].module, Local)


def test_the_example_learns_to_click_and_takes_its_options(tmp_path):
    options = {"steps": 3000, "learning_rate": 0.01, "network_options": {"features": 4}}
    agent = sc2agents.train(
        lambda: ClickThePixel("NHWC"), network=UNet, out=tmp_path, **QUIET | options
    )
    assert agent.config.network.network == "unet"
    assert agent.network.body.towers[0].module.fine.out_channels == 4
    assert sc2agents.evaluate(agent, 50, greedy=True).mean > 0.5  # chance is 0.1


def test_a_map_of_features_points_at_its_own_pixels():
    register_network("planes")(lambda channels: nn.Identity())
    built = trainer("SC2MoveToBeacon-v1", network="planes", **SMALL)
    network, screen = built.run.learner.network, torch.zeros(1, 1, 16, 16, dtype=torch.uint8)
    screen[0, 0, 2, 11] = 3
    network.body.pixel_heads["screen"].sought.bias.data[2] = 50  # the plane of neutral units
    choice = network({"observation": screen}).policy.mode()
    assert network.interface.to_env(choice.numpy()).tolist() == [[11, 2]]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_the_planes_are_those_of_the_built_in_networks(layout):
    built = trainer("BuildMarines", network="noisy", layout=layout, **SMALL)
    inputs = collect(built).inputs
    for item in built.plan.interface.inputs_of("layers"):
        planes, raw = Planes(item), inputs[item.name][0]
        assert planes.contiguous(raw).is_contiguous()
        assert torch.equal(planes.contiguous(raw), planes(raw))


class Returns(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda c: nn.Conv2d(c, 2, 3), {}, r"shape \[3, 2, 14, 14\].*\[3, F, 16, 16\].*\[3, F\]"),
        (lambda c: nn.Flatten(2), {}, r"returned shape \[3, 4, 256\]"),
        (lambda c: nn.Flatten(0, 2), {}, r"returned shape \[192, 16\]"),
        (lambda c: Returns(lambda x: x.sum()), {}, r"returned shape \[\]"),
        (lambda c: Returns(lambda x: x.long()), {}, "int64"),
        (lambda c: Returns(lambda x: (x, x)), {}, "returned a tuple"),
        (lambda c: nn.Conv2d(99, 2, 1), {}, r"failed on planes of shape \[3, 4, 16, 16\].*99"),
        (lambda c: "mine", {}, "not a torch.nn.Module"),
        (lambda: nn.Identity(), {}, "is given the number of planes"),
        (Noisy, {"network_options": {"falt": 1}}, "flat=False.*'falt'"),
        (Noisy(3), {}, "class, not an instance of Noisy"),
        ("compact", {"network_options": {"flat": 1}}, "not for compact"),
        (Noisy, {"env": lambda: gym.make("CartPole-v1"), "screen_size": None}, "--network=mlp"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(make, options, message, tmp_path):
    options = SMALL | {"env": "SC2MoveToBeacon-v0"} | options
    with pytest.raises(UsageError, match=message):
        sc2agents.train(network=make, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
