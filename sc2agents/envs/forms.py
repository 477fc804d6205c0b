"""An action of a Tuple or Dict space is, inside the toolkit, its arrays' entries end to end."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from sc2gym.batch import Array


@dataclasses.dataclass(frozen=True)
class Form:
    """An array, or a tuple or dictionary of `parts`."""

    key: str | int = 0  # its place in the form that holds it
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    parts: tuple["Form", ...] = ()
    is_dict: bool = False

    @classmethod
    def of(cls, space: spaces.Space[Any], key: str | int = 0) -> "Form":
        if parts := tuple(cls.of(part, place) for place, part in parts_of(space)):
            return cls(key, parts=parts, is_dict=isinstance(space, spaces.Dict))
        return cls(key, tuple(map(int, space.shape or ())), str(space.dtype))

    def keys(self) -> list[str | int]:
        """Of every part, at any depth, in order."""
        return [key for part in self.parts for key in (part.key, *part.keys())]

    def nested(self, columns: Iterator[Array]) -> Any:
        """Columns, each [B], as a vector environment takes its actions."""
        if not self.parts:
            own = np.stack([next(columns) for _ in range(math.prod(self.shape))], 1)
            return own.reshape(-1, *self.shape).astype(self.dtype)
        parts = {part.key: part.nested(columns) for part in self.parts}
        return parts if self.is_dict else tuple(parts.values())

    def flat(self, actions: Any) -> Any:
        """The inverse of `nested`, as [B, columns]. Actions that are one array stay as they are."""
        parts = [part.flat(actions[part.key]) for part in self.parts]
        return (
            np.hstack([np.reshape(part, (len(part), -1)) for part in parts]) if parts else actions
        )


def parts_of(space: spaces.Space[Any]) -> list[tuple[Any, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        return list(space.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else []
