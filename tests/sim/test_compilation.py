import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sim_games import RandomPlay, every_layer

from sc2gym import spec
from sc2gym.errors import UsageError
from sc2gym.sim import cache, compiler

TESTS = Path(__file__).parents[1]


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """The functions that have been compiled, with an empty cache."""
    shortcuts = compiler.way
    if not shortcuts.__name__.endswith("shortcuts"):
        pytest.skip("The plain way uses Numba's own cache.")
    compiled, compile_function = [], shortcuts._compile
    monkeypatch.setenv("SC2GYM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(
        shortcuts, "_compile", lambda f, s: compiled.append(f) or compile_function(f, s)
    )
    return compiled


def test_a_second_run_compiles_nothing(builds):
    assert [compiler.Kernel(double).run(21) for _ in range(2)] == [42, 42]
    assert builds == [double]


def test_a_damaged_file_is_compiled_again(builds):
    compiler.Kernel(double).run(1)
    stored = cache.folder() / "double.bin"
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [compiler.Kernel(double).run(21) for _ in range(2)] == [42, 42]
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_is_done_without(builds, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert compiler.Kernel(double).run(21) == 42


def test_the_key_follows_the_contents_of_the_source_and_not_its_place(tmp_path):
    package = Path(cache.__file__).parent
    shutil.copytree(package.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    digests = {cache.source_digest(tmp_path / "copy" / "sim")}
    assert digests == {cache.source_digest(package)}
    for name in ("sim/kinds.py", "sim/maps/base.py", "spec.py", "functions.csv"):
        with (tmp_path / "copy" / name).open("a") as file:
            file.write("\n")
        digests.add(cache.source_digest(tmp_path / "copy" / "sim"))
    assert len(digests) == 5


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
