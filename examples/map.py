"""A map of your own: three Marines hunt one Zergling after another.

    sc2agents train --import=map --env=Hunt --set functions=select_army,Attack_screen

docs/simulator.md lists what a map's rules can call.
"""

from sc2gym.sim import register_map
from sc2gym.sim.scripting import (
    Game,
    Map,
    create,
    just_wiped_out,
    kinds,
    rule,
    select_army,
    uniform,
)


@rule
def release_zergling(game: Game) -> None:
    create(game, kinds.ZERGLING, uniform(game, 22, 44), uniform(game, 20, 36))


@rule
def spawn(game: Game) -> None:
    for _ in range(3):
        create(game, kinds.MARINE, 33, 28)
    select_army(game, False)
    release_zergling(game)


@rule
def each_loop(game: Game) -> None:
    game.score = game.tally.deaths[kinds.ZERGLING]
    game.defeated = game.tally.alive[kinds.MARINE] == 0
    if just_wiped_out(game, kinds.ENEMY):
        release_zergling(game)


register_map(Map("Hunt", loops=60 * 16, spawn=spawn, each_loop=each_loop, capacity=5))
