"""Unpacks a .SC2Replay with mpyq, and decodes its events with Blizzard's s2protocol."""

import bz2
import contextlib
import functools
import io
import runpy
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mpyq
import s2protocol

from sc2gym.errors import UsageError

MAX_BYTES = 2**24  # of the file, and of each part unpacked. The longest game needs under half.
_FIRST_MINIGAME_BUILD = 55505  # 3.16.0
_TRACKER = "replay.tracker.events"
_PROTOCOLS = Path(s2protocol.__file__).with_name("versions")
_DECOMPRESSORS: dict[int, Any] = {2: zlib.decompressobj, 16: bz2.BZ2Decompressor}

Event = dict[str, Any]


class Archive:
    """Opening it unpacks every part that we read, which checks them, and decodes no event."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"Cannot read the replay {self.path}: {error.strerror}.") from None
        self._check_size(len(data))
        self._is_new = False  # whether s2protocol may not know its format
        with self.reading():
            self._mpq = mpyq.MPQArchive(io.BytesIO(data), listfile=False)
            # Every build's protocol reads every header.
            header = _protocol(_builds()[-1])["decode_replay_header"](
                self._mpq.header["user_data_header"]["content"]
            )
            version = header["m_version"]
            self.version = "{m_major:d}.{m_minor:d}.{m_revision:d}.{m_build:d}".format(**version)
            self.loops = int(header["m_elapsedGameLoops"])
            self._check_origin(version["m_baseBuild"])
            details = self._unpack("replay.details")
            self._streams = {k: self._unpack(f"replay.{k}.events") for k in ("tracker", "game")}
            # A build that changed nothing in the format has no protocol of its own.
            self._protocol = _protocol(max(b for b in _builds() if b <= version["m_baseBuild"]))
            self._is_new = version["m_baseBuild"] > _builds()[-1]
            facts = self._protocol["decode_replay_details"](details)
            self.map_file: str = facts["m_mapFileName"].decode(errors="replace")
            self.title: str = facts["m_title"].decode(errors="replace")

    def _check_origin(self, build: int) -> None:
        """Refuse a sound replay that lacks the tracker events, which tell of its units."""
        has = self._mpq.get_hash_table_entry
        if has("replay.details.backup") and not (has("replay.details") or has(_TRACKER)):
            raise UsageError(
                f"{self.path} is anonymised, like those of Blizzard's replay packs, and so has no "
                "record of its units. Only a minigame's replay, as the game saved it, can be shown."
            )
        if build < _FIRST_MINIGAME_BUILD:
            raise UsageError(
                f"{self.path} is from StarCraft II {self.version}, and only the minigames, which "
                "came with 3.16, can be shown."
            )

    def events(self, stream: str) -> Iterator[tuple[int, str, Event]]:
        """The "tracker" or "game" events, each with its loop and a name such as "UnitBorn"."""
        for event in self._protocol[f"decode_replay_{stream}_events"](self._streams[stream]):
            name = event["_event"].rpartition(".S")[2].removesuffix("Event")
            yield event["_gameloop"], name, event

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:  # a damaged file can fail in any way
            if self._is_new:
                raise UsageError(
                    f"{self.path} is from StarCraft II {self.version}, and the installed "
                    f"s2protocol knows builds up to {_builds()[-1]}. Try: pip install -U s2protocol"
                ) from error
            raise UsageError(
                f"{self.path} is damaged, or is not a StarCraft II replay ({error!r:.80}). "
                "Copy it again."
            ) from error

    def _unpack(self, name: str) -> bytes:
        if (entry := self._mpq.get_hash_table_entry(name)) is None:
            raise ValueError(f"it has no {name}")
        block = self._mpq.block_table[entry.block_table_index]
        self._check_size(block.size)
        self._mpq.file.seek(self._mpq.header["offset"] + block.offset)
        data: bytes = self._mpq.file.read(block.archived_size)
        # mpyq's read_file would unpack without limit, whatever size the file declares.
        if block.flags & mpyq.MPQ_FILE_COMPRESS and block.archived_size < block.size:
            data = _DECOMPRESSORS[data[0]]().decompress(data[1:], block.size + 1)
        if len(data) != block.size:
            raise ValueError(f"{name} has the wrong size")
        return data

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise UsageError(
                f"{self.path} is too large for a minigame's replay: the limit is "
                f"{MAX_BYTES >> 20} MB, packed or unpacked."
            )


@functools.cache
def _builds() -> list[int]:
    return sorted(int(p.stem.removeprefix("protocol")) for p in _PROTOCOLS.glob("protocol*.py"))


@functools.cache
def _protocol(build: int) -> dict[str, Any]:
    """By path, because `s2protocol.versions` imports `imp`, which Python 3.12 removed."""
    return runpy.run_path(str(_PROTOCOLS / f"protocol{build}.py"))
