"""How often the objects adapter miscounts, and its share of a training step (sim).

python benchmarks/objects.py

The scripted players play, on the layers of each map's a2c recipe. The truth is the unit list.
"""

import time

import gymnasium as gym
import numpy as np
from harness import started

from sc2agents.runs import recipes
from sc2gym import scripted
from sc2gym.objects import ObjectColumn, VectorObjects
from sc2gym.objects.reader import Reader
from sc2gym.objects.records import MOST_OBJECTS
from sc2gym.spec import MINIGAMES, UnitColumn

GAMES, UPDATES = 8, 20


def miscounts(name: str, options: dict) -> tuple[np.ndarray, np.ndarray]:
    """For each frame of an episode's length: the units in sight, and the objects less those."""
    shown = {"unit_list": MOST_OBJECTS, "clock": True}
    envs = VectorObjects(gym.make_vec("SC2Game-v0", GAMES, **options | shown), MOST_OBJECTS)
    player, (seen, _) = scripted.player_for(envs.unwrapped.settings), envs.reset(seed=0)
    true, found = [], []
    for _ in range(MINIGAMES[name].loops // 8):
        seen = envs.step(player.act(seen))[0]
        objects = seen["objects"]
        in_sight = (objects[..., UnitColumn.TYPE] > 0) & (objects[..., ObjectColumn.UNSEEN] == 0)
        true.append((seen["units"][..., UnitColumn.TYPE] > 0).sum(1))
        found.append(in_sight.sum(1))
    return np.array(true), np.array(found) - true


def share_of_training(chosen: dict) -> float:
    spent, read = 0.0, Reader.read

    def timed(*arguments):
        nonlocal spent
        began = time.thread_time()
        objects = read(*arguments)
        spent += time.thread_time() - began
        return objects

    with started(**chosen, threads=1) as (_, runner):
        runner.advance(0.0)
        Reader.read, began = timed, time.thread_time()
        for _ in range(UPDATES):
            runner.advance(0.0)
        Reader.read = read
        return spent / (time.thread_time() - began)


def main() -> None:
    print("| Map | Units | Frames miscounted | Mean size of error | Share of training |")
    print("|---" * 5 + "|")
    for name in MINIGAMES:
        chosen = {"env": name, "algo": "a2c", "network": "objects"}
        game = recipes.resolve(chosen).game.model_dump(exclude_none=True)
        true, errors = miscounts(name, game | {"map_name": name})
        print(
            f"| {name} | {true.mean():.0f} | {np.mean(errors != 0):.1%} | "
            f"{np.abs(errors).mean():.2f} | {share_of_training(chosen):.0%} |"
        )


if __name__ == "__main__":
    main()
