"""Reads and writes options as YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from sc2agents.files import decoded, write_atomically
from sc2agents.options import GROUPED, MaybeThousands
from sc2agents.runs import migrations
from sc2gym.errors import UsageError

FORMAT = migrations.newest(migrations.CONFIG)
MAX_BYTES = 2**16
_TAG = "tag:yaml.org,2002:"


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


class _Dumper(yaml.SafeDumper):
    """Quotes the text that `_Loader` would take for something else."""


def _whole(loader: _Loader, node: yaml.Node) -> int | str:
    """YAML 1.1 reads 010 as 8 and 1:30 as 90. Numbers here are decimal."""
    text = str(node.value)
    return int(text) if re.fullmatch(r"[-+]?\d+(_\d+)*", text) else text


def _fraction(loader: _Loader, node: Any) -> float | str:
    if ":" in node.value:
        return str(node.value)
    number = loader.construct_yaml_float(node)
    return MaybeThousands(number) if GROUPED.fullmatch(node.value) else number


_Loader.add_constructor(_TAG + "int", _whole)
_Loader.add_constructor(_TAG + "float", _fraction)
# What Python users write, and YAML 1.1 leaves as text: 09, 1e-3, -.5 and None.
for _kind, _pattern in {
    "int": r"[-+]?\d+$",
    "float": r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$",
    "null": "None$",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _kind, re.compile(_pattern, re.ASCII), None)  # type: ignore[no-untyped-call]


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
    options = {"format": FORMAT} | options
    return yaml.dump(options, Dumper=_Dumper, sort_keys=False, default_flow_style=None)


def write_options(path: Path, options: dict[str, Any]) -> None:
    write_atomically(path, as_yaml(options).encode())
