"""The default network's policy: its fused sums, its prior, its mirror and its building sites."""

import copy
import math

import numpy as np
import pytest
import torch
from toys import collect, shake, trainer

from sc2agents.action_values import action_values
from sc2agents.distributions import Policy
from sc2agents.networks.picks import digits_of
from sc2gym import spec
from sc2gym.objects.columns import ObjectColumn
from sc2gym.spec import UnitColumn

SMALL = {"games": 16, "unroll": 12, "width": 8, "hidden_size": 16}


def states(env, **options):
    built = trainer(env, **SMALL | options)
    rollout = collect(built, 2)
    return built.run.learner.network, {k: v[:-1].flatten(0, 1) for k, v in rollout.inputs.items()}


def repeated(inputs, row, times):
    return {
        name: part[row : row + 1].expand(times, *part.shape[1:]) for name, part in inputs.items()
    }


def test_digits_multiply_to_the_size():
    assert digits_of(500) == (4, 5, 5, 5) and digits_of(4) == (4,) and digits_of(47**2) == (47, 47)
    assert all(math.prod(digits_of(size)) == size for size in range(1, 600))


@pytest.mark.parametrize(
    ("env", "options"),
    [("BuildMarines", {}), ("FindAndDefeatZerglings", {"minimap_size": 32, "depth": 2})],
)
@torch.no_grad()
def test_the_fused_policy_is_the_product_of_its_heads(env, options):
    network, inputs = states(env, **options)
    policy = shake(network)(inputs).policy
    actions, log_probs = policy.sample(torch.Generator().manual_seed(0))
    assert inputs["available"].gather(1, actions[:, :1]).all()
    assert policy.evaluate(actions)[0] == pytest.approx(log_probs, abs=1e-4)
    # What a call does not use may hold anything.
    used = actions * policy.uses[actions[:, 0]]
    assert policy.evaluate(used)[0] == pytest.approx(log_probs, abs=1e-4)
    by_head = Policy(policy.first, policy.others, policy.uses)
    assert by_head.evaluate(used)[0] == pytest.approx(log_probs, abs=1e-4)
    for head in policy.heads(actions):
        assert head.probs().sum(1) == pytest.approx(torch.ones(len(actions)), abs=1e-4)


@pytest.mark.parametrize("function", ["select_rect", "select_unit", "Build_Barracks_screen"])
@torch.no_grad()
def test_arguments_are_drawn_as_often_as_their_probabilities_say(function):
    network, inputs = states("BuildMarines", screen_size=16)
    index, inputs = network.interface.functions.index(function), repeated(inputs, 0, 6000)
    inputs["available"] = (torch.arange(36) == index).expand(6000, -1)
    policy = shake(shake(network), 1)(inputs).policy
    actions = policy.sample(torch.Generator().manual_seed(0))[0]
    for head in np.flatnonzero(network.interface.uses[index]):
        probs = policy.heads(actions)[head].probs()[0]
        shares = torch.bincount(actions[:, head], minlength=len(probs)) / len(actions)
        assert ((shares - probs).abs() < 5 * (probs / len(actions)).sqrt() + 3e-4).all()


@torch.no_grad()
def test_the_entropy_is_minus_the_divergence_from_the_prior():
    network, inputs = states("DefeatRoaches", functions=["select_army"])
    for weights in network.body.chooser.parameters():
        weights.zero_()
    actions = torch.zeros(len(inputs["player"]), 3, dtype=torch.int64)  # no_op
    assert network(inputs).policy.evaluate(actions)[1].abs().max() < 1e-5
    before = [head.probs() for head in network(inputs).policy.heads(actions)]
    after = [head.probs() for head in shake(network)(inputs).policy.heads(actions)]
    pairs = list(zip(after, before, strict=True))
    function, _, wait = ((p * (p / q).log()).nansum(1) for p, q in pairs)
    function += 0.5 * (before[0] * (before[0] / after[0]).log()).nansum(1)
    assert network(inputs).policy.evaluate(actions)[1] == pytest.approx(-function - wait, abs=1e-5)
    assert (function + wait > 1e-3).all()


@torch.no_grad()
def test_a_new_agent_follows_a_selection_with_an_order_but_may_call_anything():
    network, inputs = states("DefeatRoaches")
    functions = network.interface.functions
    orders = torch.tensor([name[0].isupper() for name in functions])
    row = int(inputs["available"][:, orders].any(1).nonzero()[0])
    inputs = repeated(inputs, row, 2)
    last = [functions.index(name) for name in ("select_point", "Move_screen")]
    inputs["last_action"] = torch.tensor([[last[0], 0], [last[1], 0]])
    probs = network(inputs).policy.first.probs()
    assert probs[0, orders].sum() > 0.7 and probs[1, orders].sum() < 0.45
    assert (probs[inputs["available"]] > 1e-3).all()


@torch.no_grad()
def test_a_mirrored_fight_gets_the_mirrored_policy():
    built = trainer("DefeatRoaches", **SMALL)
    network, env = shake(built.run.learner.network), built.plan.source.make()
    env.reset(seed=0)
    env.step(env.unwrapped.action("select_army"))
    seen = env.step(env.unwrapped.action("Move_screen", screen=(30, 10)))[0]
    objects = seen["objects"].copy()
    rows = objects[: np.count_nonzero(objects[:, 0])]
    middle = rows[:, UnitColumn.X][rows[:, UnitColumn.SELECTED] > 0].mean()
    for column in (UnitColumn.X, UnitColumn.ORDER_X):  # about the army, which so stays in its place
        rows[:, column] = np.where(rows[:, column], 2 * middle - rows[:, column], 0)
    rows[:, UnitColumn.SCREEN_X] = 1 - rows[:, UnitColumn.SCREEN_X]
    rows[:, ObjectColumn.VELOCITY_X] *= -1
    for each in (rows, seen["objects"][: len(rows)]):
        each[:, UnitColumn.FACING] = np.pi / 2

    outputs = []
    for observation in (seen, seen | {"objects": objects}):
        packed = network.interface.pack(observation, batched=False)
        outputs.append(network({name: torch.tensor(part) for name, part in packed.items()}))
    assert outputs[0].value == pytest.approx(outputs[1].value, abs=1e-4)
    move = torch.tensor([network.interface.functions.index("Move_screen")])
    first, second = (each.policy.others(move)[0].ground.probs().view(48, 48) for each in outputs)
    assert torch.allclose(first, second.flip(1), atol=1e-5)
    assert not torch.allclose(first, second, atol=1e-4)


@torch.no_grad()
def test_a_new_agent_puts_a_building_where_the_game_finds_room():
    built = trainer("CollectMineralsAndGas", **SMALL)
    network, env = built.run.learner.network, built.plan.source.make()
    action, depot = env.unwrapped.action, "Build_SupplyDepot_screen"
    env.reset(seed=0)
    env.step(action("no_op"))
    env.step(action("select_idle_worker", select_worker=2))
    seen = env.step(action("Harvest_Gather_screen", screen=field(env), wait=16))[0]
    while not seen["available"][spec.FUNCTION_IDS[depot]]:
        seen = env.step(action("no_op", wait=16))[0]
    packed = network.interface.pack(seen, batched=False)
    policy = network({name: torch.tensor(part) for name, part in packed.items()}).policy
    ground = policy.others(torch.tensor([network.interface.functions.index(depot)]))[0].ground
    usual = ground.axes.probs()
    is_open = ground.probs().view(48, 48) > 1e-3 * usual[0, :, None] * usual[1]
    pixels = [(x, y) for x in range(5, 44, 2) for y in range(5, 32, 3)]  # inside the playable area
    fits = [
        not copy.deepcopy(env.unwrapped).step(action(depot, screen=p))[4]["rejection"]
        for p in pixels
    ]
    chosen, fits = np.array([bool(is_open[y, x]) for x, y in pixels]), np.array(fits)
    assert fits.mean() < 0.7 and fits[chosen].all()
    # A site is two pixels across, and one of them is enough.
    near = np.array([bool(is_open[y - 1 : y + 2, x - 1 : x + 2].any()) for x, y in pixels])
    assert near[fits].all()


def field(env):
    unit = next(unit for unit in env.unwrapped.units() if unit.type == "MineralField")
    return int(2 * (unit.x - 21)), int(2 * (37 - unit.y))


@torch.no_grad()
def test_as_action_values_the_mode_is_the_best_and_exploring_follows_the_prior():
    network, inputs = states("BuildMarines", algo="dqn")
    fresh = network(inputs).policy.first.probs().mean(0)
    output, scale = shake(shake(network), 1)(inputs), torch.ones(())
    best = action_values(output, output.policy.mode(), scale)
    tried = torch.cat([output.policy.epsilon_greedy(1.0) for _ in range(20)])
    for actions in tried.chunk(20)[:3]:
        assert (action_values(output, actions, scale) <= best + 1e-6).all()
    shares = torch.bincount(tried[:, 0], minlength=len(fresh)) / len(tried)
    assert (shares - fresh).abs().max() < 0.03
    assert torch.equal(output.policy.epsilon_greedy(0.0), output.policy.mode())
