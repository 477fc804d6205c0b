"""CollectMineralsAndGas: the score is all that the SCVs bring home, spent or not."""

from sc2gym.sim.maps.base import CAMERA, CAPACITY, FIELDS, PLAYABLE, create_base, create_resource
from sc2gym.sim.scripting import Game, Map, kinds, rule

GEYSERS = ((26.5, 34.5), (39.5, 34.5), (26.5, 20.5), (39.5, 20.5))


@rule
def spawn(game: Game) -> None:
    for x, y in FIELDS:
        create_resource(game, kinds.MINERAL_FIELD, x, y)
    for x, y in FIELDS:
        create_resource(game, kinds.MINERAL_FIELD, 66 - x, y)
    for x, y in GEYSERS:
        create_resource(game, kinds.VESPENE_GEYSER, x, y)
    create_base(game)


@rule
def each_loop(game: Game) -> None:
    game.score = game.tally.collected_minerals + game.tally.collected_gas


MAP = Map(
    "CollectMineralsAndGas",
    loops=420 * 16,
    spawn=spawn,
    each_loop=each_loop,
    capacity=CAPACITY,
    playable=PLAYABLE,
    camera=CAMERA,
    minerals=50,
)
