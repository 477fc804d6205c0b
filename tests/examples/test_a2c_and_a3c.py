"""The two one-file examples compute what the library does, and what can be worked out by hand."""

import ast
import dataclasses
import inspect
import math
import sys
import types

import pytest
import torch
from torch.testing import assert_close

from examples import a2c, a3c
from sc2agents.algorithms.a2c import A2C, A2COptions
from sc2agents.distributions import Categorical
from sc2agents.envs.spaces import describe
from sc2agents.networks.body import Body, Encoding, NetworkOptions
from sc2agents.networks.network import Network
from sc2agents.networks.planes import Planes
from sc2agents.optimiser import Turn
from sc2agents.rollout import Rollout

BETA = 0.1  # large enough for a wrong entropy to show


@pytest.fixture(params=[a2c, a3c], ids=["a2c", "a3c"])
def example(request, monkeypatch):
    monkeypatch.setattr(request.param, "BETA", BETA)
    torch.manual_seed(0)
    return request.param


class Borrowed(Body):
    """An example's convolutions, between the library's planes and the library's heads."""

    summary_size, pointed, conditions_on_function = 16, ("screen",), False

    def __init__(self, network, interface):
        super().__init__()
        self.network, self.planes = network, Planes(interface.inputs_of("layers")[0])

    def forward(self, inputs, state, first):
        features = self.network.convolutions(self.planes(inputs["screen"]))
        return Encoding(features.flatten(2).max(2).values, features, state)

    def point(self, head, features, query):
        return Categorical(self.network.pixel(features).flatten(1))


def examples_loss(example, network, played):
    return example.loss(network, played)


def librarys_loss(example, network, played):
    """What `A2C.update` minimises, given the example's weights, settings and experience."""
    games = example.make_games(1)
    interface = describe(
        games.single_observation_space,
        games.single_action_space,
        functions=["select_army", "Move_screen"],
        fixed_arguments=["queued", "select_add"],
    )
    assert interface.function_ids.tolist() == example.FUNCTIONS.tolist()
    ours = Network(interface, Borrowed(network, interface), NetworkOptions())
    ours.critic, ours.choosers["function"] = network.value, network.function
    rollout = dataclasses.replace(
        Rollout.empty(interface, *played.live.shape, state_size=0),
        inputs={"screen": played.screen, "available": played.available},
        actions=torch.stack([played.function, played.pixel], 2),
        rewards=played.reward,
        terminated=played.terminal,
        live=played.live,
    )
    options = A2COptions(
        gamma=example.GAMMA, gae_lambda=1, value_weight=example.VALUE_WEIGHT, entropy_weight=BETA
    )
    ours.return_scale.track = lambda *_, **__: None  # the examples' scale stays 1
    losses = []
    optimiser = types.SimpleNamespace(minimise=lambda loss, _: losses.append(loss), turn=Turn())
    A2C(ours, optimiser, options).update(rollout, 0)
    return losses[0]


@pytest.mark.parametrize("loss_of", [examples_loss, librarys_loss])
def test_the_loss_and_its_gradient_are_those_worked_by_hand(example, loss_of):
    network = example.Network()
    for weights in network.parameters():
        weights.data.zero_()  # so every available choice is as likely as any other
    network.value.bias.data.fill_(0.5)  # and V(s) = 0.5

    # Select; move, for 1, and run out of time; a reset; move, for 2, into a terminal state.
    def steps(*values):
        return torch.tensor(values)[:, None]

    before, after = [True, True, False], [True, True, True]
    played = example.Rollout(
        screen=torch.zeros(5, 1, 16, 16, 1, dtype=torch.uint8),
        available=steps(before, after, after, after, after),
        function=steps(1, 2, 0, 2),
        pixel=steps(7, 7, 7, 7),
        reward=steps(0.0, 1.0, 0.0, 2.0),
        terminal=steps(False, False, False, True),
        live=steps(True, True, False, True),
    )
    # R = 0.9 * 1.45, 1 + 0.9 * 0.5 and 2, so A = 0.805, 0.95 and 1.5.
    # There are 2 ways to act at first. Then a move is one function of 3 and one pixel of 256.
    policy = 0.805 * math.log(2) + (0.95 + 1.5) * math.log(3 * 256)
    value = (0.805**2 + 0.95**2 + 1.5**2) / 2
    entropy = math.log(2) + 2 * math.log(3 * 256)
    loss = loss_of(example, network, played)
    assert loss.item() == pytest.approx((policy + 0.5 * value - BETA * entropy) / 3)
    assert loss.item() == pytest.approx(5.46244, abs=1e-5)

    # A logit's gradient is A (its probability - 1 if chosen), and a uniform entropy's is 0.
    loss.backward()
    functions = 0.805 * torch.tensor([1, -1, 0]) / 2 + (0.95 + 1.5) * torch.tensor([1, 1, -2]) / 3
    assert_close(network.function.bias.grad, functions / 3)
    assert network.value.bias.grad.item() == pytest.approx(-0.5 * (0.805 + 0.95 + 1.5) / 3)


def test_the_loss_and_its_gradient_are_the_librarys_on_real_play(example):
    network = example.Network()
    for weights in network.parameters():
        weights.data *= 3  # away from a uniform policy
    rollouts = example.play(network, 2, seed=0, steps=9)
    played = next(rollout for rollout in rollouts if not rollout.live.all())  # an episode's end
    assert played.live.any(0).all() and not played.available.all()
    played.reward.uniform_().mul_(played.live)
    played.terminal[2, 0] = True
    results = []
    for loss in (loss_of(example, network, played) for loss_of in (examples_loss, librarys_loss)):
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()))])
    assert results[0][1].any()
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_call_moves_to_the_pixel_that_was_chosen(example):
    games = example.make_games(1)
    games.reset(seed=0)
    observation, *_ = games.step(example.to_calls(torch.tensor([1]), torch.tensor([0])))
    rewards = 0
    for _ in range(example.EPISODE - 1):
        beacon = (example.to_state(observation)[0].flatten() == 3).nonzero()[:, 0]
        call = example.to_calls(torch.tensor([example.MOVE]), beacon.median()[None])
        observation, reward, _, timed_out, _ = games.step(call)
        rewards += reward.item()
    assert rewards > 15 and timed_out.item()


def test_one_actor_learner_is_a2c(monkeypatch):
    monkeypatch.setattr(a3c, "ACTOR_LEARNERS", 1)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    monkeypatch.setattr(torch.multiprocessing, "spawn", lambda run, given, nprocs: run(0, *given))
    assert_close(a3c.train(3, 500).state_dict(), a2c.train(3, 500).state_dict(), atol=1e-3, rtol=0)


def test_an_actor_learner_in_another_process_moves_the_shared_weights(monkeypatch):
    monkeypatch.setattr(a3c, "ACTOR_LEARNERS", 1)
    torch.manual_seed(0)
    before = a3c.Network().pixel.weight
    assert not torch.equal(a3c.train(0, steps=500).pixel.weight, before)


def test_each_example_stands_alone(example):
    tree = ast.parse(inspect.getsource(example))
    names = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names += [node.names[0].name for node in ast.walk(tree) if isinstance(node, ast.Import)]
    libraries = {name.split(".")[0] for name in names} - sys.stdlib_module_names
    assert libraries == {"torch", "numpy", "gymnasium", "sc2gym"}
