"""A folder that pysc2 takes for an installation of the game."""

import os
import shlex
import sys
from pathlib import Path

from pysc2 import maps

from sc2gym.errors import UsageError

GAME_VERSION, BUILD = "4.10.0", 75689  # the release whose unit data the simulator follows
_NOTICE_FILE = "STANDIN.txt"
_NOTICE = "This folder is not StarCraft II. It starts sc2gym's simulator in the game's place.\n"

# The package may be a checkout that only this process can find, so it is loaded by its place. Its
# folder must stay behind the standard library: if it is site-packages, pysc2 put enum34 there.
_START = """\
import importlib.machinery, importlib.util, sys
root = sys.argv.pop(1)
sys.path.append(root)
found = importlib.machinery.PathFinder.find_spec("sc2gym", [root])
sys.modules["sc2gym"] = importlib.util.module_from_spec(found)
found.loader.exec_module(sys.modules["sc2gym"])
from sc2gym.standin.server import main
main(int(sys.argv[1]), sys.argv[3:])"""


def python_root() -> Path:
    """The folder that the sc2gym package is in."""
    return Path(__file__).resolve().parents[2]


def map_path(name: str) -> str:
    return str(maps.get(name).path)


def install(folder: str | os.PathLike[str]) -> Path:
    """Write a stand-in game into a new or empty folder, and return the path to use as SC2PATH."""
    if sys.platform == "win32":
        raise UsageError("The stand-in needs Linux or macOS. On Windows, run it under WSL.")
    root = Path(folder).expanduser().absolute()
    program = "SC2.app/Contents/MacOS/SC2" if sys.platform == "darwin" else "SC2_x64"
    launcher = root / "Versions" / f"Base{BUILD}" / program
    command = shlex.join([sys.executable, "-P", "-c", _START, str(python_root())])
    files = {
        root / _NOTICE_FILE: _NOTICE,
        launcher: f'#!/bin/sh\nexport OPENBLAS_NUM_THREADS=1\nexec {command} $PPID "$0" "$@"\n',
    }
    # An empty file for every map that pysc2 knows, so that it is we who explain a refusal.
    for name, entry in maps.get_maps().items():
        if entry.filename and entry.__module__.startswith("pysc2."):
            files[root / "Maps" / map_path(name)] = ""
    try:
        if root.is_dir() and any(root.iterdir()) and not (root / _NOTICE_FILE).is_file():
            raise UsageError(f"{root} is not empty. Name a new folder for the stand-in.")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if text or not path.exists():  # a real map that was put here does no harm
                path.write_text(text, "utf-8")
        launcher.chmod(0o755)
    except OSError as error:
        raise UsageError(
            f"Cannot write the stand-in to {root}: {error.strerror}. Name another folder."
        ) from None
    return root
