"""Training speed with the learner on a GPU, over the settings that might suit it.

python benchmarks/gpu.py [--seconds 8]

Run `pytest -m cuda` first. `--device cpu --shrink 64` checks this script without a GPU.
"""

import argparse
from typing import Any

import torch
from harness import rate_of

from sc2agents.machine.devices import find_device, usable_cores

FULLYCONV = {"network": "fullyconv", "screen_size": 64, "games": 256}
DEFAULT = {"games": 4096}
# (the aim on an H100 in steps/s, the network's options, the settings to try)
CASES: dict[str, tuple[int, dict[str, Any], list[dict[str, Any]]]] = {
    "fullyconv, 64 px": (
        30_000,
        FULLYCONV,
        [
            {"bf16": False},
            {},
            {"compile": True},
            {"actors": True},
            {"actors": True, "algo": "impala"},
        ],
    ),
    "objects, DefeatRoaches": (
        1_000_000,
        {"env": "DefeatRoaches", "algo": "a2c", "games": 8192},
        [
            {},
            {"compile": True},
            {"actors": True, "inference": "learner"},
            {"actors": True, "algo": "impala", "recipe": "a2c", "games": 1024},
        ],
    ),
    "default, 32 px": (
        300_000,
        DEFAULT,
        [
            {},
            {"bf16": True},
            {"compile": True},
            {"actors": True, "inference": "learner"},
            {"actors": True, "inference": "actor"},
            {"actors": True, "algo": "impala", "games": 512},
        ],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--shrink", type=int, default=1, help="divide the number of games by this")
    parser.add_argument("--no-compile", action="store_true", help="skip the slow-to-start cases")
    arguments = parser.parse_args()
    device = find_device(arguments.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "no GPU"
    print(f"{name}, {usable_cores()} cores, torch {torch.__version__}")
    print("Steps/s on the simulator, on MoveToBeacon unless another map is named")
    for title, (aim, base, trials) in CASES.items():
        print(f"{title}: the aim on an H100 is {aim:,} steps/s")
        for trial in trials:
            if trial.get("compile") and arguments.no_compile:
                continue
            if trial.get("actors"):
                trial = trial | {"actors": max(usable_cores() - 2, 1)}
            options = base | trial | {"device": arguments.device}
            options["games"] = max(options["games"] // arguments.shrink, 1)
            print(
                f"  {rate_of(arguments.seconds, **options):10,.0f}  {trial or 'defaults'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
