"""The option `columns`: what a column of a log can hold."""

from typing import Annotated, Any, Literal

import pydantic

Role = Literal[
    "state",
    "next_state",
    "action",
    "reward",
    "episode",
    "step",
    "done",
    "terminated",
    "truncated",
    "probabilities",
]


def _names(value: Any) -> Any:
    """Only commas part them, since a column's name may have spaces."""
    if value is None or value == "none":
        return ()
    return str(value).split(",") if isinstance(value, str | int) else value


Given = dict[Role, Annotated[tuple[str, ...], pydantic.BeforeValidator(_names)]]


def mapping_hint(role: str) -> str:
    return f"--set columns.{role}={'NAME,NAME' if 'state' in role else 'NAME'}"
