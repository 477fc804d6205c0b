"""The DefeatRoaches PPO recipe of the first release, in whichever checkout is on PYTHONPATH.

speed.py starts one for each checkout and gives them turns. For each line read, this trains for one
update and prints a line of JSON. So it uses only names that both checkouts have, or finds both.
"""

import json
import sys
import tempfile
import time
from typing import Any

import torch
from operations import acting_counts

import sc2agents
from sc2agents.runners.serial import SerialRunner

RECIPE: dict[str, Any] = {
    "network": "relations",
    "screen_size": 64,
    "screen_layers": [],
    "minimap_layers": [],
    "unit_list": 40,
    "functions": ["select_army", "select_point", "Attack_screen", "Move_screen"],
    "fixed_arguments": ["queued", "select_add", "select_point_act"],
    "hidden_size": 96,
    "optimiser": "muon",
    "learning_rate": 0.003,
    "games": 256,
    "unroll": 32,
    "epochs": 1,
    "minibatches": 8,
    "gae_lambda": 0.9,
    "entropy_weight": 0.01,
}


def main(steps: int, seed: int) -> None:
    advance = SerialRunner.advance

    def in_turn(runner: SerialRunner, progress: float) -> Any:
        sys.stdin.readline()
        began = time.process_time()
        [report] = reports = advance(runner, progress)
        print(
            json.dumps({"steps": report.steps, "seconds": time.process_time() - began}), flush=True
        )
        return reports

    SerialRunner.advance = in_turn  # type: ignore[method-assign, assignment]
    machine = {"device": "cpu", "threads": 1, "progress": False, "eval_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        agent = sc2agents.train(
            "DefeatRoaches", "ppo", steps=steps, seed=seed, out=out, **RECIPE | machine
        )
    sys.stdin.readline()
    torch.set_num_threads(1)
    result = sc2agents.evaluate(agent, 200).to_dict()
    print(
        json.dumps(
            {"score": result["mean"], "ci95": result["ci95"], **acting_counts(agent.network)}
        )
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
