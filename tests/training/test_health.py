"""The figures that say how a run is doing, and the line that says when it is hopeless."""

import math

import numpy as np
import pytest
import torch
from toys import QUIET, Recall, collect, trainer

import sc2agents
from sc2agents import health
from sc2agents.runs.metrics import read_metrics
from sc2gym import spec


def test_the_figures_of_a_rollout():
    built = trainer("BuildMarines", games=8, unroll=8)
    network, rollout = built.run.learner.network, collect(built, 12)
    figures, live = built.run.learner.gauges.read(rollout, rollout), rollout.live
    actions, interface = rollout.actions[live], network.interface
    shares = {name: share for name, share in figures.items() if name.startswith("share/")}
    assert shares == {
        f"share/{interface.functions[index]}": count / len(actions)
        for index, count in enumerate(actions[:, 0].bincount().tolist())
        if count
    }
    assert figures["mean_wait"] == pytest.approx(np.take(spec.WAITS, actions[:, -1]).mean())
    told = rollout.inputs["last_action"][1:, :, 1]  # the agent's own word of each refusal
    assert 0 < figures["refused"] == pytest.approx(told[live].float().mean())
    assert 0 < figures["entropy/wait"] < math.log(5) and 0 < figures["entropy/screen"] < 8
    assert "entropy/unload_id" not in figures  # no call took it
    assert set(built.run.learner.gauges.read(rollout, rollout)) == {"rewarded"}


@pytest.mark.parametrize(("skill", "explained"), [(1, 1), (0.5, 0.75), (0, 0)])
def test_explained_variance_by_hand(skill, explained):
    built = trainer(Recall, games=4, unroll=4, gamma=1.0)
    rollout = collect(built)  # a whole episode, which pays at its third step
    rollout.rewards[2] = torch.tensor([0.0, 1, 1, 0])
    rollout.values[:] = skill * rollout.rewards[2]
    figures = built.run.learner.gauges.read(rollout, rollout)
    assert figures["explained_variance"] == pytest.approx(explained)
    assert figures["entropy/action_0"] == pytest.approx(math.log(2), abs=0.01)
    assert figures["rewarded"] == 2 / 12


def stuck_on(choice):
    """A callback that makes the first head certain."""

    def callback(row, agent):
        network = agent.network
        head = network.body.chooser.function if choice == "no_op" else network.choosers["action_0"]
        head.bias.data[0] = 100

    return [callback]


class Barren(Recall):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 0.0, *rest


@pytest.mark.parametrize(
    ("env", "options", "words"),
    [
        ("MoveToBeacon", {"callbacks": stuck_on("no_op")}, "it only ever picks no_op. "),
        ("CartPole-v1", {"callbacks": stuck_on("left")}, "its policy has collapsed to one action"),
        (Barren, {}, "it has never seen a reward"),
        (Barren, {"algo": "a3c", "actors": 1}, "it has never seen a reward"),
        (Recall, {"algo": "dqn"}, None),
        ("MoveToBeacon", {}, None),
    ],
)
def test_a_hopeless_run_says_why_once(env, options, words, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(health, "_LEAST_PATIENCE", 500)
    monkeypatch.setattr(health, "_STEPS_BETWEEN_READINGS", 200)
    small = {"steps": 1600, "games": 16, "unroll": 8, "eval_episodes": 0}
    sc2agents.train(env, out=tmp_path, **QUIET | small | options)
    said = [message for message in caplog.messages if "hopeless" in message]
    assert [words in message for message in said] == [True] * bool(words)
    assert "same_action" in read_metrics(tmp_path)[0]


def verdicts(*stretches, is_resumed=False):
    """Each stretch is a number of rows, of 10k steps and 100 episodes, and what they hold."""
    rows = [row for count, row in stretches for _ in range(count)]
    diagnosis = health.Diagnosis(10_000 * len(rows), is_resumed)
    counted = ({"steps": 10_000 * at, "episodes": 100 * at} | row for at, row in enumerate(rows, 1))
    return " ".join(filter(None, map(diagnosis.of, counted)))


def test_only_a_lasting_sign_counts():
    earning, barren = {"rewarded": 0.1, "score": 3.0}, {"rewarded": 0.0, "score": 0.0}
    idle = earning | {"share/no_op": 0.6, "share/select_army": 0.4, "share/Move_screen": 0.0}
    busy = idle | {"share/no_op": 0.58, "share/Move_screen": 0.02}
    assert "picks no_op and select_army." in verdicts(
        (10, busy), (1, idle), (8, earning), (1, idle)
    )
    assert not verdicts(*[(4, idle), (1, busy)] * 4)
    assert not verdicts((4, barren), (16, earning))
    assert "earns no reward any more" in verdicts((10, earning), (10, barren))
    assert not verdicts((10, {"rewarded": 0.5, "score": -9.0}), (10, barren))
    assert "never" not in verdicts((20, barren), is_resumed=True)
