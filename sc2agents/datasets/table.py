"""Reads a delimited text file, however it was saved, into columns of text."""

import csv
import gzip
import io
import itertools
import re
import reprlib
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sc2agents.files import decoded
from sc2gym.batch import Array
from sc2gym.errors import UsageError

MAX_BYTES = 2**31  # unpacked
MAX_CELLS = 250_000_000
MAX_COLUMNS = 10_000
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES, _HEADER_WITHIN_BYTES = 100, 2**20
_BLOCK_BYTES = 2**22
_BEST_PACKING = 1032  # that gzip can reach; a larger ratio means a damaged file


def plain(text: str) -> str:
    """A column's name, less its case, spacing and leading zeros. s' and s_t+1 say "next"."""
    text = re.sub(r"(?<=t)\s*\+\s*1|(?<=\w)['\u2019\u2032]", "next", text.casefold())
    text = re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]+", "_", text))
    return re.sub(r"(?<!\d)_|_(?!\d)", "", text)


class Table:
    """The rows below a file's header, less the empty ones. `is_known` tells a column's name."""

    def __init__(self, path: Path, is_known: Callable[[str], bool]) -> None:
        self.path = path
        text = _as_utf8(_read(path), path)
        self.header_line, self.delimiter, self.header, start = _find_header(text, is_known)
        self.left_out = {"above the header": np.arange(1, self.header_line)}
        # A quote only opens a cell directly after the delimiter.
        spaced = f'{self.delimiter} "'.encode()
        if text.find(spaced, start, start + _HEADER_WITHIN_BYTES) >= 0:
            text, start = text[start:].replace(spaced, spaced.replace(b" ", b"")), 0
        self._text = pa.py_buffer(text)[start:]
        self._line_count = text.count(b"\n", start)
        if not self._line_count:
            raise UsageError(f"{path} has no rows below its header, on line {self.header_line}.")
        if len(self.header) > MAX_COLUMNS or self._line_count * len(self.header) > MAX_CELLS:
            raise UsageError(
                f"{path} has {len(self.header):,} columns and {self._line_count:,} lines, over the "
                f"limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use a part of it."
            )

    def read(self, key: int) -> list[pa.ChunkedArray]:
        """Every column, with null for a missing value. `key` is one that few real rows lack."""
        cells, blanks = self._parse()
        records = cells.num_rows + len(blanks)
        # Unless a quoted cell spans lines, each line is a record.
        is_plain = records == self._line_count
        counted = np.arange(records) if is_plain else np.fromiter(self._record_starts(), np.int64)
        lines = self.header_line + 1 + counted
        self.lines = np.delete(lines, blanks)  # [rows]: where each is in the file

        keys = pc.utf8_trim_whitespace(cells.column(key).fill_null(""))
        is_header = self._find_repeats(cells, keys, key)
        is_empty = pc.equal(keys, "").to_numpy().copy()
        keyless = cells.filter(is_empty).columns
        contents = pc.binary_join_element_wise(*(column.fill_null("") for column in keyless), "")
        is_empty[is_empty] = pc.equal(pc.utf8_trim_whitespace(contents), "").to_numpy()
        self.left_out["empty"] = np.union1d(lines[blanks], self.lines[is_empty])
        self.left_out["a repeat of the header"] = self.repeats = self.lines[is_header]
        if not (kept := ~(is_empty | is_header)).all():
            cells, self.lines = cells.filter(kept), self.lines[kept]
        del self._text
        return list(cells.columns)

    def _find_repeats(self, cells: pa.Table, keys: pa.ChunkedArray, key: int) -> Array:
        """[rows] bool: the header again, however it is spelled. One in another order is refused."""
        texts = pc.unique(keys)
        words = texts.filter(pc.invert(pc.match_substring_regex(texts, r"\d"))).to_pylist()
        names = [plain(text) for text in self.header]
        spellings = [word for word in words if plain(word) == names[key]]
        is_header: Array = pc.is_in(keys, pa.array(spellings, pa.string())).to_numpy()
        for place, column in enumerate(cells.filter(is_header).columns):
            for text in column.unique().to_pylist():
                if plain(text or "") != names[place]:
                    row = np.flatnonzero(is_header)[column.to_pylist().index(text)]
                    problem = f"a second header has {reprlib.repr(text or '')} here."
                    raise self.fault(row, place, f"{problem} Give joined logs the same columns.")
        return is_header

    def fault(self, row: int, column: int, problem: str) -> UsageError:
        where = f"line {self.lines[row]}, column {column + 1} ({self.header[column][:60]})"
        return UsageError(f"{self.path}, {where}: {problem}")

    def _parse(self, multiline: bool = False) -> tuple[pa.Table, list[int]]:
        """The cells, and the records that were passed over as uneven but empty."""
        names, blanks = [str(index) for index in range(len(self.header))], []

        def uneven(row: pyarrow.csv.InvalidRow) -> str:
            blanks.append(row.number - 1)
            return "error" if row.text.replace(self.delimiter, "").strip() else "skip"

        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(self._text),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=_BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=multiline,
                    ignore_empty_lines=False,
                    invalid_row_handler=uneven,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=MISSING,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if not multiline:  # allowing for cells that span lines is slower
                return self._parse(multiline=True)
            sum(self._record_starts())  # raises, with the line
            raise UsageError(f"{self.path} cannot be read as CSV: {str(error)[:200]}") from None
        return cells, blanks

    def _record_starts(self) -> Iterator[int]:
        """How many lines lie between the header and each record. It is slow, but finds faults."""
        stream = io.TextIOWrapper(io.BytesIO(self._text.to_pybytes()), "utf-8", newline="\n")
        reader, start = csv.reader(stream, delimiter=self.delimiter, strict=True), 0
        try:
            for cells in reader:
                if len(cells) != len(self.header) and "".join(cells).strip():
                    raise self._ragged(self.header_line + 1 + start, len(cells))
                yield start
                start = reader.line_num
        except csv.Error as error:
            raise UsageError(
                f"{self.path}, line {self.header_line + 1 + start}: {error}. Look for a quote "
                "that is not closed."
            ) from None

    def _ragged(self, line: int, found: int) -> UsageError:
        wanted = len(self.header)
        column = f"{found + 1} ({self.header[found][:60]})" if found < wanted else wanted + 1
        return UsageError(
            f"{self.path}, line {line}, column {column}: the row has {found} cells, but the header "
            f"has {wanted}. Give every row all its cells, and quote any that holds a "
            f"{self.delimiter!r}."
        )


def _read(path: Path) -> bytes:
    too_large = UsageError(
        f"{path} is over the limit of {MAX_BYTES / 2**30:g} GB, unpacked. Use a part of it."
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            if path.is_file() and not is_packed:
                return path.read_bytes()
            if path.is_file():
                file.seek(-4, io.SEEK_END)  # gzip ends with the unpacked size, modulo 4 GB
                if MAX_BYTES < int.from_bytes(file.read(), "little") < _BEST_PACKING * file.tell():
                    raise too_large
                file.seek(0)
            source, data = gzip.GzipFile(fileobj=file) if is_packed else file, io.BytesIO()
            while block := source.read(_BLOCK_BYTES):
                if data.write(block) and data.tell() > MAX_BYTES:
                    raise too_large
            return data.getvalue()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is a damaged gzip file: {error}. Copy it again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _as_utf8(data: bytes, path: Path) -> bytes:
    """With every line ended by one line feed."""
    if not data.isascii():
        data = decoded(data).encode()
    if b"\0" in data:
        raise UsageError(
            f"{path} is not text. Give a CSV file, saved as UTF-8, or a folder of episodes."
        )
    if not data or data.isspace():
        raise UsageError(f"{path} is empty. Line 1 should name the columns.")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _find_header(text: bytes, is_known: Callable[[str], bool]) -> tuple[int, str, list[str], int]:
    """The line and delimiter that give the most known names, those names, and the next byte."""
    lines = io.BytesIO(text[:_HEADER_WITHIN_BYTES])
    best, most = (1, ",", [""], 0), (-1, 0, 0)
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), 1):
        for delimiter in _DELIMITERS:
            reader = csv.reader(
                [line.decode(errors="replace")], delimiter=delimiter, skipinitialspace=True
            )
            try:
                names = [name.strip() for name in next(reader)]
            except csv.Error:  # a cell too long to be a name
                continue
            known = sum(is_known(name) for name in set(names) if name.strip("+-.,0123456789e"))
            if (merit := (known, -number, len(names))) > most:
                best, most = (number, delimiter, names, lines.tell()), merit
    return best
