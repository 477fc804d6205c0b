"""How far a real replay's units are from a recorded place, just before they are moved there.

python benchmarks/reconstruction.py FOLDER_OF_SC2REPLAYS
"""

import collections
import sys
import time
from pathlib import Path

import numpy as np

from sc2agents.replay.real.history import Replay
from sc2agents.replay.real.inputs import inputs_of
from sc2agents.replay.real.reconstruction import Reconstruction

EPISODES = 10  # the first of each file


def main(folder):
    errors, slowest = collections.defaultdict(list), (0.0, 0)
    for path in sorted(Path(folder).glob("*.SC2Replay")):
        began = time.process_time()
        replay = Replay(path)
        slowest = max(slowest, (time.process_time() - began, len(replay.episodes)))
        for episode in replay.episodes[:EPISODES]:
            reconstruction = Reconstruction(episode, inputs_of(replay.archive, episode))
            for _ in reconstruction.scenes():
                pass
            errors[replay.map_name] += reconstruction.errors
    print("| Map | Recorded places | Median | 90th percentile |\n|---|---|---|---|")
    for name, found in errors.items():
        median, high = np.percentile(found, [50, 90])
        print(f"| {name} | {len(found):,} | {median:.1f} | {high:.1f} |")
    print("\nThe slowest to list took {:.1f} s of CPU, for {} episodes.".format(*slowest))


if __name__ == "__main__":
    main(sys.argv[1])
