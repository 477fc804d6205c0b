"""A plain module of the user's own, under every algorithm."""

import gymnasium as gym
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from toys import QUIET, ClickThePixel, Recall, collect, trainer

import sc2agents
from examples.attention import Attention
from examples.memory import GRU
from examples.network import UNet
from sc2agents import UsageError, register_memory, register_network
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
        (lambda c: Returns(lambda x: (x, x)), {}, r"returned \(shape .*, shape .*\) for"),
        (lambda c: nn.Conv2d(99, 2, 1), {}, r"failed on planes of shape \[3, 4, 16, 16\].*99"),
        (lambda c: "mine", {}, "not a torch.nn.Module"),
        (lambda: nn.Identity(), {}, "is given the size of its input"),
        (Noisy, {"network_options": {"falt": 1}}, "flat=False.*'falt'"),
        (type("Unmarked", (Attention,), {}), {}, 'Register it with reads="objects"'),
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


LIST = {"env": "DefeatRoaches", "games": 4, "unroll": 4, "eval_episodes": 0}


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "a2c", "recipe": "units", "recurrent": "gru", "depth": 2},
        {"algo": "a3c", "actors": 1},
        {"algo": "ppo", "learners": 2, "minibatches": 2, "recurrent": "gru"},
        {"algo": "impala", "actors": 0, "network_options": {"width": 6}},
        {"algo": "dqn", "warm_up": 20, "batch_size": 8, "replay_size": 200},
    ],
    ids=lambda options: options["algo"],
)
def test_a_module_over_a_set_learns_under_each_algorithm(options, tmp_path):
    sc2agents.train(network="attention", out=tmp_path, steps=100, **LIST | QUIET | options)
    agent = sc2agents.load(tmp_path)
    assert agent.network.body.module.attend.out_proj.bias.any()  # it starts at 0
    (source,) = agent.network.interface.inputs_of("units")
    assert source.name == ("units" if "recipe" in options else "objects")


def test_a_set_is_read_alike_in_any_order_and_any_company():
    built = trainer(network="attention", **LIST)
    network, seen = built.run.learner.network, built.plan.source.make_vec(3).reset(seed=0)[0]
    objects = seen["objects"]
    objects[1, 5:], objects[2] = 0, 0  # a short list, and an empty one

    def values(rows):
        packed = network.interface.pack({key: part[rows] for key, part in seen.items()})
        return network({name: torch.tensor(part) for name, part in packed.items()}).value

    together = values([0, 1, 2])
    together.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.body.module.parameters())
    objects[1, :5] = objects[1, 4::-1].copy()
    assert_close(torch.cat([values([row]) for row in range(3)]), together)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda x, present: x.sum(1), r"shape \[3, \d+\] .*\[3, 5, \d+\].*\[3, 5, F\]"),
        (lambda x, present: x.mT, r"returned shape \[3, \d+, 5\]"),
        (lambda x, present: x @ torch.ones(7, 2), r"failed on objects of shape \[3, 5, \d+\]"),
        (lambda x: x, "takes 1 positional argument"),
        (lambda x, present: x - x.mean(1, keepdim=True), "where `present` is False"),
    ],
)
def test_a_mistake_over_a_set_is_named(forward, message):
    register_network("wrong", reads="objects")(lambda features: Returns(forward))
    with pytest.raises(UsageError, match=message):
        trainer(network="wrong", **LIST)


def test_a_registered_gru_recalls_a_cue(tmp_path):
    options = {"steps": 8000, "hidden_size": 16, "learning_rate": 0.01} | QUIET
    sc2agents.train(Recall, recurrent=GRU, out=tmp_path, **options)
    agent = sc2agents.load(tmp_path, env=Recall)
    assert agent.config.network.recurrent == "gru" and sc2agents.evaluate(agent, 100).mean > 0.95


def test_a_memory_is_unrolled_and_cleared_as_an_episode_opens():
    counter = Returns(lambda summary, state: (summary * 0, state + 1))
    counter.state_size = 1
    register_memory("counter")(lambda size: counter)
    built = trainer(Recall, recurrent="counter", games=1, unroll=6)
    rollout = collect(built)  # three steps, the last observation, and two more steps
    assert rollout.state[1].item() == built.run.learner.network.replay(rollout).state.item() == 2


@pytest.mark.parametrize(
    ("size", "forward", "message"),
    [
        (None, lambda x, state: (x, state), "must set self.state_size"),
        (2, lambda x, state: state, r"returned shape \[3, 2\].*\[3, 64\].*\(output, state\)"),
        (2, lambda x, state: (state, x), r"returned \(shape \[3, 2\] .*, shape \[3, 64\]"),
        (2, lambda x, state: x + state, r"failed on a summary of shape \[3, 64\]"),
    ],
)
def test_a_mistake_in_a_memory_is_named(size, forward, message):
    cell = Returns(forward)
    cell.state_size = size
    register_memory("wrong")(lambda size: cell)
    with pytest.raises(UsageError, match=message):
        trainer(Recall, recurrent="wrong")
