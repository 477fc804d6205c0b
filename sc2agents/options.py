"""The base of every group of options: frozen, checked, and strict about what a number is."""

import enum
import re
from decimal import Decimal
from typing import Annotated, Any, get_args

import pydantic

_COUNT = re.compile(r"\s*(\d{1,15}(?:\.\d{0,9})?(?:e\+?\d{1,2})?)\s*([kmb]?)\s*", re.IGNORECASE)
GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")  # a fraction, or thousands
_DEEPEST_KEY = 8
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


class _Default(enum.Enum):
    DEFAULT = "null"

    def __bool__(self) -> bool:
        return False


# `--set KEY=null`: the built-in default, whatever the recipe says. A keyword of None says nothing.
DEFAULT = _Default.DEFAULT


class MaybeThousands(float):
    """A number that was written like 200.000, which will do for a float but not for a count."""


def _count(value: Any) -> Any:
    """Reads 200k, 1.5M, 1e6 and 200_000."""
    if not isinstance(value, str):
        return value
    if match := _COUNT.fullmatch(value.replace("_", "")):
        return Decimal(match[1]) * _MULTIPLES[match[2].lower()]
    raise ValueError("write a count like 5000, 200k or 1.5M")


def _names(value: Any) -> Any:
    """Reads a,b as a list, since brackets are awkward in a shell."""
    if value is None or value == "none":
        return ()
    return value.replace(",", " ").split() if isinstance(value, str) else value


Count = Annotated[int, pydantic.Field(ge=1, le=10**12), pydantic.BeforeValidator(_count)]
Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_names)]


class Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _refuse_thousands(cls, value: Any, check: pydantic.ValidatorFunctionWrapHandler) -> Any:
        checked = check(value)
        is_text = isinstance(value, str) and GROUPED.fullmatch(value)
        if type(checked) is int and (is_text or isinstance(value, MaybeThousands)):
            raise ValueError(f"{checked}.000 is ambiguous. Write {checked} or {checked}000")
        return checked

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _refuse_true_as_one(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("it is not a yes-or-no option")
        return value


def merged(earlier: Any, later: Any) -> Any:
    """`later`, but where both are mappings, it replaces only the entries that it has."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: merged(earlier.get(name), value) for name, value in later.items()}


def assigned(options: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """`options` with one more. A key such as rules.Roach.hp names an entry of a mapping."""
    name, *entries = key.split(".", _DEEPEST_KEY)
    if not entries:
        return options | {name: DEFAULT if value is None else value}
    for entry in reversed(entries):
        value = {entry: value}
    return options | {name: merged(options.get(name), value)}
