"""Reads and writes options as YAML."""

from pathlib import Path
from typing import Any

import yaml

from sc2agents.files import decoded, write_atomically
from sc2agents.runs import migrations
from sc2gym.errors import UsageError

FORMAT = migrations.newest(migrations.CONFIG)
MAX_BYTES = 2**16


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last, and aliases, with which
    a small file can stand for a huge one."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="write the value out", problem_mark=self.get_mark())  # type: ignore[no-untyped-call]
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 010 as 8 and 1:30 as 90. Whole numbers here are decimal.
_Loader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda _, node: int(text) if (text := str(node.value)).lstrip("+-").isdigit() else text,
)


def parse(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{origin}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid YAML: {str(error).splitlines()[0]}.") from None


def read_options(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES // 1024} kB, too large to be a config.")
    options = parse(decoded(data).replace("\t", " ").replace("\xa0", " "), str(path))
    if not isinstance(options, dict):
        raise UsageError(f"{path} must hold one option on each line, like `learning_rate: 0.001`.")
    version = options.pop("format", FORMAT)  # a file written by hand has none
    return migrations.upgraded(options, version, migrations.CONFIG, path)


def as_yaml(options: dict[str, Any]) -> str:
    return yaml.safe_dump({"format": FORMAT} | options, sort_keys=False, default_flow_style=None)


def write_options(path: Path, options: dict[str, Any]) -> None:
    write_atomically(path, as_yaml(options).encode())
