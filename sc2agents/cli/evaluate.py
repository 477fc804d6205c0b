"""sc2agents eval"""

import json
from pathlib import Path
from typing import Any

from absl import flags

from sc2agents.cli.command import Command, Flags, define_strings, given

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
        f"Backend: {_BACKENDS.get(result['backend'], result['backend'])}",
    ]
    if result.get("game_version"):
        lines[-1] += f" (version {result['game_version']})"
    if result.get("cut"):
        lines.append(
            f"Cut at {result['max_steps']:,} steps, with their scores so far: {result['cut']} of "
            f"{result['episodes']} episodes (see --max_steps, or eval_max_steps in train)"
        )
    if result.get("shaped_mean") is not None:
        lines.append(f"Mean shaped return, which is not a score: {result['shaped_mean']:.2f}")
    if result["train_steps"]:
        teacher = f"the {result['teacher']} teacher" if result["teacher"] else "no teacher"
        lines.append(f"Trained for {result['train_steps']:,} steps, with {teacher}")
    if result["faults"]:
        lines.append(f"Not scored: {result['faults']} episodes in which the game broke down")
    for name, minigame in MINIGAMES.items():
        if result["env"] == name or result["env"].startswith(f"SC2{name}-v"):
            scores = (f"{player} {score or '<1'}" for player, score in minigame.published.items())
            lines.append(f"Published on the real game (Vinyals et al. 2017): {', '.join(scores)}")
    return "\n".join(lines)


def _define_flags(values: Flags) -> None:
    define_strings(
        values,
        env="A minigame or Gymnasium id. Default: what the agent was trained on.",
        backend="sim or sc2. Default: what the agent was trained on.",
        json="Also write the result, with every score, to this file.",
    )
    flags.DEFINE_integer("episodes", 100, "How many to play.", flag_values=values)
    flags.DEFINE_integer("seed", 1000, "Of the games and the agent.", flag_values=values)
    text = "Cut an episode here. Default: 10,000, unless the environment has a time limit."
    flags.DEFINE_integer("max_steps", None, text, flag_values=values)
    flags.DEFINE_bool("greedy", False, "Always take the likeliest action.", flag_values=values)


def _run(arguments: list[str], values: Flags) -> None:
    from sc2agents.evaluation import evaluate
    from sc2agents.files import write_file

    options = given(values, "episodes", "seed", "env", "backend", "greedy", "max_steps")
    result = evaluate(arguments[0], progress=True, **options).to_dict()
    print(describe(result))
    if values.json:
        write_file(Path(values.json).expanduser(), (json.dumps(result, indent=2) + "\n").encode())


COMMAND = Command(
    "Score an agent: a run folder, a checkpoint, pretrained[-layers], random or scripted.",
    "AGENT",
    _define_flags,
    _run,
)
