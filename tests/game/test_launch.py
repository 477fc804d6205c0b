"""Finding the game, starting it, and never leaving it behind."""

import gc
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from types import SimpleNamespace
from unittest import mock

import fake_game
import psutil
import pytest
from fake_game import wait_for

from sc2gym.batch import Settings
from sc2gym.errors import UsageError
from sc2gym.game import GameBatch, guard, process


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "game"))
    return tmp_path / "game"


def refusal(map_name="MoveToBeacon", **options):
    with pytest.raises(UsageError) as failure:
        GameBatch(Settings(map_name), 1, **options)
    return str(failure.value)


def test_a_missing_game_is_refused_with_the_path_and_the_remedy(folder):
    message = refusal()
    assert str(folder / "Versions") in message and "SC2PATH" in message and "https://" in message
    (folder / "Versions").mkdir(parents=True)
    assert "No SC2 Versions found" in refusal()
    (folder / "Versions/Base75689").mkdir()
    assert str(folder / "Versions/Base75689/SC2_x64") in refusal()
    (folder / "Versions/Base75689/SC2_x64").touch()
    assert "chmod +x" in refusal()


def test_a_missing_map_is_refused_with_the_path_and_the_source(folder):
    fake_game.install(folder, maps=[])
    message = refusal("DefeatRoaches")
    assert str(folder / "Maps/mini_games/DefeatRoaches.SC2Map") in message
    assert "get-the-maps" in message
    assert "Did you mean 'DefeatRoaches'" in refusal("defeatroach")


def test_a_game_that_exits_at_launch_is_quoted(folder):
    fake_game.install(folder, "echo libfoo is missing >&2; exit 3")
    assert "libfoo is missing (exit status 3)" in refusal()


def test_a_game_that_never_listens_is_killed_with_its_children(folder):
    fake_game.install(folder, "sleep 600")
    assert "no connection within 0.2 s" in refusal(launch_timeout=0.2)
    wait_for(lambda: not fake_game.games_under(folder))


OWNER = """
import os, sys, time
import sc2gym
from sc2gym.game.installation import find_installation
from sc2gym.game.process import GameProcess
game = GameProcess(find_installation())
if sys.argv[1] == "owner with a fork" and os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(flush=True)
time.sleep(600)
"""


@pytest.mark.usefixtures("package_on_path")
@pytest.mark.parametrize("victim", ["owner", "owner with a fork", "owner and guard"])
def test_even_a_frozen_game_does_not_outlive_sigkill(folder, tmp_path, victim):
    fake_game.install(folder)

    def named(word):
        return [p for p in fake_game.games_under(folder) if word in " ".join(p.cmdline())]

    with subprocess.Popen(
        [sys.executable, "-c", OWNER, victim],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as owner:
        try:
            owner.stdout.readline()
            wait_for(lambda: named("sleep 600"))
            named("sleep 600")[0].send_signal(signal.SIGSTOP)
            if victim == "owner and guard":
                named("guard.py")[0].kill()
        finally:
            owner.kill()
        wait_for(lambda: not fake_game.games_under(folder))
    assert victim == "owner and guard" or not list(tmp_path.glob("sc2gym-*"))


def test_closed_and_forgotten_games_leave_nothing(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children = psutil.Process().children()
    GameBatch(Settings(), 2).close()
    GameBatch(Settings(), 2)
    gc.collect()
    assert len(fake.launches) == 4 and set(psutil.Process().children()) <= set(children)
    assert not list(tmp_path.glob("sc2gym-*"))


def test_games_that_have_yet_to_listen_never_share_a_port(fake, monkeypatch):
    """The system offers the first game's port a second time."""
    bind, offered = socket.socket.bind, []

    def repeating_bind(self, address):
        if address[1] == 0:
            address = offered[0] if len(offered) == 1 else address
            bind(self, address)
            offered.append(self.getsockname())
        else:
            bind(self, address)

    monkeypatch.setattr(socket.socket, "bind", repeating_bind)
    with process._claim_port() as first, process._claim_port() as second:
        assert offered[0] == offered[1] == first.getsockname() != second.getsockname()


def test_on_windows_the_guard_has_a_console_and_a_temporary_folder_of_its_own(fake, monkeypatch):
    no_window, new_group, asked = 0x08000000, 0x200, {}

    def start(*arguments, creationflags=0, start_new_session=False, **options):
        asked.update(options, creationflags=creationflags)
        return subprocess.Popen(*arguments, **options)

    names = {"Popen": start, "CREATE_NO_WINDOW": no_window, "CREATE_NEW_PROCESS_GROUP": new_group}
    monkeypatch.setattr(process, "subprocess", SimpleNamespace(**vars(subprocess) | names))
    monkeypatch.setattr(process, "sys", mock.Mock(platform="win32", executable=sys.executable))
    batch = GameBatch(Settings(), 1)
    temp = asked["env"]["TMP"]
    assert asked["creationflags"] == no_window | new_group
    assert temp == asked["env"]["TEMP"] != tempfile.gettempdir() and os.path.isdir(temp)
    batch.close()
    assert not os.path.exists(temp)


def test_on_windows_the_game_starts_in_a_job_that_ends_with_the_guard(tmp_path, monkeypatch):
    windows = mock.MagicMock()
    kernel = windows.WinDLL.return_value
    kernel.CreateJobObjectW.return_value, kernel.GetCurrentProcess.return_value = 2**40, 2**64 - 1
    job = json.dumps({"owner": 1, "command": ["SC2_x64.exe"], "temp_folder": str(tmp_path)})
    letters = (bytes([letter]) for letter in job.encode())
    monkeypatch.setattr("ctypes.WinDLL", windows.WinDLL, raising=False)
    monkeypatch.setattr(guard, "sys", mock.Mock(platform="win32"))
    monkeypatch.setattr(guard, "os", mock.Mock(read=lambda *_: next(letters, b"")))
    monkeypatch.setattr(guard, "subprocess", windows.subprocess)
    monkeypatch.setattr(guard, "threading", mock.Mock())
    guard.main()

    calls = [name.rpartition(".")[2] for name, _, _ in windows.mock_calls]
    assert calls.index("AssignProcessToJobObject") < calls.index("Popen")
    handle, kind, limits, size = kernel.SetInformationJobObject.call_args.args
    assert (handle.value, kind, size) == (2**40, 9, 144)
    assert bytes(limits._obj) == bytes(16) + (0x2000).to_bytes(4, "little") + bytes(124)
    assert [h.value for h in kernel.AssignProcessToJobObject.call_args.args] == [2**40, 2**64 - 1]
