"""Replay recordings of the real game in the simulator, and print the two side by side.

    python benchmarks/fidelity.py RECORDINGS [--repeats=3] [--half=even|odd] [--maps=NAME,...]
        [--rule swing_loops 3]

RECORDINGS is a folder of gzipped JSON episodes, or a folder that holds `episodes/`, `layers.npz`
and `minerals_and_gas_log.json.gz`. docs/fidelity.md describes the method.
"""

import argparse
import gzip
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from replays import (
    RULES,
    SCREEN,
    Death,
    Episode,
    Replay,
    first_wave,
    load,
    pixel,
    real_deaths,
    replayed_log,
    replayed_score,
)
from scipy import ndimage

from sc2gym import spec

ATTACK_SCREEN = 12  # pysc2's id for the function
SEEDS = 20  # replays of a map's only recording


class Row(NamedTuple):
    figure: str
    episodes: int
    real: str
    simulated: str
    target: str = ""
    met: bool | None = None


def count(episodes: list[list[Death]], until: int, marines: bool) -> Any:
    """For each episode, how many Marines, or how many other units, died by a loop."""
    return np.array(
        [sum(loop <= until and (name == "Marine") == marines for loop, name in e) for e in episodes]
    )


def compare_means(figure: str, real: Any, simulated: Any, tolerance: float) -> Row:
    met = abs(np.mean(real) - np.mean(simulated)) <= tolerance
    means = f"{np.mean(real):.2f}", f"{np.mean(simulated):.2f}"
    return Row(figure, len(real), *means, f"within {tolerance:.3g}", met)


def first_death(figure: str, real: list[list[Death]], ours: list[list[Death]], marine: bool) -> Row:
    """The mean loop, over the episodes in which both sides have such a death."""
    firsts = [
        [next((loop for loop, name in side if (name == "Marine") == marine), None) for side in pair]
        for pair in zip(real, ours, strict=True)
    ]
    both = np.array([pair for pair in firsts if None not in pair])
    return compare_means(figure, *both.T, 0.05 * both[:, 0].mean())


def agreement(figure: str, agrees: list[bool], target: float) -> Row:
    share = float(np.mean(agrees))
    return Row(figure, len(agrees), "", f"{share:.1%}", f"{target:.0%}", share >= target)


def move_to_beacon(episodes: list[Episode]) -> Iterator[Row]:
    agrees = []
    for seed, episode in enumerate(episodes):
        for real in (unit for unit in episode["removed_at_reset"] if unit.type == "Marine"):
            replay = Replay("MoveToBeacon", episode, seed)
            while not replay.is_over and replay.loop < episode["length"]:
                replay.step()
            ours = replay.units[replay.tags[real.id]]
            agrees.append((int(ours.x), int(ours.y)) == (real.x, real.y))
    yield agreement("the Marine ends in the recorded cell", agrees, 0.92)


def replayed_deaths(map_name: str, episodes: list[Episode], until: int) -> list[list[Death]]:
    return [Replay(map_name, episode, seed).deaths(until) for seed, episode in enumerate(episodes)]


def collect_mineral_shards(episodes: list[Episode]) -> Iterator[Row]:
    episodes = [episode for episode in episodes if episode["length"] >= 160]
    real = count([real_deaths(episode) for episode in episodes], 160, False)
    ours = count(replayed_deaths("CollectMineralShards", episodes, 160), 160, False)
    ratio, correlation = ours.mean() / real.mean(), np.corrcoef(real, ours)[0, 1]
    means = f"{real.mean():.2f}", f"{ours.mean():.2f} ({ratio:.3f})"
    yield Row("shards by loop 160", len(real), *means, "0.95 to 1.03", 0.95 <= ratio <= 1.03)
    yield Row("their correlation", len(real), "", f"{correlation:.3f}", "0.85", correlation >= 0.85)


def fights(
    map_name: str, episodes: list[Episode], until: int
) -> tuple[list[list[Death]], list[list[Death]]]:
    episodes = [episode for episode in episodes if episode["ended_by_reset"]]
    return [real_deaths(e) for e in episodes], replayed_deaths(map_name, episodes, until)


def focus_fire_scores(games: int) -> Any:
    """Whole episodes of pysc2's DefeatRoaches agent, which attacks the lowest pixel of a Roach."""
    more = {"screen_layers": ("player_relative",), "minimap_layers": (), "rules": RULES}
    envs = gym.make_vec("SC2Game-v0", games, map_name="DefeatRoaches", screen_size=SCREEN, **more)
    seen, _ = envs.reset(seed=0)
    scores, playing = np.zeros(games), np.ones(games, bool)
    while playing.any():
        roaches = seen["screen"][:, 0] == spec.Owner.ENEMY  # (games, y, x)
        y = SCREEN - 1 - roaches.any(axis=2)[:, ::-1].argmax(axis=1)
        x = roaches[np.arange(games), y].argmax(axis=1)
        actions = np.zeros(envs.action_space.shape, int)
        actions[:, :3] = np.c_[ATTACK_SCREEN * seen["available"][:, ATTACK_SCREEN], x, y]
        seen, rewards, terminated, truncated, _ = envs.step(actions)
        scores += rewards * playing
        playing &= ~(terminated | truncated)
    return scores


def is_focus_fire(episode: Episode) -> bool:
    aimed = sum(c.ability == "attack" and c.target_id is not None for c in episode["commands"])
    return episode["ended_by_reset"] and aimed > 0.9 * len(episode["commands"])


def defeat_roaches(episodes: list[Episode]) -> Iterator[Row]:
    real, ours = fights("DefeatRoaches", episodes, 960)
    for figure, marines, tolerance in (("kills", False, 0.2), ("losses", True, 0.35)):
        counts = count(real, 240, marines), count(ours, 240, marines)
        yield compare_means(f"{figure} by loop 240", *counts, tolerance)
    yield first_death("loop of the first kill", real, ours, marine=False)
    yield first_death("loop of the first loss", real, ours, marine=True)
    cleared = [[e[-1][0] for e in side if count([e], 960, False) == 4] for side in (real, ours)]
    yield compare_means("loops to clear the wave", *cleared, 0.08 * np.mean(cleared[0]))
    shares = [f"{len(times) / len(real):.0%}" for times in cleared]
    yield Row("waves cleared", len(real), *shares)
    if scores := [episode["score"] for episode in episodes if is_focus_fire(episode)]:
        means = f"{np.mean(scores):.0f}", f"{focus_fire_scores(len(scores)).mean():.0f}"
        yield Row("score of focus fire, played afresh", len(scores), *means)


def defeat_zerglings_and_banelings(episodes: list[Episode]) -> Iterator[Row]:
    real, ours = fights("DefeatZerglingsAndBanelings", episodes, 240)
    for figure, marines, tolerance in (("kills", False, 0.35), ("losses", True, 0.45)):
        counts = count(real, 136, marines), count(ours, 136, marines)
        yield compare_means(f"{figure} by loop 136", *counts, tolerance)
    for figure, marines in (("kills", False), ("losses", True)):
        means = [f"{count(side, 240, marines).mean():.2f}" for side in (real, ours)]
        yield Row(f"{figure} by loop 240", len(real), *means)
    started = [count(side, 136, False) + count(side, 136, True) > 0 for side in (real, ours)]
    yield agreement("whether a fight starts by loop 136", list(started[0] == started[1]), 0.95)


def find_and_defeat_zerglings(episodes: list[Episode]) -> Iterator[Row]:
    real = [episode["score"] for episode in episodes]
    ours = [replayed_score("FindAndDefeatZerglings", e, s) for e in episodes for s in range(SEEDS)]
    yield compare_means("score", real, ours, 0.05 * np.mean(real))


def minerals_and_gas(path: Path) -> Iterator[Row]:
    log = json.loads(gzip.decompress(path.read_bytes()))
    ours = np.array([scores for seed in range(SEEDS) if (scores := replayed_log(log, seed))])
    for step in (100, len(log["rows"])):
        real = log["rows"][step - 1]["total"]
        yield compare_means(f"score by call {step}", [real], ours[:, step - 1], 0.05 * real)


def banks(episode: Episode, fields: list[Any], seed: int) -> Iterator[tuple[int, int, int]]:
    """(loop, real bank, our bank) for each sample before the first order."""
    first_order = min((order.loop for order in episode["commands"]), default=math.inf)
    spawns = episode["spawns"]
    if not any(unit.type == "MineralField" for unit in spawns):
        spawns = fields + spawns  # a restart leaves the fields standing, so it does not list them
    replay = Replay("BuildMarines", episode | {"spawns": spawns, "commands": []}, seed, step_mul=8)
    for sample in episode["stats"]:
        if sample.loop < first_order:
            while replay.loop < sample.loop - 1:
                replay.step()
            bank = replay.observation["player"][spec.Player.MINERALS]
            yield sample.loop, sample.minerals, int(bank)


def our_build_loops() -> dict[str, int]:
    """Build a Depot and a Barracks, then time a second Marine and a second SCV, loop by loop."""
    env = gym.make(
        "SC2Game-v0", map_name="BuildMarines", screen_size=SCREEN, step_mul=1, unit_list=64
    ).unwrapped
    column, loops = spec.UnitColumn, {}

    def wait(is_done: Callable[[Any], bool], *actions: Any) -> int:
        for waited in range(1, 5000):
            action = actions[waited - 1] if waited <= len(actions) else env.action("no_op")
            observation = env.step(action)[0]
            if is_done(observation):
                return waited
        raise RuntimeError("The simulator never got there.")

    def has(name: str, number: int, progress: float) -> Callable[[Any], bool]:
        return lambda seen: (
            number
            <= np.sum(
                (seen["units"][:, column.TYPE] == spec.UNIT_TYPES[name])
                & (seen["units"][:, column.BUILD_PROGRESS] >= progress)
            )
        )

    env.reset(seed=0)
    wait(lambda seen: seen["player"][spec.Player.MINERALS] >= 450)
    for name, site in (("SupplyDepot", (36, 22)), ("Barracks", (38.5, 28.5))):
        workers = env.action("select_rect", screen2=(SCREEN - 1, SCREEN - 1))
        wait(has(name, 1, 0), workers, env.action(f"Build_{name}_screen", screen=pixel(*site)))
        loops[name] = wait(has(name, 1, 1))
    for name, site, first in (("Marine", (38.5, 28.5), 1), ("SCV", (30.5, 27.5), 13)):
        train = env.action(f"Train_{name}_quick")
        wait(has(name, first, 1), env.action("select_point", screen=pixel(*site)), train, train)
        loops[name] = wait(has(name, first + 1, 1))
    return loops


def build_marines(episodes: list[Episode]) -> Iterator[Row]:
    standing = (unit for episode in episodes for unit in first_wave(episode))
    fields = list({unit[2:]: unit for unit in standing if unit.type == "MineralField"}.values())
    for seed, episode in enumerate(episodes):
        # Early on, one load of 5 is more than 3% of the bank.
        samples = [sample for sample in banks(episode, fields, seed) if sample[0] >= 640]
        if samples:
            worst = max(samples, key=lambda sample: abs(sample[2] / sample[1] - 1))
            for label, (loop, real, ours) in {"last": samples[-1], "worst": worst}.items():
                figure = f"the bank with no orders, {label} sample (loop {loop})"
                yield Row(
                    figure, 1, str(real), str(ours), "within 3%", abs(ours / real - 1) <= 0.03
                )
    real_loops = defaultdict(list)
    for episode in episodes:
        started = {site.id: site for site in episode["building_started"]}
        for done in episode["building_done"]:
            real_loops[started[done.id].type].append(done.loop - started[done.id].loop)
        for name in ("Marine", "SCV"):
            births = [unit.loop for unit in episode["spawns"] if unit.type == name and unit.loop]
            real_loops[name] += np.diff(births).tolist()
    for name, ours in our_build_loops().items():
        if times := real_loops[name]:
            real = int(np.median(times))
            figure = f"loops to build a {name}"
            yield Row(figure, len(times), str(real), str(ours), "within 2", abs(real - ours) <= 2)


def layers(path: Path) -> Iterator[Row]:
    """The layers that do not depend on where the random units stood."""
    recorded = np.load(path)
    for key in recorded:
        map_name, surface, layer = key.split("_", 2)
        surface, size = surface[:-2], int(surface[-2:])
        real = recorded[key]
        options = {f"{surface}_size": size, "map_name": map_name}

        def ours(name: str, surface: str = surface, options: dict[str, Any] = options) -> Any:
            env = gym.make("SC2Game-v0", **options, **{f"{surface}_layers": (name,)})
            return env.reset(seed=0)[0][surface][0]

        if layer in ("visibility_map", "camera", "pathable", "buildable"):
            pairs = {layer: (real, ours(layer))}
        elif layer.startswith("is_"):
            pairs = {layer[3:]: (real, ours("unit_type") == spec.UNIT_TYPES[layer[3:]])}
        elif layer == "composite" and map_name == "CollectMineralsAndGas":
            groups, _ = ndimage.label(real == spec.Owner.SELF)
            biggest = groups == np.bincount(groups[groups > 0]).argmax()
            mine, _ = ndimage.label(ours("player_relative") == spec.Owner.SELF)
            pairs = {"CommandCenter": (biggest, mine == mine[biggest].max())}
        elif layer == "composite":
            pairs = {"sight": (np.isin(real, (1, 2)), (ours("visibility_map") > 0) & (real != 4))}
        else:
            continue
        for name, (theirs, drawn) in pairs.items():
            differs = theirs != drawn
            edge = ndimage.maximum_filter(theirs, 3) != ndimage.minimum_filter(theirs, 3)
            result = f"{np.count_nonzero(drawn)}; {differs.sum()} differ"
            figure, met = f"{map_name} {surface}: {name}", not (differs & ~edge).any()
            yield Row(figure, 1, str(np.count_nonzero(theirs)), result, "within a pixel", met)


CHECKS = {
    "MoveToBeacon": move_to_beacon,
    "CollectMineralShards": collect_mineral_shards,
    "FindAndDefeatZerglings": find_and_defeat_zerglings,
    "DefeatRoaches": defeat_roaches,
    "DefeatZerglingsAndBanelings": defeat_zerglings_and_banelings,
    "BuildMarines": build_marines,
}
FILES = {
    "CollectMineralsAndGas": ("minerals_and_gas_log.json.gz", minerals_and_gas),
    "layers": ("layers.npz", layers),
}


def show(topic: str, rows: Iterator[Row]) -> None:
    for *cells, met in rows:
        verdict = "" if met is None else "yes" if met else "NO"
        print("|", " | ".join(map(str, (topic, *cells, verdict))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--repeats", type=int, default=1, help="replays of each fight")
    parser.add_argument("--half", choices=("even", "odd"), help="use every other episode")
    parser.add_argument("--maps", default=",".join([*CHECKS, *FILES]))
    parser.add_argument("--rule", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    arguments = parser.parse_args()
    RULES["Game"] = {name: float(value) for name, value in arguments.rule}
    recordings = load(arguments.recordings)
    if not recordings:
        parser.error(f"There is no .json.gz recording under {arguments.recordings}.")
    half = {None: slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}[arguments.half]
    print("| Map | Figure | Samples | Real game | Simulator | Target | Met |\n" + "|---" * 7 + "|")
    for name in arguments.maps.split(","):
        if name in FILES:
            file_name, check = FILES[name]
            for path in arguments.recordings.glob(file_name):
                show(name, check(path))
        elif name not in CHECKS:
            parser.error(f"There is no check of {name!r}. Choose from {', '.join(CHECKS | FILES)}.")
        elif episodes := recordings[name][half]:
            show(
                name,
                CHECKS[name](episodes * (arguments.repeats if name.startswith("Defeat") else 1)),
            )


if __name__ == "__main__":
    main()
