"""Turns a table's columns of text into arrays, or says which cell is wrong."""

import re
import reprlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sc2agents.datasets.table import MISSING, Table
from sc2gym.batch import Array

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_GROUPED = r"^\s*[+\x{2212}-]?[1-9]\d{0,2}[.,]\d{3}\s*$"  # as a thousands separator would leave it
_GROUPED_WHOLE = r"^[1-9]\d{0,2}([., '\x{a0}\x{202f}]\d{3})+$"
# How NumPy and torch show values: np.float64(0.5), array([0.5, 0.5], dtype=float32), tensor(1.).
_WRAPPED = r"(?:(?:np|numpy)\.\w+|array|tensor)\(([^()=]*?)(?:,\s*\w+=[^()]*)?\)"
_LIST = r"^\s*(array|tensor)?[\[(]"
_HOW_TO_WRITE = "Write it like -1234.5 or -1234,5, with no thousands separator."
_LARGEST = 1e18  # so that a square fits in float32
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "wahr", "vrai"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "faux", ""), False),
}


class Cells:
    """Columns are given by their place in the header. Each result has one entry for each row."""

    def __init__(self, table: Table, key: int) -> None:
        self.table, self.columns = table, table.read(key)
        self._numeric: list[int] = []
        self._has_commas = False

    def refuse(self, wrong: Array, column: int, problem: str) -> None:
        """Raise for the first wrong row, if any. `{}` in `problem` stands for its cell."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = self.columns[column][row].as_py()
            shown = reprlib.repr(cell) if cell else "an empty or NaN cell"
            raise self.table.fault(row, column, problem.replace("{}", shown))

    def numbers(self, column: int, remedy: str = _HOW_TO_WRITE) -> Array:
        """float64, with NaN for a missing value."""
        self._numeric.append(column)
        try:
            values = self.columns[column].cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            text = _trimmed(pc.ascii_trim(_as_digits(self.columns[column]), "[] "))
            self._has_commas |= bool(pc.any(pc.match_substring(text, ",")).as_py())
            values, wrong = _floats(pc.replace_substring(text, ",", "."))
            self.refuse(wrong, column, f"{{}} is not a number. {remedy}")
        self.refuse(np.abs(values) > _LARGEST, column, f"{{}} is beyond {_LARGEST:g}. Correct it.")
        return values  # type: ignore[no-any-return]

    def features(self, columns: list[int], required: bool) -> Array:
        """[N, F] float32, from columns of numbers or of lists. NaN marks what is missing."""
        parts = []
        for column in columns:
            first = self.columns[column].drop_null()[:1].to_pylist()
            if first and re.search(_LIST, first[0]):
                lists, rows = self.lists(column, np.ones(len(self.table.lines), bool))
                part = np.full((lists.shape[1], len(rows)), np.nan, np.float32)
                part[:, rows] = lists.T
            else:
                remedy = f"{_HOW_TO_WRITE} To choose the state's columns: --set columns.state=A,B"
                part = self.numbers(column, remedy).astype(np.float32)[None]
            self.refuse(np.isnan(part[0]) & required, column, "{} is not a number. Fill it in.")
            parts.append(part)
        return np.concatenate(parts).T

    def counts(self, column: int) -> Array:
        """Numbers that should be whole, so that 1,000 is a thousand. NaN for anything else."""
        text = _trimmed(self.columns[column])
        grouped = pc.match_substring_regex(text, _GROUPED_WHOLE)
        marked = pc.match_substring_regex(text, "[.,]")
        if pc.any(grouped).as_py() and not pc.any(pc.and_not(marked, grouped)).as_py():
            text = pc.if_else(grouped, pc.replace_substring_regex(text, r"\D", ""), text)
        values = _floats(pc.replace_substring(text, ",", "."))[0]
        return np.where(np.isfinite(values), values, np.nan)

    def check_decimal_marks(self) -> None:
        """Refuse a number like 1,234 where nothing in the file shows its mark to be a decimal."""
        if self.table.delimiter == "," and not self._has_commas:
            return
        for doubt in map(self._usage_of, ",." if self._has_commas else "."):
            if isinstance(doubt, tuple):
                self.refuse(
                    *doubt,
                    "{} could be a fraction or thousands. Use one decimal mark, best a point, and "
                    "no thousands separator.",
                )

    def _usage_of(self, mark: str) -> tuple[Array, int] | bool | None:
        """True if `mark` is surely a decimal somewhere, else rows and a column that have it."""
        doubt = None
        for column in self._numeric:
            text = self.columns[column].fill_null("")
            marked = pc.match_substring(text, mark)
            for chunk in text.filter(marked).chunks:
                if pc.match_substring_regex(chunk, _GROUPED).false_count:
                    return True
                doubt = doubt or (marked.to_numpy(), column)
        return doubt

    def labels(self, column: int) -> tuple[Array, list[str]]:
        """The distinct texts, "" for a missing one, and each row's index among them."""
        coded = self.columns[column].fill_null("").combine_chunks().dictionary_encode()
        texts = _trimmed(coded.dictionary).fill_null("").to_pylist()
        # A spreadsheet may write the same number as 3 and as 3.0. But 3,000 is another.
        plain = [re.sub(r"^(?![1-9]\d{0,2}[.,]000$)(\d+)[.,]0+$", r"\1", text) for text in texts]
        index = {text: number for number, text in enumerate(dict.fromkeys(plain))}
        return np.array([index[text] for text in plain])[coded.indices.to_numpy()], list(index)

    def flags(self, column: int) -> Array:
        codes, texts = self.labels(column)
        texts = [re.sub(r"[.,]0+$", "", text) for text in texts]
        unknown = np.array([text.lower() not in _FLAGS for text in texts])
        self.refuse(unknown[codes], column, "{} is neither true nor false. Write 1 or 0.")
        return np.array([_FLAGS[text.lower()] for text in texts])[codes]

    def lists(self, column: int, rows: Array) -> tuple[Array, Array]:
        """Cells like [0.2, 0.8]: the [N, K] numbers of those `rows` that have any, and the rows."""
        rows = rows & self.columns[column].is_valid().to_numpy()
        if not rows.any():
            return np.zeros((0, 0), np.float32), rows
        # A chunk at a time, since the pieces take more room than the text.
        chunks = [chunk for chunk in self.columns[column].filter(rows).chunks if len(chunk)]
        size, numbers = map(np.concatenate, zip(*map(_lists, chunks), strict=True))
        wrong = np.zeros_like(rows)
        wrong[rows] = ~np.logical_and.reduceat(np.abs(numbers) <= _LARGEST, size.cumsum() - size)
        self.refuse(wrong, column, "{} is not a list of numbers. Write it like [0.2, 0.8].")
        usual = int(np.bincount(size).argmax())
        wrong[rows] = size != usual
        self.refuse(wrong, column, f"{{}} does not hold {usual} numbers, as other rows do.")
        return numbers.reshape(-1, usual), rows


def _trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def _unwrapped(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pc.any(pc.match_substring(text, "(")).as_py():
        return text
    return pc.replace_substring_regex(text, _WRAPPED, r"\1")


def _as_digits(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    text = pc.replace_substring(_unwrapped(text), "\N{MINUS SIGN}", "-")
    if pc.any(pc.match_substring_regex(text, "(?i)true|false")).as_py():
        text = pc.replace_substring_regex(text, r"(?i)(np\.)?true_?", "1")
        text = pc.replace_substring_regex(text, r"(?i)(np\.)?false_?", "0")
    return text


def _lists(text: pa.Array) -> tuple[Array, Array]:
    """How many numbers each cell lists, and all of them, with NaN for what is not one."""
    text = pc.ascii_trim(_unwrapped(text), "[](){} \t")
    try:
        pieces = pc.split_pattern(text, ", " if ", " in text[0].as_py() else ",")
        values = np.asarray(pieces.flatten().cast(pa.float32()))
    except pa.ArrowInvalid:
        if not pc.any(pc.match_substring(text, ".")).as_py():
            # Where something else parts the numbers, a comma between digits is a decimal mark.
            decimal = pc.replace_substring_regex(text, r"(\d),(\d)", r"\1.\2")
            text = pc.if_else(pc.match_substring_regex(text, r"[;\s]"), decimal, text)
        text = _as_digits(text)
        for mark in ",;[]":
            text = pc.replace_substring(text, mark, " ")
        pieces = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
        values = _floats(pieces.flatten())[0].clip(-2 * _LARGEST, 2 * _LARGEST).astype(np.float32)
    return np.asarray(pc.list_value_length(pieces)), values


def _floats(text: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """The numbers, with NaN where there is none, and where the text is something else."""
    try:
        return np.asarray(text.cast(pa.float64())), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        is_number = pc.match_substring_regex(text, _NUMBER).fill_null(True)
        values = pc.if_else(is_number, text, None).cast(pa.float64())
        return np.asarray(values), ~np.asarray(is_number)
