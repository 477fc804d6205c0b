"""A run's folder, which one trainer at a time may write to."""

import contextlib
import json
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import pydantic

from sc2agents.envs.environments import EnvSource
from sc2agents.envs.identity import Traits, traits_of
from sc2agents.errors import RunFailed
from sc2agents.files import check_format, quoted, write_atomically, write_file
from sc2agents.runs import metrics, migrations
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options, write_options
from sc2gym.errors import UsageError
from sc2gym.version import VERSION

FORMAT = 1
_KEPT_CHECKPOINTS = 3
_LOCK = ".lock"
_log = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config_path = self.path / "config.yaml"
        self.status_path = self.path / "run.json"
        self.traits_path = self.path / "environment.json"
        self.checkpoints_path = self.path / "checkpoints"

    def check_unused(self) -> None:
        if self.config_path.exists():
            raise UsageError(
                f"{self.path} already holds a run. Choose another --out, or continue that run "
                f"with --resume={quoted(self.path)}."
            )
        if self.path.exists() and (
            not self.path.is_dir() or set(self.path.glob("[!.]*")) - {self.traits_path}
        ):
            raise UsageError(
                f"{self.path} exists and is not an empty folder. Choose another --out."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder if need be, and keep other trainers out. A dead one's lock lapses."""
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(
                f"Another trainer is using {self.path}. Stop it first, or choose another folder."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def read_config(self) -> Config:
        return Config.of(read_options(self.config_path))

    def write_config(self, config: Config) -> None:
        write_options(self.config_path, config.flat())

    def resume_command(self, config: Config) -> str:
        command = "train" if config.run.data is None else f"offline {quoted(config.run.data)}"
        imports = [f" --import={quoted(name)}" for name in config.run.modules if name != "__main__"]
        return f"sc2agents {command} --resume={quoted(self.path)}{''.join(imports)}"

    def check_can_resume(self) -> None:
        """Refuse a folder that is no run, or whose results a resumed run would overwrite."""
        checkpoints, status = self.checkpoints(), {}
        if not (self.config_path.is_file() or checkpoints):
            raise UsageError(f"{self.path} is not a run folder: it has no config.yaml.")
        with contextlib.suppress(UsageError):
            status = self.read_status()
        steps, is_finished = status.get("steps"), status.get("status") == "finished"
        # A run saves before its first step, so one that logged anything has had a checkpoint.
        log = self.path / metrics.FILE_NAME
        if not checkpoints and (is_finished or steps or (log.is_file() and log.stat().st_size)):
            raise UsageError(
                f"The checkpoints of {self.path} are gone, so resuming would start again from step "
                "0 and overwrite its results. Put them back, or train into another folder."
            )
        if is_finished and type(steps) is int and checkpoints[0] < self._checkpoint_path(steps):
            raise UsageError(
                f"The last checkpoint of {self.path}, at {steps:,} steps, is gone, so resuming "
                "would overwrite its results. Put it back, or start a new run with "
                f"--init={quoted(checkpoints[0])}."
            )

    def read_status(self) -> dict[str, Any]:
        """run.json: `status` is running, finished, interrupted or failed."""
        try:
            status = dict(json.loads(self.status_path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"{self.status_path} is missing or damaged.") from error
        check_format(status.get("format"), FORMAT, self.status_path)
        return status

    def write_status(self, status: str, **facts: Any) -> None:
        contents = {"format": FORMAT, "version": VERSION, "status": status} | facts
        try:
            write_atomically(self.status_path, json.dumps(contents, indent=2).encode())
        except OSError as error:
            problem = f"Cannot write {self.status_path}: {error.strerror}."
            if status == "finished":
                raise RunFailed(
                    f"{problem} The agent is saved; resume the run to score it."
                ) from error
            _log.warning("%s", problem)  # which is not worth the run

    def read_traits(self) -> Traits:
        """What the run played, beyond its name. Empty where that is not recorded."""
        if not self.traits_path.exists():
            return {}
        try:
            stored = pydantic.TypeAdapter(Traits).validate_json(self.traits_path.read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.traits_path} is damaged. Restore or delete it.") from error
        return migrations.traits(stored)

    def note_played(self, source: EnvSource) -> None:
        """A run that is resumed on another environment is a seed of neither."""
        if source.is_game:  # its options say it all
            return
        before = self.read_traits() if self.config_path.exists() else {}
        try:
            traits = traits_of(source)
        except UsageError:  # the driver of a cluster may have no game
            return
        if before | {"began_on": ""} != traits | {"began_on": ""}:
            if before:
                traits["began_on"] = f"#{zlib.crc32(json.dumps(before).encode()):08x}"
            write_file(self.traits_path, json.dumps(traits, indent=2).encode())

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        paths = self.checkpoints_path.glob("step_*.pt")
        return sorted((p for p in paths if re.fullmatch(r"step_\d{13}", p.stem)), reverse=True)

    def _checkpoint_path(self, steps: int) -> Path:
        return self.checkpoints_path / f"step_{steps:013}.pt"

    def save(self, checkpoint: Checkpoint) -> None:
        self.checkpoints_path.mkdir(exist_ok=True)
        path = self._checkpoint_path(checkpoint.counters.steps)
        try:
            checkpoint.save(path)
        except PermissionError:  # a resumed run saves the step that a reader on Windows has open
            if not path.exists():
                raise
            _log.warning("%s is in use, so it is kept as it is.", path)
        # Any that are ahead of this one could not be read when the run resumed.
        for damaged in (other for other in self.checkpoints() if other > path):
            with contextlib.suppress(PermissionError):  # open on Windows; the next save tries again
                damaged.replace(damaged.with_suffix(".damaged"))
        sound = [other for other in self.checkpoints() if other <= path]
        for stale in [*sound[_KEPT_CHECKPOINTS:], *path.parent.glob(".*.partial")]:
            with contextlib.suppress(PermissionError):
                stale.unlink()

    def latest(self, skip_damaged: bool = False) -> Checkpoint | None:
        paths = self.checkpoints()
        for path in paths:
            try:
                return Checkpoint.load(path)
            except UsageError as error:
                # A file with no fault of its own, one from a newer version say, is not skipped.
                if not skip_damaged or error.__cause__ is None or path == paths[-1]:
                    raise
                _log.warning("%s is damaged, so the checkpoint before it is used.", path)
        return None
