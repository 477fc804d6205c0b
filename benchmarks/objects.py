"""How well the objects adapter counts and follows units, and what it costs (sim).

python benchmarks/objects.py [MAP ...]

The scripted players play, on the default recipe's layers. The truth is the simulator's own list.
"""

import sys
import time
from collections.abc import Iterator

import gymnasium as gym
import numpy as np
from scipy.optimize import linear_sum_assignment

from sc2agents.runs import recipes
from sc2gym import scripted, spec
from sc2gym.objects import VectorObjects
from sc2gym.objects.records import MOST_OBJECTS, OBJECT
from sc2gym.spec import MINIGAMES, UNIT_TYPES, UnitColumn

GAMES, TIMED_GAMES, TIMED_STEPS, SEED = 8, (16, 128), 900, 100
WALKERS = [UNIT_TYPES["Marine"], UNIT_TYPES["SCV"]]
HARVESTING = (295, 296)


def play(name: str, games: int, steps: int, waits: list[int]) -> Iterator[tuple]:
    """Each step's environment, actions and observations. The player waits at random."""
    options = recipes.resolve({"env": name}).source().options | {"unit_list": MOST_OBJECTS}
    envs = VectorObjects(gym.make_vec("SC2Game-v0", games, **options), MOST_OBJECTS)
    player, (seen, _) = scripted.player_for(envs.unwrapped.settings), envs.reset(seed=SEED)
    rng = np.random.default_rng(SEED)
    for _ in range(steps):
        wait = rng.choice([spec.WAITS.index(wait) for wait in waits], games)
        actions = np.c_[player.act(seen)[:, : spec.WAIT], wait]
        seen = envs.step(actions)[0]
        yield envs.unwrapped, actions, seen


def counting(name: str) -> str:
    """A geyser under a Refinery is not in sight, though the unit list has it."""
    true, found = [], []
    for _, _, seen in play(name, GAMES, MINIGAMES[name].loops // 8, [1]):
        objects, types = seen["objects"].view(OBJECT)[..., 0], seen["units"][..., UnitColumn.TYPE]
        true.append((types > 0).sum(1) - (types == UNIT_TYPES["Refinery"]).sum(1))
        found.append(((objects["type"] > 0) & (objects["unseen"] == 0)).sum(1))
    errors = np.array(found) - true
    return f"{np.mean(true):.0f} | {np.mean(errors != 0):.1%} | {np.abs(errors).mean():.3f}"


def following(name: str, waits: list[int]) -> str:
    """Of the own units that were on their way, other than to harvest: how many kept their ID."""
    last: list[dict] = [{} for _ in range(GAMES)]  # tag: ID and whether it had such an order
    kept = []
    for envs, _, seen in play(name, GAMES, MINIGAMES[name].loops // (8 * min(waits)), waits):
        for game, objects in enumerate(seen["objects"].view(OBJECT)[..., 0]):
            scene, objects = envs.scene(game), objects[objects["owner"] == spec.Owner.SELF]
            own = np.isin(scene.units[:, UnitColumn.TYPE], WALKERS)
            units, tags, now = scene.units[own], scene.tags[own], {}
            x, y = (units[:, [column]] for column in (UnitColumn.X, UnitColumn.Y))
            apart = (x - objects["x"]) ** 2 + (y - objects["y"]) ** 2
            for unit, thing in zip(*linear_sum_assignment(apart), strict=True):
                order = units[unit, UnitColumn.ORDER]
                now[tags[unit]] = objects["id"][thing], order and order not in HARVESTING
            for tag in now.keys() & last[game].keys() if scene.game_loop else ():
                if now[tag][1] or last[game][tag][1]:
                    kept.append(now[tag][0] == last[game][tag][0])
            last[game] = now
    return f"{np.mean(kept):.0%}"


def microseconds(name: str, games: int) -> str:
    """CPU time for one game's step: in the environment, and in the adapter."""
    steps = min(MINIGAMES[name].loops // 8, TIMED_STEPS)
    played = [actions for _, actions, _ in play(name, games, steps, [1])]
    source = recipes.resolve({"env": name}).source()
    bare = gym.make_vec("SC2Game-v0", games, **source.options)
    spent = []
    for envs in (bare, VectorObjects(bare, source.objects)):
        envs.reset(seed=SEED)
        began = time.process_time()
        for actions in played:
            envs.step(actions)
        spent.append((time.process_time() - began) / (steps * games) * 1e6)
    return f"{spent[0]:.1f} + {spent[1] - spent[0]:.1f}"


def main() -> None:
    columns = ["Map", "Units", "Frames miscounted", "Mean error", "IDs kept", "Waiting 4 to 16"]
    columns += [f"Game + adapter, us, {games} games" for games in TIMED_GAMES]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in sys.argv[1:] or MINIGAMES:
        cells = [name, counting(name), following(name, [1]), following(name, [4, 8, 16])]
        cells += [microseconds(name, games) for games in TIMED_GAMES]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
