"""Run pysc2 programs against the simulator, with no game installed."""

import argparse
import atexit
import importlib.util
import os
import runpy
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from sc2gym.errors import UsageError
from sc2gym.standin.folder import install, python_root

# Unless told not to, pysc2's own programs ask for what the stand-in cannot give.
_DEFAULT_FLAGS = {
    "pysc2.bin.agent": ("--nosave_replay",),
    "pysc2.bin.play": ("--nosave_replay", "--rgb_screen_size=0"),
}
# A program's worker processes never import sc2gym, yet they too need its import hook.
_SITECUSTOMIZE = """\
import importlib.machinery, os, runpy, sys

runpy.run_path({hook!r})["install"]()
_others = [path for path in sys.path if path != os.path.dirname(__file__)]
if _hidden := importlib.machinery.PathFinder.find_spec("sitecustomize", _others):
    runpy.run_path(_hidden.origin, run_name="sitecustomize")
"""


def run(program: str, arguments: list[str]) -> None:
    """Run a script or module as Python would, with SC2PATH naming a temporary stand-in."""
    is_script = Path(program).is_file()
    if not is_script and not _is_module(program):
        raise UsageError(
            f"{program} is neither a file nor a module. "
            "Name a script, such as my_agent.py, or a module, such as pysc2.bin.agent."
        )
    # Removed at exit and no sooner, as the program's threads may outlast its main module.
    scratch = tempfile.mkdtemp(prefix="sc2gym-standin-")
    atexit.register(_remove, scratch, os.getpid())
    os.environ["SC2PATH"] = str(install(Path(scratch, "game")))
    hook = str(python_root() / "sc2gym" / "pysc2_compat.py")
    Path(scratch, "sitecustomize.py").write_text(_SITECUSTOMIZE.format(hook=hook), "utf-8")
    paths = filter(None, [scratch, os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    # pysc2's viewer draws from a second thread, which SDL's OpenGL path does not allow.
    os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    sys.argv = [program, *_DEFAULT_FLAGS.get(program, ()), *arguments]
    if is_script:
        sys.path.insert(0, str(Path(program).resolve().parent))
        runpy.run_path(program, run_name="__main__")
    else:
        runpy.run_module(program, run_name="__main__", alter_sys=True)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # not when a fork of the program exits
        shutil.rmtree(folder, ignore_errors=True)


def _is_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except (ImportError, ValueError):
        return False


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sc2gym.standin", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    installer = commands.add_parser("install", help="write a folder to use as SC2PATH")
    installer.add_argument("folder", metavar="DIR")
    runner = commands.add_parser("run", help="run a pysc2 program against the stand-in")
    runner.add_argument("program", metavar="MODULE_OR_SCRIPT")
    runner.add_argument("arguments", metavar="ARGS", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    try:
        if options.command == "run":
            run(options.program, options.arguments)
        else:
            folder = shlex.quote(str(install(options.folder)))
            print(f"Installed the stand-in. To use it:\nexport SC2PATH={folder}")
    except UsageError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
