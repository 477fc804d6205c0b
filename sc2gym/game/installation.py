"""Where the game and its maps are. pysc2 decides, so SC2PATH means what it does there."""

import dataclasses
import os
import sys
from pathlib import Path

from pysc2 import maps, run_configs
from pysc2.lib.sc_process import SC2LaunchError
from pysc2.run_configs.lib import Version

from sc2gym import spec
from sc2gym.errors import UsageError, unknown

GAME_SOURCE = "https://github.com/Blizzard/s2client-proto#downloads"
MAPS_SOURCE = "https://github.com/google-deepmind/pysc2#get-the-maps"
LAST_LOOP = 524_000  # as in pysc2: at 2**19 the game ends itself, which would read as a result
MAP_SUFFIX = ".SC2Map"
_SIMULATED_BUILDS = range(75689, 76811 + 1)  # versions 4.10.0 to 4.10.4


@dataclasses.dataclass(frozen=True)
class Map:
    name: str
    file: Path
    path: str  # under the Maps folder
    has_opponent: bool | None = None  # None until the game shows which
    rewards_result: bool = False  # +1 for a win and -1 for a loss, in place of the map's score
    score_multiplier: float = 1
    loop_limit: int = LAST_LOOP  # where we cut an episode that the map has not ended


@dataclasses.dataclass(frozen=True)
class Installation:
    folder: Path
    build: int
    executable: Path
    data_version: str | None
    working_folder: str | None
    environment: dict[str, str] | None

    def command(self, port: int, temp_folder: str) -> list[str]:
        """The command line that pysc2 would use."""
        command = [str(self.executable), "-listen", "127.0.0.1", "-port", str(port)]
        command += ["-dataDir", os.path.join(self.folder, "")]
        command += ["-tempDir", os.path.join(temp_folder, "")]
        if sys.platform != "linux":
            command += ["-displayMode", "0", "-windowwidth", "640", "-windowheight", "480"]
        if self.data_version:
            command += ["-dataVersion", self.data_version.upper()]
        return command


def build_warning(build: int) -> str | None:
    if build in _SIMULATED_BUILDS:
        return None
    return (
        f"This StarCraft II is build {build}, but the simulator follows 4.10 (build "
        f"{_SIMULATED_BUILDS[0]}). Costs, supply and units differ between patches, so an agent "
        "may score differently here."
    )


def game_folder() -> Path:
    """Where the game should be, whether or not it is there."""
    # Given a version in full, pysc2 does not look in the folder.
    any_version = Version("any", sys.maxsize, "any", "any")
    return Path(run_configs.get(any_version).data_dir).absolute()


def expected_map_file(name: str) -> Path:
    """For a map that pysc2 knows."""
    return game_folder() / "Maps" / str(maps.get(name).path)


def find_map(name: str) -> Map:
    """A map that pysc2 knows, or else a map of that name in the Maps folder."""
    folder = game_folder() / "Maps"
    known = {key: entry() for key, entry in maps.get_maps().items() if entry.filename}
    if name not in known:
        files = {path.stem: path for path in sorted(folder.rglob(f"*{MAP_SUFFIX}"))}
        if name not in files:
            error = unknown("map", name, [*spec.MINIGAMES, *files])
            raise UsageError(f"{error} To add a map, put its {MAP_SUFFIX} file in {folder}.")
        return Map(name, files[name], files[name].relative_to(folder).as_posix())

    entry = known[name]
    path = Path(entry.path)
    # Some map packs put the number of players in front of the name.
    for candidate in (path, path.with_name(f"({entry.players}){path.name}")):
        if (folder / candidate).is_file():
            return Map(
                name,
                folder / candidate,
                candidate.as_posix(),
                has_opponent=(entry.players or 1) > 1,
                rewards_result=entry.score_index < 0,
                score_multiplier=entry.score_multiplier,
                loop_limit=min(entry.game_steps_per_episode or LAST_LOOP, LAST_LOOP),
            )
    source = MAPS_SOURCE if name in spec.MINIGAMES else entry.download or GAME_SOURCE
    raise UsageError(
        f"The map {name} is not installed: expected {expected_map_file(name)}. "
        f"pysc2's package has no maps. Get it from {source}."
    )


def find_installation() -> Installation:
    try:
        config = run_configs.get()
    except OSError as error:
        raise _not_installed(f"expected a folder {error.filename}") from None
    except (SC2LaunchError, ValueError) as error:
        raise _not_installed(str(error).rstrip(".")) from None
    folder, build = Path(config.data_dir).absolute(), config.version.build_version
    executable = folder / "Versions" / f"Base{build:05d}" / config._exec_name
    if not executable.is_file():
        raise _not_installed(f"expected the program {executable}")
    if not os.access(executable, os.X_OK):
        raise UsageError(f"{executable} is not executable. Make it so with chmod +x.")
    environment = None if config.env is None else dict(config.env)
    return Installation(
        folder, build, executable, config.version.data_version, config.cwd, environment
    )


def _not_installed(cause: str) -> UsageError:
    return UsageError(
        f"StarCraft II was not found: {cause}. Install it (for Linux, from {GAME_SOURCE}), "
        "or set SC2PATH to its folder. The simulator, backend 'sim', needs no game."
    )
