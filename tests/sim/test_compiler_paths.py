"""The compiler away from its usual path: errors in rules, and other processes."""

import functools
import os
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from sc2gym.batch import Settings
from sc2gym.compiling import call_at
from sc2gym.sim import kernels, maps, register_map, state
from sc2gym.sim.compiler import Kernel, rule, trailing_zeros
from sc2gym.sim.remote import RemoteGame
from sc2gym.sim.scripting import Map
from sc2gym.sim.state import Game, uniform, units


@rule
def nudge(game: Game, reach: float) -> float:
    for unit in units(game):
        unit.x += uniform(game, 0, reach / 3)
    return reach / game.loop  # not an error, though the loop is 0


@functools.partial(Kernel, cached=False)
def script(game: Game, event: int) -> None:
    if event < 0:
        raise ValueError("no such event")
    game.defeated = nudge(game, np.float32(event)) == np.inf


@functools.partial(Kernel, cached=False)
def play(games: kernels.Games, address: int, event: int) -> int:
    call_at(address, games[0], event)
    return trailing_zeros(event)


def test_a_kernel_calls_another_by_its_address_and_passes_on_its_error():
    games, table = np.zeros(1, state.GAME.dtype), np.zeros(3, state.UNIT.dtype)
    games["table"], games["count"] = table.ctypes.data, 2
    with pytest.raises(ValueError, match="no such event"):
        play.run(games, script.address, -1)
    with pytest.raises(TypeError):
        play.run(table, script.address, 1)
    assert play.run(games, script.address, 40) == 3
    assert (games["defeated"][0], np.sign(table["x"]).tolist()) == (True, [1, 1, 0])


def python(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    return result.stdout.strip(), result.stderr


def test_running_without_the_compiler_is_refused():
    program = "import gymnasium, sc2gym; gymnasium.make('SC2Game-v0')"
    _, errors = python("-c", program, NUMBA_DISABLE_JIT="1")
    assert "UsageError: The simulator runs only as compiled code" in errors


def test_a_map_that_was_pickled_by_value_can_be_played(monkeypatch, capsys):
    """So a map of `__main__` reaches another process."""

    @rule
    def count(game: Game) -> int:
        print("loop", game.loop)
        return len(units(game))

    @rule
    def add_up(game: Game) -> None:
        game.score += count(game)

    original = Map("Copied", 100, add_up, add_up, capacity=2)
    assert original.script.address
    monkeypatch.setattr(maps, "_MAPS", {})
    register_map(cloudpickle.loads(cloudpickle.dumps(original)))
    assert maps.registered_maps()["Copied"].spawn is not add_up
    game = RemoteGame(Settings("Copied"))
    game.reset(0, [("Marine", 30, 30)] * 2)
    game.advance(5)
    assert game.score().score == 10
    assert capsys.readouterr().out.endswith("loop 4\nloop 5\n")
