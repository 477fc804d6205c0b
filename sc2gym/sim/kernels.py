"""The compiled entry points. Each works on the games that its mask picks."""

from typing import Annotated, Any, TypeAlias

import numpy as np

from sc2gym.sim import commands, interface, layers, loop, population, readout, view, vision
from sc2gym.sim.compiler import Kernel, array_of, record
from sc2gym.sim.state import GAME

PLACEMENT = record(kind="i8", x="f8", y="f8")

Games: TypeAlias = Annotated[Any, array_of(GAME)]
Bools: TypeAlias = Annotated[Any, array_of("?")]
Floats: TypeAlias = Annotated[Any, array_of("f4")]
Integers: TypeAlias = Annotated[Any, array_of("i4")]
Counts: TypeAlias = Annotated[Any, array_of("i8")]
Placements: TypeAlias = Annotated[Any, array_of(PLACEMENT)]
Actions: TypeAlias = Annotated[Any, array_of(interface.ACTION, 2)]  # [N, 1]
Canvases: TypeAlias = Annotated[Any, array_of(layers.CANVAS)]  # the screen's, then the minimap's
Bytes: TypeAlias = Annotated[Any, array_of("u1", 4)]
Players: TypeAlias = Annotated[Any, array_of(readout.PLAYER, 2)]  # [N, 1]
Flags: TypeAlias = Annotated[Any, array_of("i1", 2)]
Loops: TypeAlias = Annotated[Any, array_of("i4", 2)]  # [N, 1]
Lists: TypeAlias = Annotated[Any, array_of(readout.ROW, 2)]  # [N, rows]

# What `advance` does first. One kernel does both, since they share most of their code.
GO_ON, MAP_SPAWN, CUSTOM_SPAWN = range(3)


@Kernel
def advance(games: Games, mask: Bools, start: int, placements: Placements, loops: Counts) -> bool:
    """Run loops, after filling blank games if `start` says so. Returns whether all units fit."""
    all_fit = True
    for index in range(len(games)):
        if not mask[index]:
            continue
        game = games[index]
        population.mark_stretches(game)  # the table may have moved in memory
        if start != GO_ON:
            vision.begin(game)
            for placement in placements:
                population.create(game, placement.kind, placement.x, placement.y)
            if start == MAP_SPAWN:
                loop.run_script(game, loop.SPAWN)
            loop.run_script(game, loop.BEGIN)
            game.reported_score = game.score
        loop.step(game, loops[index])
        all_fit &= not game.overflowed
    return all_fit


@Kernel
def act(games: Games, mask: Bools, actions: Actions, refusals: Integers) -> None:
    for index in range(len(games)):
        if mask[index]:
            refusals[index] = interface.call(games[index], actions[index, 0])
            if games[index].untidy:
                population.tidy(games[index])


@Kernel
def command(games: Games, ability: int, x: float, y: float, target: int, queued: bool) -> int:
    """Command the addressed units of the first game."""
    refusal = commands.command(games[0], ability, x, y, target, queued)
    population.tidy(games[0])
    return refusal


@Kernel
def move_camera(games: Games, x: float, y: float) -> None:
    view.move_camera(games[0], x, y)


@Kernel
def settle(
    games: Games, mask: Bools, reward: Floats, terminated: Bools, truncated: Bools, fault: Bools
) -> None:
    for index in range(len(games)):
        if mask[index]:
            game = games[index]
            reward[index] = game.score - game.reported_score
            game.reported_score = game.score
            terminated[index] = game.defeated
            truncated[index] = game.loop >= game.time_limit and not game.defeated
            fault[index] = False


@Kernel
def observe(
    games: Games,
    mask: Bools,
    canvases: Canvases,
    screen: Bytes,
    minimap: Bytes,
    player: Players,
    available: Flags,
    lists: Lists,
    game_loop: Loops,
) -> None:
    for index in range(len(games)):
        if mask[index]:
            game = games[index]
            canvases[0].address = np.int64(screen.ctypes.data) + index * screen.strides[0]
            canvases[1].address = np.int64(minimap.ctypes.data) + index * minimap.strides[0]
            for canvas in canvases:
                if canvas.layer_count:
                    layers.draw(game, canvas)
            readout.describe_player(game, player[index, 0])
            interface.list_available(game, available[index])
            readout.list_units(game, lists[index])
            game_loop[index, 0] = game.loop
