"""What training would ask of a GPU, counted on the meta device.

That device holds no values, so code whose shapes or branches depend on them cannot run there.
"""

import collections

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import collect, trainer

from sc2agents.errors import Diverged
from sc2agents.optimiser import Optimiser
from sc2agents.runners.serial import SerialRunner

META = torch.device("meta")
ROACHES = {"algo": "ppo", "network": "relations", "games": 4, "unroll": 2, "minibatches": 2}


class Counted(TorchDispatchMode):
    """Counts transfers, and the operations that would launch a kernel. Downloads give zeros."""

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with self:  # inference mode leaves compound operations whole
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if func is torch.ops.aten._to_copy.default and "device" in kwargs:
            source, target = args[0], kwargs["device"]
            if source.is_meta and target != META:
                self.counts["downloads"] += 1
                return torch.zeros(source.shape, dtype=source.dtype)
            if source.is_cpu and target == META:
                self.counts.update(uploads=1, bytes=source.nbytes)
                return func(*args, **kwargs)
        result = func(*args, **kwargs)
        is_on_device = any(getattr(leaf, "is_meta", False) for leaf in tree_leaves((args, result)))
        self.counts["operations"] += is_on_device and not func.is_view
        return result


def runner_on_meta(**options):
    built = trainer("DefeatRoaches", **options)
    learner, config = built.run.learner, built.run.config.learner
    runner = SerialRunner(learner, built.plan)
    learner.optimiser = Optimiser(learner.network.to(META), config)
    runner.decider.device, runner.decider.generator = META, None
    # A state left on the device would have to be downloaded, for which meta has no values.
    runner.collector.fill = lambda rollout, decide: [
        decide({name: rows[t] for name, rows in rollout.inputs.items()}, rollout.state[0], first)
        for t, first in enumerate(rollout.first[:-1])
    ]
    return runner


@pytest.mark.parametrize(
    ("options", "most"), [(ROACHES, 110), (ROACHES | {"network": "fullyconv"}, 65)]
)
def test_an_acting_step_is_one_upload_one_download_and_few_operations(options, most):
    runner = runner_on_meta(**options)
    with Counted() as mode:
        steps = len(runner.collector.fill(runner.rollout, runner.decider))
    assert mode.counts["uploads"] == mode.counts["downloads"] == steps
    assert mode.counts["operations"] <= most * steps


def test_an_update_waits_for_nothing_and_sends_no_observation_again():
    runner = runner_on_meta(**ROACHES)
    with Counted() as mode:
        runner.advance(0.0)
    assert (mode.counts["uploads"], mode.counts["downloads"]) == (2 + 1, 2)
    assert mode.counts["bytes"] < 1.05 * sum(tensor.nbytes for tensor in runner.rollout.tensors())


def test_a_step_of_muon_is_few_operations():
    optimiser = runner_on_meta(**ROACHES, optimiser="muon").learner.optimiser
    for parameter in optimiser.parameters:
        parameter.grad = torch.zeros_like(parameter)
    optimiser.rule.step()
    with Counted() as mode:
        optimiser.rule.step()
    assert mode.counts["operations"] <= 80


def test_a_rollout_arrives_whole_from_one_block(monkeypatch):
    rollout = collect(trainer("DefeatRoaches", **ROACHES | {"games": 3}, recurrent=True))
    sent = [{name: rows[0] for name, rows in rollout.inputs.items()}]
    monkeypatch.setattr(torch.Tensor, "to", lambda block, device, non_blocking: block.clone())
    for already in ([], sent):
        arrived = rollout.to(META, already).tensors()
        assert_close(arrived, rollout.tensors(), atol=0, rtol=0, equal_nan=True)


def test_a_gpus_nan_is_found_before_anything_is_saved(monkeypatch):
    learner = trainer("CartPole-v1").run.learner
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    learner.optimiser.minimise(torch.nan * learner.network.critic.bias.sum(), 0)
    with pytest.raises(Diverged):
        learner.state_dict()
