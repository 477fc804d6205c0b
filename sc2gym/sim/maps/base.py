"""What the two economy maps share: a Command Center, twelve SCVs and a line of minerals."""

from sc2gym.sim.scripting import Game, coin, create, kinds, rule

PLAYABLE = (20, 18, 46, 36)
CAMERA = (32.936, 24.998)
FIELDS = (
    (25.0, 32.5), (24.0, 31.5), (24.0, 29.5), (23.0, 28.5),
    (23.0, 26.5), (24.0, 25.5), (24.0, 23.5), (25.0, 22.5),
)  # fmt: skip
CAPACITY = 360  # full supply, and a building on every site
RESTART_MINERALS, RESTART_GAS = 1500, 2000  # the maps' own refill; a fresh load has the catalogue's


@rule
def create_resource(game: Game, kind: int, x: float, y: float) -> None:
    source = create(game, kind, x, y)
    if game.restarted and source.resources == kinds.TABLE[kind].resources:  # else the user's own
        source.resources = RESTART_MINERALS if kind == kinds.MINERAL_FIELD else RESTART_GAS


@rule
def create_base(game: Game) -> None:
    create(game, kinds.COMMAND_CENTER, 30.5, 27.5)
    side = 1 if coin(game) else -1
    for row in range(6):
        for offset in (4.5, 3.5):
            create(game, kinds.SCV, 29.825 + side * offset, 30.508 - row)
