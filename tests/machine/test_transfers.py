"""What training would ask of a GPU, counted on the meta device.

That device holds no values, so code whose shapes or branches depend on them cannot run there.
"""

import runpy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from toys import collect, trainer

from sc2agents.errors import Diverged
from sc2agents.optimiser import Optimiser
from sc2agents.runners.serial import SerialRunner

operations = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "operations.py"))
META, Counted = operations["META"], operations["Counted"]
ROACHES = {"algo": "ppo", "network": "relations", "games": 4, "unroll": 2, "minibatches": 2}


def runner_on_meta(**options):
    built = trainer("DefeatRoaches", **options)
    learner, config = built.run.learner, built.run.config.learner
    runner = SerialRunner(learner, built.plan)
    operations["move_to_meta"](runner.decider)
    learner.optimiser = Optimiser(learner.network, config)
    # A state left on the device would have to be downloaded, for which meta has no values.
    runner.collector.fill = lambda rollout, decide: [
        decide({name: rows[t] for name, rows in rollout.inputs.items()}, rollout.state[0], first)
        for t, first in enumerate(rollout.first[:-1])
    ]
    return runner


@pytest.mark.parametrize(
    ("options", "most"), [(ROACHES, 107), (ROACHES | {"network": "fullyconv"}, 65)]
)
def test_an_acting_step_is_one_upload_one_download_and_few_operations(options, most):
    counts = operations["acting_counts"](trainer("DefeatRoaches", **options).run.learner.network)
    assert counts["uploads"] == counts["downloads"] == 1
    assert counts["operations"] <= most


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
