"""The fidelity benchmark's targets, on the recordings of the real game."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def benchmark():
    folder = Path(__file__).parents[2] / "benchmarks"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return runpy.run_path(str(folder / "fidelity.py"))


@pytest.fixture(scope="module")
def recordings(benchmark, shared):
    return benchmark["load"](shared / "recordings")


def missed(rows):
    rows = list(rows)
    assert rows
    return [row for row in rows if row.met is not None and not row.met]


@pytest.mark.parametrize(
    "map_name",
    [
        "MoveToBeacon",
        "CollectMineralShards",
        "FindAndDefeatZerglings",
        "DefeatRoaches",
        "DefeatZerglingsAndBanelings",
        "BuildMarines",
    ],
)
def test_replays_agree_with_the_recordings(benchmark, recordings, map_name):
    assert missed(benchmark["CHECKS"][map_name](recordings[map_name])) == []


@pytest.mark.parametrize("name", ["CollectMineralsAndGas", "layers"])
def test_observations_agree_with_the_recordings(benchmark, shared, name):
    file_name, check = benchmark["FILES"][name]
    assert missed(check(shared / "recordings" / file_name)) == []


def test_focus_fire_scores_as_it_does_in_the_game(benchmark):
    """The game's figures are 97, as published, and 109, as recorded."""
    assert 75 <= benchmark["focus_fire_scores"](200).mean() <= 125
