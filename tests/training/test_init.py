"""--init takes weights, and not limits."""

import logging

import pytest
import torch
from torch.testing import assert_close

import sc2agents
from sc2agents import UsageError
from sc2gym.spec import MINIGAME_FUNCTIONS

STILL = {"games": 2, "unroll": 2, "steps": 1, "learning_rate": 1e-12}
STILL |= {"eval_episodes": 0, "progress": False}


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    options = STILL | {"steps": 40, "learning_rate": 0.01, "objects": 22, "ignored_units": "Roach"}
    folder = tmp_path_factory.mktemp("masked")
    sc2agents.train("CollectMineralShards", recipe="masked", out=folder, **options)
    return folder


def test_on_another_map_it_has_that_maps_functions_and_list(masked, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        agent = sc2agents.train("DefeatRoaches", init=masked, out=tmp_path, **STILL)
    assert set(agent.network.interface.functions) == set(MINIGAME_FUNCTIONS)
    assert (agent.config.interface.objects, agent.config.network.ignored_units) == (96, ())
    said = "kept in part: overview, chooser.by_function, chooser.function, chooser.arguments"
    assert f"{said}; fresh: critic" in caplog.text
    assert agent.network.return_scale.updates.tolist() == [1]


def test_what_it_could_do_before_it_does_as_before(masked, tmp_path):
    old = sc2agents.load(masked)
    new = sc2agents.train(init=masked, functions=None, out=tmp_path, **STILL)
    env = old.make_env()
    env.reset(seed=0)
    seen = env.step(env.unwrapped.action("select_army"))[0]
    outputs = []
    for agent in (old, new):
        functions = agent.network.interface.functions
        output = agent.decide(seen, True)[2]
        call = torch.tensor([functions.index("Move_screen")])
        names = [head.name for head in agent.network.interface.heads[1:]]
        with torch.no_grad():
            heads = dict(zip(names, output.policy.others(call), strict=True))
        shared = [functions.index(name) for name in old.network.interface.functions]
        probs = [heads[name].probs() for name in ("screen", "queued", "wait")]
        outputs.append([output.policy.first.logits[:, shared], *probs])
    assert len(new.network.interface.functions) > len(old.network.interface.functions)
    assert_close(*outputs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("network", ["compact", "relations", "units", "atari"])
def test_every_network_keeps_its_body(tmp_path, network):
    old = sc2agents.train("CollectMineralShards", network=network, out=tmp_path / "a", **STILL)
    new = sc2agents.train("DefeatRoaches", init=old.name, seed=1, out=tmp_path / "b", **STILL)
    assert "Attack_screen" in new.network.interface.functions
    name, start = new.network.body.reads_vectors_at
    weights = [agent.network.body.get_parameter(name) for agent in (old, new)]
    columns = [agent.network.body.vectors.columns for agent in (old, new)]
    for column in columns[0]:
        assert_close(
            *(w[:, start + c.index(column)] for w, c in zip(weights, columns, strict=True))
        )
    assert_close(*(each[:, :start] for each in weights))


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("DefeatRoaches", {"width": 8}, "its width is 48, not 8"),
        ("CartPole-v1", {}, "its network is objects, not mlp"),
    ],
)
def test_it_is_refused_if_nothing_useful_fits(masked, tmp_path, env, options, cause):
    with pytest.raises(UsageError, match=f"No useful weight of .* fits .* {env}: {cause}"):
        sc2agents.train(env, init=masked, out=tmp_path / "run", **STILL | options)
    assert not (tmp_path / "run").exists()
