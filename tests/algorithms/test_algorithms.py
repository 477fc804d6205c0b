"""What each update computes."""

import copy
import functools
import itertools

import pytest
import torch
from torch.testing import assert_close
from toys import Counter, collect, shake, trainer

from sc2agents.action_values import action_values
from sc2agents.algorithms.replay_buffer import ReplayBuffer
from sc2agents.optimiser import Optimiser, OptimiserOptions
from sc2agents.runners.collector import Decider
from sc2agents.runners.hogwild import HogwildWorker, share_optimiser
from sc2agents.runners.serial import SerialRunner

GAME = {"games": 4, "unroll": 6, "screen_size": 16, "step_mul": 480}
SAME = {"standardise_advantages": False, "gae_lambda": 0.9, "entropy_weight": 0.01}


@pytest.mark.parametrize(
    "shared",
    [
        {"recipe": "layers"},
        {"recipe": "layers", "recurrent": True},
        {"standardise_advantages": True, "least_value_loss": 50, "unroll": 8, "detours": 0},
    ],
    ids=str,
)
def test_one_epoch_ppo_and_lag_free_impala_give_a2cs_gradient(shared):
    gradients = {}
    for algo, own in {"a2c": {}, "ppo": {"epochs": 1, "minibatches": 1}, "impala": {}}.items():
        options = GAME | SAME | own | shared
        built = trainer("DefeatRoaches", algo=algo, **options)
        network = shake(built.run.learner.network)
        network.return_scale.values.fill_(3)
        statistics = built.run.learner.update(collect(built), 0)
        gradients[algo] = [parameter.grad for parameter in network.parameters()]
        if algo == "ppo":  # the ratio starts at 1
            assert statistics["kl"] < 1e-9 and statistics["clipped_share"] == 0
    assert all(gradient.any() for gradient in gradients["a2c"][:3])
    assert_close(gradients["ppo"], gradients["a2c"])
    assert_close(gradients["impala"], gradients["a2c"])


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala", "dqn"])
def test_a_batch_of_one_and_a_batch_of_nothing_stay_finite(algo):
    own = {"warm_up": 1, "batch_size": 1} if algo == "dqn" else {"standardise_advantages": True}
    built = trainer(Counter, algo=algo, games=1, unroll=1, **own)
    runner = SerialRunner(built.run.learner, built.plan)
    assert [runner.advance(0)[0].steps for _ in range(4)] == [1, 1, 0, 1]
    assert all(weight.isfinite().all() for weight in built.run.learner.network.weights())


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala"])
def test_the_return_scale_cannot_feed_on_the_critics_own_predictions(algo):
    endless = functools.partial(Counter, lengths=[10**6], blind=True)
    built = trainer(endless, algo=algo, games=1, unroll=2, gamma=0.999, learning_rate=1e-12)
    network = built.run.learner.network
    network.critic.bias.data.fill_(2.0)  # too high, and too slow a learner to mend it
    runner = SerialRunner(built.run.learner, built.plan)
    values = []
    for _ in range(20):
        runner.advance(0)
        values.append(network({"observation": torch.ones(1, 2)}).value.item())
    assert values[-1] == pytest.approx(values[0], rel=1e-4)


def hogwild_worker(built, index):
    learner = built.run.learner
    share_optimiser(learner.optimiser)
    make_learner = functools.partial(type(learner), options=learner.options)
    return HogwildWorker(make_learner, built.plan, index, 0, learner.optimiser, lambda: None)


@pytest.mark.parametrize("rule", ["rmsprop", "adam", "muon"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a3c_workers_taking_turns_equal_serial_a2c_also_after_a_resume(workers, rule):
    options = {"games": 2, "optimiser": rule, "learning_rate": 0.01, "popart": True}
    shared, serial = (trainer("CartPole-v1", algo=algo, **options) for algo in ("a3c", "a2c"))
    for resumed in (False, True):
        if resumed:
            saved = copy.deepcopy(shared.run.checkpoint())
            shared = trainer("CartPole-v1", algo="a3c", **options)
            shared.restore(saved)
        turns = [hogwild_worker(shared, index) for index in range(workers)]
        runners = [SerialRunner(serial.run.learner, serial.plan) for _ in range(workers)]
        for index, runner in enumerate(runners):  # the same games as that worker's
            twin = hogwild_worker(shared, index)
            runner.collector = twin.collector
            runner.decider = Decider(runner.learner.network, twin.decider.generator.initial_seed())
        for _ in range(3):
            for worker, runner in zip(turns, runners, strict=True):
                worker.handle(0.0)
                runner.advance(0.0)
        assert_close(shared.run.learner.network.weights(), serial.run.learner.network.weights())
        assert_close(shared.run.learner.state_dict(), serial.run.learner.state_dict())


def test_a_step_does_not_depend_on_how_a_gradient_lies_in_memory():
    layers = [torch.nn.Conv2d(3, 4, 3) for _ in range(2)]
    layers[1].load_state_dict(layers[0].state_dict())
    layers[1].to(memory_format=torch.channels_last)
    direction, options = torch.randn(4, 3, 3, 3), OptimiserOptions()
    for layer in layers:
        Optimiser(layer, options).minimise((layer.weight * direction).sum(), 0)
    assert_close(layers[0].weight, layers[1].weight)


def test_the_rate_warms_up_and_then_falls_as_it_would_have():
    warmed, plain = (OptimiserOptions(learning_rate=1, ramp_share=share) for share in (0.2, 0))
    points = (0, 0.1, 0.2, 0.5, 1)
    assert [plain.rate_at(each) for each in points] == pytest.approx([1, 0.9, 0.8, 0.5, 0])
    assert [warmed.rate_at(each) for each in points] == pytest.approx([0.01, 0.45, 0.8, 0.5, 0])


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala"])
def test_the_least_value_loss_only_ever_raises_the_critics_weight(algo):
    def update(**options):
        own = {"epochs": 1, "minibatches": 1} if algo == "ppo" else {}
        built = trainer("DefeatRoaches", algo=algo, recipe="layers", **GAME | SAME | own | options)
        network = shake(built.run.learner.network)
        built.run.learner.optimiser.options = OptimiserOptions(max_grad_norm=1e9)
        loss = float(built.run.learner.update(collect(built), 0)["value_loss"].detach())
        return loss, network.critic.weight.grad

    loss, plain = update(value_weight=2)
    assert plain.any()
    assert_close(update(value_weight=2, least_value_loss=loss)[1], plain)
    assert_close(update(value_weight=2, least_value_loss=6 * loss)[1], 3 * plain)


def dqn_on_beacon():
    options = {"games": 8, "unroll": 1, "screen_size": 16, "replay_size": 64}
    built = trainer("MoveToBeacon", algo="dqn", recipe="layers", **options)
    network = shake(built.run.learner.network)
    return built, network, network.interface.functions.index("Move_screen")


def test_dqn_neither_explores_nor_bootstraps_from_an_unavailable_function():
    built, network, move = dqn_on_beacon()
    learner = built.run.learner
    network.choosers["function"].bias.data[move] = 1000  # it would be the best by far
    learner.start_from(network.state_dict())
    rollout = collect(built)
    assert not rollout.inputs["available"][0, :, move].any()
    policy = network({name: values[0] for name, values in rollout.inputs.items()}).policy
    assert move not in torch.cat([policy.epsilon_greedy(e)[:, 0] for e in (0, 1, 1, 1, 1)])

    learner.replay.add(rollout, gamma=0.9, n=1)
    batch = learner.replay.sample(64)
    available_later = batch.later_inputs["available"][:, move]
    assert 0 < available_later.sum() < 64
    assert torch.equal(learner.targets(batch) > 100, available_later)


def test_the_greedy_action_has_the_highest_value():
    built, network, _ = dqn_on_beacon()
    inputs = {name: values[-1, :1] for name, values in collect(built, 5).inputs.items()}
    inputs["available"].fill_(True)
    every = torch.tensor(list(itertools.product(range(3), range(256))))
    output = network(
        {name: values.repeat_interleave(len(every), 0) for name, values in inputs.items()}
    )
    scale = torch.tensor(2.0)
    best = action_values(output, output.policy.mode(), scale)[0]
    assert_close(action_values(output, every, scale).max(), best)


def test_replay_keeps_transitions_whole_as_the_ring_turns_and_follows_priorities():
    built = trainer(Counter, games=2, unroll=6)
    replay = ReplayBuffer(built.plan.interface, 37, torch.device("cpu"))
    for rollouts in range(1, 7):
        replay.add(collect(built, rollouts), gamma=1.0, n=3)
        batch = replay.sample(200)
        episodes, steps = (batch.later_inputs["observation"] - batch.inputs["observation"]).T
        assert not episodes.any()
        assert torch.equal(steps, batch.returns) and steps.min() >= 1 and steps.max() <= 3
    rows = batch.rows.unique()
    replay.prioritise(rows, torch.where(rows == rows[0], 9.0 * (len(rows) - 1), 1.0))
    assert (replay.sample(2000).rows == rows[0]).float().mean() == pytest.approx(0.9, abs=0.04)


def test_an_a3c_workers_values_do_not_depend_on_updates_made_during_its_rollout():
    def values_and_loss(others_update):
        built = trainer(functools.partial(Counter, reward=50), algo="a3c", games=2, popart=True)
        shake(built.run.learner.network)
        worker, other = (hogwild_worker(built, index) for index in range(2))
        if others_update:
            worker.collector.collectors[0].on_step = lambda: other.handle(0.0)
        report = worker.handle(0.0)
        scale = built.run.learner.network.return_scale
        assert scale.value > 10 and scale.updates == 1 + 8 * others_update
        return worker.rollout.values, report.statistics["value_loss"]

    assert_close(values_and_loss(True), values_and_loss(False), atol=0, rtol=0)


@pytest.mark.parametrize(("state_size", "count"), [(0, 3), (0, 4), (2, 3)])
def test_minibatches_hold_every_step_once_with_the_observation_after_it(state_size, count):
    rollout = collect(trainer(Counter, games=4, unroll=6))
    rollout.state = torch.zeros(2, 4, state_size)
    seen, used = rollout.inputs["observation"], torch.zeros(6, 4)
    for part, batch in rollout.minibatches(count):
        used[part] += 1
        assert torch.equal(batch.actions, rollout.actions[part])
        assert torch.equal(batch.inputs["observation"][:-1], seen[:-1][part])
        assert torch.equal(batch.inputs["observation"][1:], seen[1:][part])
        is_view = batch.inputs["observation"].untyped_storage().data_ptr() == seen.data_ptr()
        assert is_view == ((state_size, count) == (0, 3))
    assert (used == 1).all()


@pytest.mark.parametrize(("algo", "times"), [("a3c", 10), ("impala", 10), ("ppo", 1)])
def test_under_popart_the_critic_takes_longer_steps_and_its_moments_keep_their_place(algo, times):
    learner = trainer("CartPole-v1", algo=algo, optimiser="adam").run.learner
    assert learner.options.popart
    parameters, critic = list(learner.network.parameters()), learner.network.critic.bias
    learner.optimiser.minimise(sum(parameter.sum() for parameter in parameters), 0)
    step = learner.options.learning_rate
    assert critic.item() == pytest.approx(-times * step, rel=0.01)
    assert parameters[-1][0].item() == pytest.approx(-step, rel=0.01)
    moments = learner.optimiser.state_dict()
    assert [moments[i]["exp_avg"].shape for i in sorted(moments)] == [p.shape for p in parameters]
