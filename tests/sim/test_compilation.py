import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sim_games import RandomPlay, every_layer

from sc2gym import compiling, spec
from sc2gym.errors import UsageError
from sc2gym.sim import compiler

TESTS = Path(__file__).parents[1]


PACKAGE = {
    "caller.py": """
import pathlib, runpy
from sc2gym import compiling
here = pathlib.Path(__file__).parent
helper = runpy.run_path(str(here / "helper.py"))["helper"]
caller = compiling.kernel(lambda: helper(1), compiling.cache_for(here))
""",
    "helper.py": """
from sc2gym import compiling
helper = lambda one: one * NUMBER
compiling.rule(helper)
""",
}


def answer(package, number):
    """What a new process gets from a rule that gives `number`, and whether from the cache."""
    package.mkdir(exist_ok=True)
    for name, text in PACKAGE.items():
        (package / name).write_text(text.replace("NUMBER", str(number)))
    compiling.cache_for.cache_clear()
    caller = runpy.run_path(str(package / "caller.py"))["caller"]
    return caller(), bool(caller.stats.cache_hits)


def test_the_cache_follows_the_source_and_not_its_place(tmp_path, monkeypatch, request):
    request.addfinalizer(compiling.cache_for.cache_clear)
    monkeypatch.setenv("SC2GYM_CACHE_DIR", str(tmp_path / "cache"))
    package = tmp_path / "package"
    assert [answer(package, number) for number in (1, 2, 2)] == [(1, False), (2, False), (2, True)]
    assert answer(tmp_path / "copy", 1) == (1, True)
    monkeypatch.setenv("SC2GYM_CACHE_DIR", str(package / "helper.py" / "unwritable"))
    assert answer(package, 3) == (3, False)
    assert sorted(path.name for path in package.iterdir()) == sorted(PACKAGE)


def test_a_rule_without_annotations_is_refused():
    with pytest.raises(UsageError, match="Annotate each argument"):
        compiler.rule(lambda game: None)


def workout():
    """Random play with every layer, crowded tables, and clicks in the corners."""
    walkers = ("Marine", "SCV", "Zergling", "Baneling", "Roach", "MineralShard", "Beacon")
    crowd = [(name, x, y) for name in walkers for x in (22, 44) for y in (20, 36)] * 7
    crowd += [("CommandCenter", 30.5, 27.5), ("MineralField", 23, 27.5), ("Barracks", 38.5, 27.5)]
    for map_name in spec.MINIGAMES:
        for size, spawn, steps in ((16, None, 400), (128, None, 40), (37, crowd, 60)):
            play = RandomPlay(every_layer(map_name, size), range(3), spawn)
            play.batch.games["minerals"] = 5000
            for _ in range(steps):
                actions = play.draw_actions()
                actions[0, 1:7] = np.where(actions[0, 1:7] < size / 2, 0, size - 1)
                play.step(actions)
    play.batch.games["workspace_size"] = 0
    with pytest.raises(IndexError):  # proof that the checks are on
        play.step()


def test_no_index_is_out_of_bounds():
    paths = os.pathsep.join(map(str, (TESTS, TESTS.parent)))
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": paths}
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


if __name__ == "__main__":
    workout()
