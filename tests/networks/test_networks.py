import dataclasses
import logging

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.testing import assert_close
from toys import collect, shake, trainer

from sc2agents import UsageError
from sc2agents.envs.spaces import describe
from sc2agents.networks import build_network, compact
from sc2agents.networks.body import NetworkOptions
from sc2agents.networks.planes import Planes

SMALL = {"games": 3, "unroll": 4, "screen_size": 20, "depth": 1}
UNITS = {"network": "units", "unit_list": 24, "depth": 2}


def network_for(shape, layout=None, dtype=np.float32, **options):
    interface = describe(spaces.Box(0, 1, shape, dtype), spaces.Discrete(3), layout=layout)
    torch.manual_seed(0)
    return shake(build_network(interface, NetworkOptions(**options)))


@pytest.mark.parametrize("name", ["compact", "atari", "fullyconv"])
@pytest.mark.parametrize("shape", [(20, 20, 20), (3, 21, 26), (2, 3, 20, 20)])
def test_both_layouts_give_the_same_logits_on_images(name, shape):
    images = torch.rand(2, *shape)
    last = images.movedim(-3, -1).contiguous()
    outputs = [
        network_for(batch.shape[1:], layout, network=name)({"observation": batch})
        for layout, batch in (("NCHW", images), ("NHWC", last))
    ]
    assert_close(outputs[0].policy.first.logits, outputs[1].policy.first.logits)


@pytest.mark.parametrize("name", ["compact", "fullyconv"])
def test_both_layouts_give_the_same_policy_on_feature_layers(name):
    results = []
    for layout in ("NCHW", "NHWC"):
        built = trainer("DefeatRoaches", layout=layout, network=name, **SMALL)
        shake(built.run.learner.network)
        results.append(collect(built))
    assert results[0].inputs["screen"].shape != results[1].inputs["screen"].shape
    assert_close(results[0].log_probs, results[1].log_probs)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((10, 10, 4), "NHWC"), ((4, 10, 10), "NCHW"), ((210, 160, 3), "NHWC"), ((17, 64, 64), "NCHW")],
)
def test_an_unambiguous_layout_is_inferred_and_announced(shape, layout, caplog):
    with caplog.at_level(logging.INFO, "sc2agents"):
        assert network_for(shape).interface.inputs[0].layout == layout
    assert layout in caplog.text


def test_a_stated_layout_stands_where_the_shape_can_bear_it():
    assert network_for((3, 8, 20), "NHWC").interface.inputs[0].image_shape == (20, 3, 8)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 8, 8), {}, r"\(8, 8, 8\), which could be channels-first or channels-last"),
        ((4, 4, 10), {}, "could be"),
        ((1, 64, 64), {"layout": "NHWC"}, "1 x 64 pixels with 64 channels.*layout=NCHW"),
        ((84, 84, 4), {"layout": "NCHW"}, "probably NHWC"),
        ((4, 10, 10), {"network": "atari"}, r"\(4, 10, 10\).*needs 20.*--network=compact"),
        ((4, 10, 10), {"network": "mlp"}, "--network=compact"),
        ((4,), {"network": "fullyconv"}, "--network=mlp"),
        ((4,), {"network": "units"}, "reads a list"),
        ((4,), {"network": "fulyconv"}, "Did you mean 'fullyconv'"),
    ],
)
def test_a_mismatch_is_refused_when_the_network_is_built(shape, options, message):
    with pytest.raises(UsageError, match=message):
        network_for(shape, **options)


def test_a_stated_layout_cannot_overrule_a_declared_one():
    env = gym.make("SC2MoveToBeacon-v0")
    with pytest.raises(UsageError, match=r"\(1, 64, 64\), declares the layout NCHW"):
        describe(env.observation_space, env.action_space, layout="NHWC")


def test_categories_are_one_hot_and_numbers_are_log_scaled():
    layers = ["unit_hit_points", "player_relative", "unit_type"]
    env = gym.make("SC2MoveToBeacon-v0", screen_layers=layers, screen_size=16)
    planes = Planes(describe(env.observation_space, env.action_space).inputs[0])
    raw = torch.zeros(1, 3, 16, 16, dtype=torch.int16)
    raw[0, :, 2, 5] = torch.tensor([10_000, 3, 341])
    raw[0, :, 7, 1] = torch.tensor([45, 1, 1961])
    out = planes(raw)[0]
    assert out[:4, 2, 5].tolist() == [0, 0, 1, 0] and out[:4, 7, 1].tolist() == [1, 0, 0, 0]
    assert out[4:-1, 2, 5].sum() == out[4:-1, 7, 1].sum() == 1
    assert out[4:-1, 2, 5].argmax() != out[4:-1, 7, 1].argmax()
    assert out[-1, 2, 5].item() == pytest.approx(np.log(10_001) / np.log(1600))
    assert out.count_nonzero() == 6


def test_focus_can_aim_at_a_planes_centre_of_mass():
    built = trainer(
        "MoveToBeacon", **SMALL, recipe="layers", focus=True, screen_layers=["selected"]
    )
    network, inputs = built.run.learner.network, {k: v[0] for k, v in collect(built).inputs.items()}
    inputs["screen"][:] = 0
    inputs["screen"][:, 0, 3, [10, 16]] = 1
    network.body.pixel_heads["screen"].slopes.bias.data[:2] = -5  # falling outwards in x and y
    head = [head.name for head in network.interface.heads].index("screen")
    choices = torch.zeros(3, len(network.interface.heads), dtype=torch.int64)
    assert divmod(int(network(inputs).policy.heads(choices)[head].probs()[0].argmax()), 20) == (
        3,
        13,
    )


@pytest.mark.parametrize(("size", "focus"), [(32, False), (21, True)])
def test_the_sparse_path_equals_the_dense_one_with_its_gradients(size, focus, monkeypatch):
    options = SMALL | {"screen_size": size, "focus": focus, "recipe": "layers"}
    built = trainer("BuildMarines", **options, minimap_layers=["camera"])
    network = shake(built.run.learner.network)
    rollout, results = collect(built), []
    for share in (1.0, -1.0):
        monkeypatch.setattr(compact, "_SPARSE_BELOW", share)
        now = network.replay(rollout)
        total = (now.log_probs + now.entropies + now.values).sum()
        results.append((now[:3], torch.autograd.grad(total, list(network.parameters()))))
    assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{"recurrent": True}, {"network": "fullyconv_lstm"}, UNITS | {"recurrent": True}]
)
def test_single_steps_equal_one_unroll_with_resets_inside(options):
    built = trainer(
        "CollectMineralShards", step_mul=640, **SMALL | {"unroll": 6, "detours": 0} | options
    )
    network = shake(built.run.learner.network)
    rollout = collect(built, rollouts=2)
    assert rollout.first[1:-1].any() and rollout.state[0].any()
    now = network.replay(rollout)
    expected = rollout.log_probs, rollout.values, rollout.state[1]
    assert_close((now.log_probs, now.values, now.state), expected, atol=1e-4, rtol=1e-4)

    # Memory from before an episode's first step changes nothing after it.
    other = network.replay(dataclasses.replace(rollout, state=torch.rand_like(rollout.state)))
    after_reset = rollout.first[:-1].cumsum(0) > 0
    assert_close(other.values[after_reset], now.values[after_reset])
    assert not torch.allclose(other.values[~after_reset], now.values[~after_reset])


def test_the_papers_networks_have_the_papers_layers():
    def convolutions(name):
        network = trainer("DefeatRoaches", network=name, screen_size=64).run.learner.network
        layers = [m for m in network.body.towers[0] if isinstance(m, torch.nn.Conv2d)]
        assert network.body.hidden.out_features == 256
        return [(m.out_channels, m.kernel_size[0], m.stride[0], m.padding[0]) for m in layers]

    assert convolutions("atari") == [(16, 8, 4, 0), (32, 4, 2, 0)]
    assert convolutions("fullyconv") == [(16, 5, 1, 2), (32, 3, 1, 1)]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8, np.float64, bool])
def test_any_dtype_from_an_environment_packs_the_same(dtype):
    env = gym.make("SC2Game-v0", screen_layers=["selected"], minimap_layers=[])
    interface = describe(env.observation_space, env.action_space, functions=["select_army"])
    env.reset(seed=0)
    obs = env.step(env.unwrapped.action("select_army"))[0]
    other = obs | {key: obs[key].astype(dtype) for key in ("screen", "available")}
    assert_close(interface.pack(other, batched=False), interface.pack(obs, batched=False))


@pytest.mark.parametrize(
    "env_id", ["SC2Game-v0", "SC2MoveToBeacon-v0", "SC2CollectMineralShards-v2"]
)
def test_actions_survive_the_round_trip(env_id):
    env = gym.make(env_id)
    interface = describe(env.observation_space, env.action_space)
    sizes = [head.size for head in interface.heads]
    actions = interface.to_env(np.random.default_rng(0).integers(sizes, size=(200, len(sizes))))
    assert all(action in env.action_space for action in actions)
    assert np.array_equal(interface.to_env(interface.from_env(actions.astype(np.int32))), actions)
