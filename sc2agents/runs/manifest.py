"""sweep.json: what every run of a sweep shares, and the runs that should be there."""

from pathlib import Path
from typing import Any

import pydantic

from sc2agents.files import check_format, write_file
from sc2gym.errors import UsageError

FILE_NAME = "sweep.json"
FORMAT = 1


class Manifest(pydantic.BaseModel):
    format: int = FORMAT
    options: dict[str, Any]  # and under "grid", the names of those that vary
    steps: dict[str, int] = {}  # the budget of each environment
    runs: dict[str, str | None] = {}  # each run's folder name, and why it last failed

    @property
    def grid(self) -> tuple[str, ...]:
        return tuple(str(self.options.get("grid", "")).split())

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / FILE_NAME
        try:
            manifest = cls.model_validate_json(path.read_bytes())
            if any(Path(name).name != name or "\0" in name for name in manifest.runs):
                raise ValueError("a run lies outside the folder")
        except (OSError, ValueError) as error:
            raise UsageError(f"{path} is damaged. Restore it, or start another sweep.") from error
        check_format(manifest.format, FORMAT, path)
        return manifest

    def write(self, folder: Path) -> None:
        write_file(folder / FILE_NAME, self.model_dump_json(indent=2).encode())
