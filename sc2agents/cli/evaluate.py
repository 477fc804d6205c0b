"""Score an agent: a run folder, a checkpoint, pretrained[-layers], random or scripted."""

import contextlib
import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sc2agents.cli.command import define_strings, envs_for, given, imports

_SEED = 1000
_BACKENDS = {
    "sim": "sim, our simulator: not a StarCraft II score",
    "standin": "standin, our simulator behind the game's protocol: not a StarCraft II score",
    "sc2": "sc2, the real game",
}


def describe(result: dict[str, Any]) -> str:
    """An evaluation in words, with the published scores apart from it."""
    from sc2gym.spec import MINIGAMES

    low, high = result["ci95"]
    lines = [
        f"{result['env']}: mean score {result['mean']:.2f} over {result['episodes']} episodes "
        f"(95% interval {low:.2f} to {high:.2f}; std {result['std']:.2f}; "
        f"from {result['min']:g} to {result['max']:g})",
        *_conditions([result]),
    ]
    if result.get("shaped_mean") is not None:
        lines.append(f"Mean shaped return, which is not a score: {result['shaped_mean']:.2f}")
    for name, minigame in MINIGAMES.items():
        if result["env"] == name or result["env"].startswith(f"SC2{name}-v"):
            scores = (f"{player} {score or '<1'}" for player, score in minigame.published.items())
            lines.append(f"Published on the real game (Vinyals et al. 2017): {', '.join(scores)}")
    return "\n".join(lines)


def summarise(evaluation: Any) -> str:
    """One evaluation, or a list of several."""
    return tabulate(evaluation) if isinstance(evaluation, list) else describe(evaluation)


def tabulate(results: list[dict[str, Any]]) -> str:
    """An agent's evaluations on several environments."""
    width = max(len(result["env"]) for result in results)
    lines = [f"{'':{width}}  {'Mean':>8}  {'95% interval':>18}  {'Std':>7}  Worst episode"]
    for result in results:
        interval = "{:.2f} to {:.2f}".format(*result["ci95"])
        lines.append(
            f"{result['env']:{width}}  {result['mean']:8.2f}  {interval:>18}  {result['std']:7.2f}"
            f"  {_worst(result)}, with {result['min']:g}"
        )
    first = results[0]
    lines.append(f"{first['episodes']:,} episodes each, of seed {first['seed']}")
    return "\n".join([*lines, *_conditions(results)])


def _conditions(results: list[dict[str, Any]]) -> list[str]:
    """What the scores rest on. What they share is said once."""
    backends: dict[str, list[str]] = {}
    trainings: dict[str, list[str]] = {}
    for result in results:
        version = f" ({result['game_version']})" if result.get("game_version") else ""
        backend = _BACKENDS.get(result["backend"], result["backend"])
        backends.setdefault(f"Backend: {backend}{version}", []).append(result["env"])
        if steps := result["train_steps"]:
            teacher = f"taught by {result['teacher']}" if result["teacher"] else "with no teacher"
            training = f"Trained for {steps:,} steps, {teacher}"
            trainings.setdefault(training, []).append(result["env"])
    lines = [
        line + f", for {', '.join(envs)}" * (len(envs) < len(results))
        for line, envs in (backends | trainings).items()
    ]
    if cut := [result for result in results if result.get("cut")]:
        lines.append(
            f"Cut at {cut[0]['max_steps']:,} steps, with their scores so far: "
            f"{sum(result['cut'] for result in cut)} of {sum(r['episodes'] for r in results)} "
            "episodes (see --max_steps, or eval_max_steps in train)"
        )
    if faults := sum(result["faults"] for result in results):
        lines.append(f"Played again: {faults} episodes in which the game broke down")
    return lines


def _worst(result: dict[str, Any]) -> int:
    return int(result["scores"].index(result["min"]))


def _keep_as_final_score(agent: str, result: dict[str, Any]) -> None:
    """Of an offline run that has none, as when its log did not say where it came from."""
    from sc2agents.errors import RunFailed
    from sc2agents.runs.folder import RunFolder
    from sc2gym.errors import UsageError

    folder = RunFolder(agent)
    with contextlib.suppress(UsageError, RunFailed):  # it is no run, or cannot be written to
        run, status = folder.read_config().run, folder.read_status()
        is_unscored = status.get("status") == "finished" and not status.get("evaluation")
        is_its_own = run.env == result["env"] or run.env.startswith("<")
        if run.data and is_its_own and is_unscored:
            with folder.locked():
                folder.write_status(status.pop("status"), **status | {"evaluation": result})
            print("This is now the run's final score, which compare reads.")


def define(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT")
    define_strings(
        parser,
        env="Minigames or Gymnasium ids, with commas between, or all. Default: the agent's own.",
        backend="sim or sc2. Default: what the agent was trained on.",
        json="Also write the result, with every score, to this file: a list, for several maps.",
    )
    parser.add_argument("--episodes", type=int, default=100, help="How many to play.")
    parser.add_argument("--seed", type=int, default=_SEED, help="Picks the episodes.")
    text = "Cut an episode here. Default: 10,000, unless the environment has a time limit."
    parser.add_argument("--max_steps", type=int, help=text)
    text = "The most environments to open at once. It changes the speed, and no score."
    parser.add_argument("--games", type=int, help=text)
    parser.add_argument("--greedy", action="store_true", help="Always take the likeliest action.")


def run(values: Namespace) -> None:
    from sc2agents.evaluation import evaluate
    from sc2agents.files import quoted, write_file

    agent, envs = values.agent, envs_for(values)
    options = given(values, "episodes", "seed", "backend", "greedy", "max_steps", "games")
    results = [evaluate(agent, env=env, progress=True, **options).to_dict() for env in envs]
    if len(results) > 1:
        print(tabulate(results))
    else:
        same = given(values, "env", "backend", "seed") | {"episode": _worst(results[0])}
        words = "".join(f" --{name}={quoted(str(value))}" for name, value in same.items())
        words += " --greedy" * values.greedy + imports(values)
        print(f"{describe(results[0])}\nThe worst episode: sc2agents watch {quoted(agent)}{words}")
        if not values.greedy and values.seed == _SEED:  # as every run is scored
            _keep_as_final_score(agent, results[0])
    if values.json:
        text = json.dumps(results if len(results) > 1 else results[0], indent=2)
        write_file(Path(values.json).expanduser(), f"{text}\n".encode())
