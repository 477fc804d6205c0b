"""Run folders with chosen results, written as `train` writes them."""

import json

from sc2agents.runs.config import Config
from sc2agents.runs.folder import RunFolder
from sc2gym.spec import RULES_VERSION


def write_run(
    path,
    score,
    curve=None,
    status="finished",
    backend="sim",
    scored=(),
    taken=None,
    wait=1,
    **options,
):
    """`curve` holds ten or more training scores, at even intervals of steps and of one second."""
    rules = RULES_VERSION if backend == "sim" else None
    usual = {"steps": 1000, "screen_size": 32, "step_mul": 8, "rules_version": rules}
    config = Config.of(usual | options)
    folder, taken = RunFolder(path), taken or config.run.steps
    path.mkdir(parents=True)
    folder.write_config(config)
    evaluation = {"mean": score, "backend": backend, "max_steps": config.run.eval_max_steps}
    evaluation |= {"episodes": config.run.eval_episodes or 100} | dict(scored)
    folder.write_status(status, steps=taken, evaluation=evaluation)
    curve = [score * row / 9 for row in range(10)] if curve is None else curve
    rows = [
        {"steps": (steps := taken * row // len(curve)), "game_loops": 8 * wait * steps}
        | {"seconds": row, "episodes": 20 * row, "score": value}
        for row, value in enumerate(curve, 1)
    ]
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_seeds(folder, scores, algo="a2c", **options):
    name = "-".join(map(str, [algo, *options.values()]))
    return [
        write_run(folder / f"{name}-{seed}", score, algo=algo, seed=seed, **options)
        for seed, score in enumerate(scores)
    ]
