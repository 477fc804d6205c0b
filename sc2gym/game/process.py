"""One running game program, and the websocket to it.

pysc2's controller waits for each reply. The protocol allows requests to queue, so here sending
and receiving are separate: a step costs one round trip, and one thread keeps many games busy.
"""

import collections
import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import websocket
from google.protobuf.message import DecodeError
from s2clientprotocol import sc2api_pb2 as api

from sc2gym.game.installation import Installation

HOST = "127.0.0.1"
_PORT_ATTEMPTS = 100
_GUARD = Path(__file__).with_name("guard.py")


class Fault(Exception):
    """The game crashed, hung or spoke nonsense. Its process is of no further use."""


class GameProcess:
    def __init__(self, installation: Installation) -> None:
        """Start the program. This does not wait for it: `connect` does."""
        self._claim = _claim_port()
        self._port = self._claim.getsockname()[1]
        self._websocket = websocket.WebSocket(enable_multithread=False)
        self._last_id = 0
        self._awaited: collections.deque[int] = collections.deque()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        temp_folder = tempfile.mkdtemp(prefix="sc2gym-")
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", _GUARD],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            cwd=installation.working_folder,
            # On Windows the game ignores -tempDir, and uses the system's temporary folder.
            env={
                **(installation.environment or os.environ),
                "TEMP": temp_folder,
                "TMP": temp_folder,
            },
            **_out_of_the_terminal(),
        )
        held = self._guard, self._claim, self._websocket, self._log, temp_folder
        self.close = weakref.finalize(self, _stop, os.getpid(), *held)
        command = installation.command(self._port, temp_folder)
        job = {"owner": os.getpid(), "command": command, "temp_folder": temp_folder}
        _tell(self._guard, json.dumps(job))

    def connect(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._websocket.connected:
            if self._guard.poll() is not None:
                raise Fault(f"it exited on launch, saying: {self._last_words()}")
            if (left := deadline - time.monotonic()) <= 0:
                raise Fault(f"it took no connection within {timeout:g} s")
            try:
                # Our own socket, so that a proxy named in the environment is not used.
                stream = socket.create_connection((HOST, self._port), left)
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                url = f"ws://{HOST}:{self._port}/sc2api"
                self._websocket.connect(url, socket=stream, redirect_limit=0)
            except websocket.WebSocketBadStatusException as error:
                if error.status_code != HTTPStatus.NOT_FOUND:  # listening, but not yet ready
                    raise Fault(f"it refused the connection: HTTP {error.status_code}") from None
                time.sleep(0.05)
            except (OSError, websocket.WebSocketException):
                time.sleep(0.05)
        self._claim.close()  # the game now holds the port itself

    def send(self, *requests: api.Request) -> None:
        """Send requests together. All their replies must be read before any more are sent."""
        if self._awaited:  # as after Ctrl-C, when half of a reply may have been read
            raise Fault("an earlier request was interrupted")
        frames = []
        for request in requests:
            request.id = self._last_id = (self._last_id + 1) % 2**32
            self._awaited.append(request.id)
            frame = websocket.ABNF.create_frame(
                request.SerializeToString(), websocket.ABNF.OPCODE_BINARY
            )
            frames.append(frame.format())
        try:
            self._stream().sendall(b"".join(frames))
        except OSError as error:
            raise Fault(f"the connection broke ({error})") from None

    def receive(self, timeout: float) -> api.Response:
        """The reply to the oldest request that has had none. It may hold an error."""
        try:
            if self._stream().gettimeout() != timeout:
                self._websocket.settimeout(timeout)
            response = api.Response.FromString(self._websocket.recv_data()[1])
        except (TimeoutError, websocket.WebSocketTimeoutException):
            raise Fault(f"it gave no reply within {timeout:g} s") from None
        except (OSError, websocket.WebSocketException) as error:
            raise Fault(f"the connection broke ({error})") from None
        except DecodeError:
            raise Fault("its reply was corrupt") from None
        expected = self._awaited.popleft()
        if not response.HasField("status"):
            raise Fault("its reply had no status")
        if response.HasField("id") and response.id != expected:
            raise Fault("it answered another request")
        return response

    def _stream(self) -> socket.socket:
        if self._websocket.sock is None:
            raise Fault("the connection is closed")
        return self._websocket.sock

    def _last_words(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 500))
        return " ".join(self._log.read().decode(errors="replace").split())


def _claim_port() -> socket.socket:
    """A UDP socket on the number of a free TCP port.

    A game takes seconds to bind its port, and until then the system may offer it again. The UDP
    socket is not in the game's way, and shows every process of ours that the number is spoken for.
    """
    claim = socket.socket(type=socket.SOCK_DGRAM)
    for attempt in itertools.count(1):
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            try:
                claim.bind(probe.getsockname())
                break
            except OSError:
                if attempt == _PORT_ATTEMPTS:
                    claim.close()
                    raise
    return claim


def _out_of_the_terminal() -> dict[str, Any]:
    """The guard must outlive the terminal. Ctrl-C is for the owner, who may finish a step first."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _tell(guard: subprocess.Popen[bytes], line: str) -> None:
    assert guard.stdin is not None
    with contextlib.suppress(OSError):  # it has already gone
        guard.stdin.write(f"{line}\n".encode())


def _stop(
    owner: int,
    guard: subprocess.Popen[bytes],
    claim: socket.socket,
    connection: websocket.WebSocket,
    log: IO[bytes],
    temp_folder: str,
) -> None:
    if os.getpid() != owner:  # a fork holds a copy of this object, but does not own the game
        return
    connection.shutdown()
    with guard, claim, log:
        _tell(guard, "stop")
        try:
            guard.wait(10)
        except subprocess.TimeoutExpired:
            guard.kill()
    shutil.rmtree(temp_folder, ignore_errors=True)
