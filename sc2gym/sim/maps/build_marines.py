"""BuildMarines: a point for each Marine trained. Most command buttons are taken away."""

from sc2gym.sim.maps.base import CAMERA, CAPACITY, FIELDS, PLAYABLE, create_base, create_resource
from sc2gym.sim.scripting import Game, Map, abilities, kinds, rule, send_to_mine

FIRST_MARINES = 0  # where the map remembers how many Marines a custom spawn had


@rule
def spawn(game: Game) -> None:
    for x, y in FIELDS:
        create_resource(game, kinds.MINERAL_FIELD, x, y)
    create_base(game)


@rule
def begin(game: Game) -> None:
    game.tally.memory[FIRST_MARINES] = game.tally.alive[kinds.MARINE]
    send_to_mine(game, 23, 26.5)


@rule
def each_loop(game: Game) -> None:
    tally = game.tally
    game.score = (
        tally.alive[kinds.MARINE] + tally.deaths[kinds.MARINE] - tally.memory[FIRST_MARINES]
    )


MAP = Map(
    "BuildMarines",
    loops=900 * 16,
    spawn=spawn,
    begin=begin,
    each_loop=each_loop,
    capacity=CAPACITY,
    playable=PLAYABLE,
    camera=CAMERA,
    minerals=50,
    buttons={
        kinds.SCV: (
            abilities.SMART,
            abilities.GATHER,
            abilities.RETURN,
            abilities.BUILD_SUPPLY_DEPOT,
            abilities.BUILD_BARRACKS,
        ),
        kinds.COMMAND_CENTER: (abilities.SMART, abilities.TRAIN_SCV, abilities.RALLY_WORKERS),
        kinds.BARRACKS: (abilities.SMART, abilities.TRAIN_MARINE),
        kinds.SUPPLY_DEPOT: (),
    },
)
