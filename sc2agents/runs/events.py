"""A run's TensorBoard file."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Events:
    """It writes in the caller's thread, unlike TensorBoard's own writer, whose thread would print
    a traceback when the disk is full."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard drops what earlier files say of `first_step` and later."""
        from tensorboard.summary.writer.record_writer import RecordWriter  # slow to import

        # TensorBoard reads the files in the order of their names.
        name = "events.out.tfevents.{}.{:09}".format(*divmod(time.time_ns(), 10**9))
        self._records = RecordWriter((folder / name).open("wb", buffering=0))
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log={"status": "START"})

    def add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._write(step=step, summary={"value": values})

    def add_gif(self, tag: str, gif: bytes, side: int, step: int) -> None:
        image = {"height": side, "width": side, "encoded_image_string": gif}
        self._write(step=step, summary={"value": [{"tag": tag, "image": image}]})

    def _write(self, **fields: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk has been reported already
            self._records.close()
