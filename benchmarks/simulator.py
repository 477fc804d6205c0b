"""The simulator's speed, how it scales, and the random policy's scores, as Markdown tables.

    python benchmarks/simulator.py [speed scaling clicks threads random compile] [--maps NAME...]

Times are the CPU time of one core, through the vector environment, with four layers at 32 px.
`threads` alone goes by the wall clock, so it needs idle cores.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from sc2gym import scripted, spec
from sc2gym.adapters import function_call
from sc2gym.batch import Observations, Outcomes, Settings
from sc2gym.sim import SimBatch

SIZE = 32
STEP_MUL = 8
DISTINCT_GAMES = 16  # their play is recorded once, and copied to fill a batch of any size
SCALING_STEPS = 120
YARDSTICK_STEPS = 50_000
THREADED_GAMES, THREADED_STEPS = 1024, 600
CLICK_SIZE, CLICK_GAMES, CLICK_STEPS = 48, 8, 50

Policy = Callable[[dict[str, Any]], Any]


def make(map_name: str, games: int, **options: Any) -> Any:
    options = {"screen_size": SIZE, "minimap_size": SIZE, "minimap_layers": ()} | options
    return gym.make_vec("SC2Game-v0", games, map_name=map_name, step_mul=STEP_MUL, **options)


def episode_steps(map_name: str) -> int:
    return spec.MINIGAMES[map_name].loops // STEP_MUL


def yardstick() -> float:
    """The steps a second of a plain loop over one CartPole-v1."""
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=YARDSTICK_STEPS).tolist()
    start = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return YARDSTICK_STEPS / (time.process_time() - start)


def random_policy(envs: Any) -> Policy:
    """The paper's: uniform over the available functions, and over their arguments."""
    generator, sizes = np.random.default_rng(0), envs.single_action_space.nvec

    def act(observations: dict[str, Any]) -> Any:
        actions = generator.integers(sizes, size=(envs.num_envs, len(sizes)))
        offered = np.flatnonzero(observations["available"].any(axis=0))
        available = observations["available"][:, offered]
        draws = available + generator.random(available.shape)
        actions[:, spec.Column.FUNCTION] = offered[draws.argmax(axis=1)]
        return actions

    return act


def record(map_name: str, player: str, steps: int) -> list[Any]:
    """The actions of a few games. A game depends only on its seed and actions, so they replay."""
    envs = make(map_name, DISTINCT_GAMES, screen_layers=(), **scripted.needs(map_name))
    is_random = player == "random"
    act = random_policy(envs) if is_random else scripted.player_for(envs.unwrapped.settings).act
    observations, _ = envs.reset(seed=0)
    actions = []
    for _ in range(steps):
        actions.append(np.array(act(observations)))
        observations, *_ = envs.step(actions[-1])
    return actions


def steps_per_second(map_name: str, games: int, recorded: list[Any]) -> float:
    envs = make(map_name, games)
    original = np.arange(games) % DISTINCT_GAMES
    envs.reset(seed=original.tolist())
    spent = 0.0
    for actions in recorded:
        copies = actions[original]
        start = time.process_time()
        envs.step(copies)
        spent += time.process_time() - start
    return games * len(recorded) / spent


def table(*headings: str) -> None:
    print("\n| Map |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")


def speed(maps: list[str], games: int) -> None:
    table("Scripted play, steps/s", "x CartPole", "Random play, steps/s", "x CartPole")
    for map_name in maps:
        cells = []
        for player in ("scripted", "random"):
            recorded = record(map_name, player, episode_steps(map_name))
            rate = steps_per_second(map_name, games, recorded)
            cells += [f"{round(rate, -3):,.0f}", f"{rate / yardstick():.2f}"]
        print(f"| {map_name} |", " | ".join(cells), "|", flush=True)
    print(f"\n{games} games, whole episodes. CartPole-v1: {round(yardstick(), -3):,.0f} steps/s.")


def scaling(maps: list[str], games: int) -> None:
    table(f"{games:,} games, steps/s", f"{10 * games:,} games, steps/s", "Cost of 10 x the games")
    for map_name in maps:
        recorded = record(map_name, "scripted", SCALING_STEPS)
        few, many = (steps_per_second(map_name, count, recorded) for count in (games, 10 * games))
        rates = f"{round(few, -3):,.0f} | {round(many, -3):,.0f}"
        print(f"| {map_name} | {rates} | {10 * few / many:.1f} x |", flush=True)


def click_costs(map_name: str, stride: int) -> dict[tuple[str, int, int], float]:
    """By (function, x, y): the seconds of a step, after all the units were sent to that pixel."""
    settings = Settings(map_name, CLICK_SIZE, CLICK_SIZE)
    batch, every = SimBatch(settings, CLICK_GAMES), np.ones(CLICK_GAMES, bool)
    seen, outcomes = Observations.allocate(settings, CLICK_GAMES), Outcomes.allocate(CLICK_GAMES)

    def calls(function: str, **arguments: Any) -> Any:
        return np.tile(function_call(settings, function, **arguments), (CLICK_GAMES, 1))

    def cost(function: str, x: int, y: int) -> float:
        batch.reset(every, np.arange(CLICK_GAMES), seen)
        batch.step(every, calls("select_rect", screen2=(CLICK_SIZE - 1,) * 2), seen, outcomes)
        actions = [calls(function, screen=(x, y))] + [calls("no_op")] * (CLICK_STEPS - 1)
        start = time.process_time()
        for action in actions:
            batch.step(every, action, seen, outcomes)
        return (time.process_time() - start) / (CLICK_GAMES * CLICK_STEPS)

    functions = ("Move_screen", "Patrol_screen", "Attack_screen")
    if map_name == "BuildMarines":  # its SCVs obey no other
        functions = ("Smart_screen",)
    pixels = range(0, CLICK_SIZE, stride)
    cost(functions[0], 0, 0)  # which loads the compiled code
    return {click: cost(*click) for click in itertools.product(functions, pixels, pixels)}


def clicks(maps: list[str], stride: int) -> None:
    table("Median click, µs a step", "Dearest", "x median", "Which")
    for map_name in maps:
        costs = click_costs(map_name, stride)
        dearest, median = max(costs, key=costs.__getitem__), np.median(list(costs.values()))
        cells = f"{1e6 * median:.1f} | {1e6 * costs[dearest]:.1f} | {costs[dearest] / median:.1f}"
        print(f"| {map_name} | {cells} | {dearest} |", flush=True)


def threads(counts: tuple[int, ...] = (1, 2)) -> None:
    """The batches take turns, step by step, so that they meet the same noise."""
    original = np.arange(THREADED_GAMES) % DISTINCT_GAMES
    batches = [make("BuildMarines", THREADED_GAMES, threads=count) for count in counts]
    spent = np.zeros(len(counts))
    for envs in batches:
        envs.reset(seed=original.tolist())
    for actions in record("BuildMarines", "scripted", THREADED_STEPS):
        copies = actions[original]
        for index, envs in enumerate(batches):
            start = time.perf_counter()
            envs.step(copies)
            spent[index] += time.perf_counter() - start
    table("Threads", f"{THREADED_GAMES:,} games, steps/s", "x one thread")
    for count, seconds in zip(counts, spent, strict=True):
        rate = round(THREADED_GAMES * THREADED_STEPS / seconds, -3)
        print(f"| BuildMarines | {count} | {rate:,.0f} | {spent[0] / seconds:.2f} |")


def random_scores(maps: list[str], episodes: int) -> None:
    table("Random policy, simulator", "Best episode", "Published, real game")
    for map_name in maps:
        envs = make(map_name, episodes, screen_size=64, minimap_size=64, screen_layers=())
        act = random_policy(envs)
        observations, _ = envs.reset(seed=0)
        scores, playing = np.zeros(episodes), np.ones(episodes, bool)
        while playing.any():
            # A game that has had its episode stands idle, which costs little.
            actions = act(observations) * playing[:, None]
            observations, reward, terminated, truncated, _ = envs.step(actions)
            scores += reward * playing
            playing &= ~(terminated | truncated)
        mean = f"{scores.mean():.2f} ± {1.96 * scores.std() / episodes**0.5:.2f}"
        published = spec.MINIGAMES[map_name].published["random"] or "under 1"
        print(f"| {map_name} | {mean} | {scores.max():.0f} | {published} |", flush=True)


def compile_time() -> None:
    program = (
        "import time, gymnasium, sc2gym; start = time.process_time();"
        "env = gymnasium.make('SC2Game-v0'); env.reset(); env.step(env.unwrapped.action('no_op'));"
        "print(f'{time.process_time() - start:.1f}', end='')"
    )
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first", "second"):
            seconds = subprocess.check_output(
                [sys.executable, "-c", program],
                env=os.environ | {"SC2GYM_CACHE_DIR": cache},
                text=True,
            )
            print(f"\nTo the first step of MoveToBeacon, {run} run: {seconds} s of CPU.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="speed, scaling, clicks, threads, random, compile")
    parser.add_argument("--maps", nargs="+", choices=spec.MINIGAMES, default=list(spec.MINIGAMES))
    parser.add_argument("--games", type=int, default=256)
    parser.add_argument("--episodes", type=int, default=1000, help="of the random policy")
    parser.add_argument("--stride", type=int, default=2, help="between the pixels clicked")
    arguments = parser.parse_args()
    parts = {
        "speed": lambda: speed(arguments.maps, arguments.games),
        "scaling": lambda: scaling(arguments.maps, arguments.games),
        "clicks": lambda: clicks(arguments.maps, arguments.stride),
        "threads": threads,
        "random": lambda: random_scores(arguments.maps, arguments.episodes),
        "compile": compile_time,
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"There is no part {unknown.pop()!r}. Choose from {', '.join(parts)}.")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
