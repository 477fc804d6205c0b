"""The networks over the unit list, and what they are told of each unit."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import shake, trainer

from sc2agents import UsageError
from sc2agents.envs import unit_features
from sc2agents.networks import pooling
from sc2gym.spec import UNIT_TYPES, UnitColumn

SMALL = {"algo": "a2c", "games": 3, "unroll": 4, "screen_size": 24, "unit_list": 40}


def built_with_inputs(env, **options):
    built = trainer(env, **SMALL | {"network": "relations"} | options)
    envs = built.plan.source.make_vec(3)
    envs.reset(seed=0)
    observations, *_ = envs.step(np.zeros(envs.action_space.shape, int))
    return built.run.learner.network, {k: torch.tensor(v) for k, v in observations.items()}


def features_of(units):
    described = unit_features.describe(units[None], (), (64, 64)).features[0]
    padding = unit_features.FEATURES.itemsize // 4 - described.shape[1]
    return np.pad(described, ((0, 0), (0, padding))).view(unit_features.FEATURES)[:, 0]


def probabilities(network, inputs, function):
    """Of every head by name, given the function, and the value."""
    interface = network.interface
    output = network({k: torch.tensor(v) for k, v in interface.pack(inputs).items()})
    shape = len(output.value), len(interface.heads)
    heads = output.policy.heads(torch.full(shape, interface.functions.index(function)))
    names = [head.name for head in interface.heads]
    return dict(zip(names, (head.probs() for head in heads), strict=True)), output.value


def pixels_of(units, type_name):
    rows = units[units[:, UnitColumn.TYPE] == UNIT_TYPES[type_name]]
    x, y = (rows[:, [UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]] * SMALL["screen_size"]).long().T
    return (y * SMALL["screen_size"] + x).unique()


@pytest.mark.parametrize("name", ("units", "relations"))
def test_neither_order_nor_padding_changes_any_probability(name):
    functions = ["Attack_screen", "move_camera"]
    network, inputs = built_with_inputs("DefeatRoaches", network=name, functions=functions)
    shuffled = inputs | {"units": inputs["units"][:, torch.randperm(40)]}  # with gaps, too
    expected = probabilities(shake(network), inputs, "Attack_screen")
    assert_close(probabilities(network, shuffled, "Attack_screen"), expected, atol=1e-4, rtol=1e-3)
    for surface in ("screen", "minimap"):  # empty ground can be clicked too
        assert expected[0][surface].min() > 0


@pytest.mark.parametrize("name", ("units", "relations"))
def test_an_empty_list_still_gives_a_policy(name):
    network, inputs = built_with_inputs("DefeatRoaches", network=name)
    heads, value = probabilities(network, inputs | {"units": 0 * inputs["units"]}, "select_point")
    assert value.isfinite().all()
    assert_close(heads["screen"].sum(1), torch.ones(3))


@pytest.mark.parametrize(
    ("function", "target"), [("select_point", "Marine"), ("Attack_screen", "Roach")]
)
def test_a_new_network_clicks_the_units_that_suit_the_function(function, target):
    network, inputs = built_with_inputs("DefeatRoaches")
    screen = probabilities(network, inputs, function)[0]["screen"][0]
    assert screen[pixels_of(inputs["units"][0], target)].sum() > 0.75


def test_clicks_on_the_ground_gather_round_the_selection():
    network, inputs = built_with_inputs("FindAndDefeatZerglings", minimap_size=64)
    units = inputs["units"].clone()
    units[:, :3, UnitColumn.X], units[:, :3, UnitColumn.Y] = 20.5, 40.5
    minimap = probabilities(network, inputs | {"units": units}, "Attack_minimap")[0]["minimap"]
    grid, places = minimap[0].detach().view(64, 64), torch.arange(64.0)
    middle = [float(grid.sum(axis) @ places) for axis in (1, 0)]
    assert middle == pytest.approx([23, 20], abs=0.3)  # the top row is y = 64


@pytest.mark.parametrize(("least_spread", "is_sharp"), [(0.4, False), (0.05, True)])
def test_the_least_spread_limits_how_sure_a_click_on_the_ground_can_be(least_spread, is_sharp):
    options = {"least_spread": least_spread, "screen_size": 64}
    network, _ = built_with_inputs("MoveToBeacon", **options)
    head = network.body.ground_heads["screen"]
    with torch.no_grad():
        head.layer.bias.view(2, -1)[:, 1] = -20  # the learned part of the spread
    middle_of_a_pixel = torch.full((1, 2), 32.5 / 64)
    click = head(middle_of_a_pixel, torch.zeros(1, head.layer.in_features))
    assert (click.probs()[0, 32 * 64 + 32] > 0.99) == is_sharp


def test_ignored_units_might_as_well_not_be_there():
    network, inputs = built_with_inputs("DefeatRoaches", ignored_units=["Roach"])
    units = inputs["units"]
    without = units * (units[..., UnitColumn.TYPE, None] != UNIT_TYPES["Roach"])
    assert_close(
        probabilities(shake(network), inputs | {"units": without}, "Attack_screen"),
        probabilities(network, inputs, "Attack_screen"),
    )
    with pytest.raises(UsageError, match="Did you mean 'Roach'"):
        built_with_inputs("DefeatRoaches", ignored_units=["Roch"])


def test_a_unit_knows_where_its_nearest_friend_and_foe_are():
    env = gym.make("SC2Game-v0", map_name="DefeatRoaches", unit_list=4)
    spawn = [("Marine", 25.0, 28.0), ("Marine", 25.0, 30.0), ("Roach", 33.0, 28.0)]
    observation, _ = env.reset(seed=0, options={"units": spawn})
    first = features_of(observation["units"])[0]
    # In halves of DISTANCE: the friend is 2 up, and the foe 8 to the right.
    assert first["towards"].ravel().tolist() == pytest.approx([0, 0.5, 2, 0], abs=0.01)
    assert first["nearness"].tolist() == pytest.approx(0.5 - np.array([2, 8]) / 8, abs=0.01)


def test_a_unit_knows_how_many_enemies_in_reach_face_it():
    env = gym.make("SC2Game-v0", map_name="DefeatRoaches", unit_list=8)
    marines = [("Marine", 29.0, 28.0), ("Marine", 33.0, 32.0), ("Marine", 23.0, 28.0)]
    units = env.reset(seed=0, options={"units": [*marines, ("Roach", 33.0, 28.0)]})[0]["units"]
    units[:, UnitColumn.FACING] = np.pi  # at the first, and at the third, which is out of reach
    assert features_of(units)["under_fire"][:3].tolist() == pytest.approx([1, 0, 0], abs=0.01)


def test_which_way_a_building_faces_changes_nothing():
    units = gym.make("SC2Game-v0", map_name="BuildMarines", unit_list=30).reset(seed=0)[0]["units"]
    turned = units.copy()
    turned[units[:, UnitColumn.TYPE] != UNIT_TYPES["SCV"], UnitColumn.FACING] = 2.0
    assert (features_of(turned) == features_of(units)).all()


@pytest.mark.parametrize("depth", [1, 3])
def test_the_compiled_loops_give_torchs_outputs_and_gradients(monkeypatch, depth):
    network, inputs = built_with_inputs("DefeatRoaches", depth=depth)
    inputs["units"][0, 5:] = 0  # so that the games differ in how many rows they use

    def outputs_and_gradients():
        heads, value = probabilities(network, inputs, "Attack_screen")
        loss = value.square().sum() + heads["screen"].square().sum()
        return loss, torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)

    shake(network)
    compiled = outputs_and_gradients()
    monkeypatch.setattr(pooling, "_suits_loops", lambda tensor: False)
    assert_close(outputs_and_gradients(), compiled, atol=1e-4, rtol=1e-3)
