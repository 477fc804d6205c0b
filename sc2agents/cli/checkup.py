"""Reports what is installed and, given the game, how closely the simulator matches it."""

import contextlib
import functools
import itertools
import platform
from importlib import metadata

import psutil
import torch

from sc2agents.agents import pretrained
from sc2agents.errors import RunFailed
from sc2agents.evaluation import MAX_EPISODES, Result, evaluate
from sc2agents.machine.devices import gpu_problem, usable_cores
from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.errors import UsageError, check_choice, check_integer
from sc2gym.game import GameBatch, default_game_count
from sc2gym.game.installation import (
    MAPS_SOURCE,
    build_warning,
    expected_map_file,
    find_installation,
    find_map,
)
from sc2gym.version import VERSION

_PACKAGES = ("torch", "gymnasium", "numpy", "numba", "pysc2", "s2clientprotocol", "protobuf", "ray")
_AGENTS = ("random", "scripted", *pretrained.NAMES)
_WIDTHS = (27, 17, 18, 24)  # of the table's columns
_say = functools.partial(print, flush=True)  # the scores take minutes to come


def doctor(episodes: int = 5, env: str | None = None) -> int:
    """Print the report. The status is 1 if something that is installed fails, and otherwise 0."""
    episodes = check_integer("episodes", episodes, 0, MAX_EPISODES)
    if env is not None:
        check_choice("minigame", env, spec.MINIGAMES)
    _report_versions()
    status = 0 if _report_machine() else 1
    has_game = _report_game()
    installed = _report_maps()
    if not (has_game and installed):
        _say("\nOnly --backend=sc2 needs the game and its maps. The simulator needs neither.")
        return status
    try:
        if env and env not in installed:
            raise UsageError(f"{env} is not installed, so it cannot be compared.")
        maps = [env] if env else installed
        game = _report_launch(maps[0])
        if episodes and not _report_scores(maps, episodes, game):
            return 1
    except (UsageError, RunFailed) as error:
        _row("failed", str(error))
        return 1
    return status


def _row(name: str, text: str) -> None:
    _say(f"  {name:<28} {text}")


def _report_versions() -> None:
    _say("Versions")
    _row("sc2agents", VERSION)
    _row("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in _PACKAGES:
        try:
            _row(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            _row(package, "not installed")


def _report_machine() -> bool:
    """False if there is a GPU that torch cannot use."""
    _say("\nMachine")
    problem, memory = None, psutil.virtual_memory()
    if not torch.cuda.is_available():
        _row("device", "cpu (torch finds no GPU)")
    elif problem := gpu_problem():
        _row("device", f"cpu, since {problem}")
    else:
        _row("device", f"cuda ({torch.cuda.get_device_name()})")
    _row("cores", str(usable_cores()))
    _row("memory", f"{memory.available / 2**30:.1f} GB free of {memory.total / 2**30:.1f}")
    _row("real games at once", str(default_game_count()))
    return problem is None


def _report_game() -> bool:
    _say("\nStarCraft II")
    try:
        installation = find_installation()
    except UsageError as error:
        _row("missing", str(error))
        return False
    _row("path", str(installation.executable))
    _row("build", str(installation.build))
    if warning := build_warning(installation.build):
        _row("warning", warning)
    return True


def _report_maps() -> list[str]:
    """Returns the minigames that are installed."""
    _say("\nMaps")
    installed = []
    for name in spec.MINIGAMES:
        try:
            _row(name, str(find_map(name).file))
            installed.append(name)
        except UsageError:
            _row(name, f"missing: expected {expected_map_file(name)}")
    if len(installed) < len(spec.MINIGAMES):
        _say(f"  pysc2's package has no maps. Get them from {MAPS_SOURCE}")
    return installed


def _report_launch(map_name: str) -> str:
    """Returns what the game calls itself."""
    _say("\nLaunch")
    with contextlib.closing(GameBatch(Settings(map_name), 1)) as game:
        _row("version", game.game_version)
        if game.label == "standin":
            _row("note", "This is the stand-in, our simulator, and not StarCraft II.")
        return f"{game.label} {game.game_version}"


def _report_scores(maps: list[str], episodes: int, game: str) -> bool:
    """A Markdown table that can stand alone in a bug report. False if a row could not be played."""
    _say(f"\nsc2agents {VERSION} on {platform.system()}: mean scores of {episodes} episodes, with")
    _say("95% intervals. A * marks a pair whose intervals do not overlap.\n")
    _cells("Map", "Agent", f"sim, rules {spec.RULES_VERSION}", game)
    _cells(*("-" * width for width in _WIDTHS))
    failures = []
    for name, agent in itertools.product(maps, _AGENTS):
        on_sim = evaluate(f"builtin:{agent}", episodes, env=name, backend="sim")
        try:
            in_game = evaluate(f"builtin:{agent}", episodes, env=name, backend="sc2")
        except (UsageError, RunFailed) as error:  # the other maps may still play
            failures.append(f"{agent} on {name}: {error}")
            _cells(name, agent, _score(on_sim), "failed")
            continue
        lows, highs = zip(on_sim.ci95, in_game.ci95, strict=True)
        differs = episodes > 1 and max(lows) > min(highs)
        _cells(name, agent, _score(on_sim), _score(in_game) + " *" * differs)
    for failure in failures:
        _say(f"\n{failure}")
    return not failures


def _cells(*texts: str) -> None:
    _say("|", " | ".join(map(str.ljust, texts, _WIDTHS)), "|")


def _score(result: Result) -> str:
    low, high = result.ci95
    margin = f" +/- {(high - low) / 2:.1f}" if len(result.scores) > 1 else ""
    faults = f" ({result.faults} cut short)" if result.faults else ""
    return f"{result.mean:.1f}{margin}{faults}"
