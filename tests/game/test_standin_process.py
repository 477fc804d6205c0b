"""The stand-in as a folder, a command and a process."""

import gc
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import psutil
import pytest
import websocket
from fake_game import games_under, install, wait_for
from s2clientprotocol import sc2api_pb2 as api

import sc2gym
from sc2gym import UsageError, standin
from sc2gym.standin.server import MAX_MESSAGE_BYTES

pytestmark = pytest.mark.usefixtures("package_on_path")


def command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "sc2gym.standin", *arguments],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | environment,
    )


def test_install_repeats_but_overwrites_nothing_else(tmp_path):
    folder = tmp_path / "it's $(new)"
    assert "export SC2PATH='" in command("install", folder).stdout
    assert standin.install(folder) == folder

    program = install(tmp_path / "real", "the real game")
    result = command("install", tmp_path / "real")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1) and "not empty" in result.stderr
    assert "the real game" in program.read_text()
    with pytest.raises(UsageError, match="Name another folder"):
        standin.install(program)


def test_it_starts_from_a_folder_in_which_enum34_hides_the_standard_library(tmp_path, monkeypatch):
    """So it is for site-packages, when a symbolic link gives that folder a second name."""
    packages = tmp_path / "site-packages"
    shutil.copytree(Path(sc2gym.__file__).parent, packages / "sc2gym")
    (packages / "enum.py").write_text("raise SystemExit('enum34')")
    (packages / "sc2gym/standin/server.py").write_text(
        # Python may have imported enum before the launcher could do harm.
        "import sys; sys.modules.pop('enum'); import enum; main = lambda *_: print(42)"
    )
    monkeypatch.setattr("sc2gym.standin.folder.python_root", lambda: packages)
    (program,) = standin.install(tmp_path / "game").glob("Versions/*/SC2_x64")
    assert subprocess.check_output([program], text=True, timeout=120).split()[-1] == "42"


def test_run_refuses_an_unknown_program():
    result = command("run", "no.such.module")
    assert result.returncode == 2 and "neither a file nor a module" in result.stderr


@pytest.mark.parametrize(
    "program",
    [
        "pysc2.bin.agent --max_agent_steps=12 --use_feature_units",
        "pysc2.bin.play --max_game_steps=12",
    ],
)
def test_pysc2_s_own_programs_run_with_their_viewer(tmp_path, program):
    arguments = *program.split(), "--map", "BuildMarines"
    headless = {"SDL_VIDEODRIVER": "offscreen", "SDL_AUDIODRIVER": "dummy"}
    result = command("run", *arguments, **headless, TMPDIR=str(tmp_path))
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert "for 12 steps" in result.stdout and "not StarCraft II's" in result.stderr
    assert not list(tmp_path.iterdir())


SCRIPT = """
import multiprocessing, sys
from pysc2 import run_configs
import neighbour

def work():
    print(run_configs.get().version.build_version, *sys.argv[1:], "sc2gym" in sys.modules)

if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=work)
    worker.start()
    worker.join()
    sys.exit(7)
"""


def test_run_serves_a_script_s_workers_and_passes_on_its_arguments_and_status(tmp_path):
    (tmp_path / "agent.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    result = command("run", tmp_path / "agent.py", "--help", "x")
    assert (result.returncode, result.stdout) == (7, "75689 --help x False\n"), result.stderr


def test_even_frozen_it_dies_with_a_pysc2_program_that_is_killed(standin_folder):
    code = """if True:
        import sc2gym, time
        from pysc2 import run_configs
        game = run_configs.get().start(want_rgb=False)
        print(game.pid, flush=True)
        time.sleep(600)
    """
    environment = os.environ | {"TMPDIR": str(standin_folder)}
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, env=environment
    ) as program:
        try:
            game = psutil.Process(int(program.stdout.readline()))
            assert {connection.laddr.ip for connection in game.net_connections()} == {"127.0.0.1"}
            assert game in games_under(standin_folder)
            game.send_signal(signal.SIGSTOP)
        finally:
            program.kill()
    wait_for(lambda: not games_under(standin_folder))


def test_it_will_not_listen_beyond_loopback(standin_folder):
    (program,) = standin_folder.glob("Versions/*/SC2_x64")
    arguments = [program, "-listen", "not-loopback", "-port", "0"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False, timeout=120)
    assert result.returncode == 2 and "127.0.0.1" in result.stderr


def test_a_killed_and_a_frozen_game_are_replaced(standin_folder):
    envs = gym.make_vec("SC2MoveToBeacon-v1", num_envs=2, backend="sc2", timeout=3)
    envs.reset(seed=0)
    killed, frozen = (p for p in games_under(standin_folder) if "-listen" in p.cmdline())
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    _, _, terminated, truncated, info = envs.step([[0, 0], [0, 0]])
    assert info["fault"].all() and truncated.all() and not terminated.any()
    for _ in range(2):
        info = envs.step([[0, 0], [0, 0]])[-1]
    assert not info["fault"].any() and not frozen.is_running()
    envs.close()


def test_open_close_cycles_leak_nothing(serve_standin):
    def cycle():
        env = gym.make("SC2Game-v0", backend="sc2")
        env.reset()
        env.close()

    def held():
        gc.collect()
        process = psutil.Process()
        return process.num_fds(), len(process.children())

    cycle()
    files, children = held()
    for _ in range(5):
        cycle()
    # Each stand-in thread of the fixture keeps its listening socket.
    wait_for(lambda: held()[0] <= files + 5)
    assert held()[1] <= children


def connect(port, path="/sc2api", **options):
    stream = socket.create_connection(("127.0.0.1", port), 60)
    return websocket.create_connection(f"ws://127.0.0.1:{port}{path}", socket=stream, **options)


def ask(connection, request):
    connection.send_binary(request if isinstance(request, bytes) else request.SerializeToString())
    return api.Response.FromString(connection.recv())


def test_bad_requests_get_errors_and_the_server_lives_on(serve_standin):
    port = serve_standin()
    for options in ({"path": "/other"}, {"origin": "http://page.invalid"}):
        with pytest.raises(websocket.WebSocketBadStatusException):
            connect(port, **options)
    connection = connect(port)
    with pytest.raises((OSError, websocket.WebSocketException)):
        ask(connection, bytes(MAX_MESSAGE_BYTES + 1))
        connection.recv()
    connection.shutdown()

    connection = connect(port)
    for request, words in (
        (b"\xff\xff", "not a Request"),
        (api.Request(id=1), "empty"),
        (api.Request(step={}), "No game has been joined"),
        (api.Request(join_game={}), "create_game first"),
        (api.Request(debug={}), "does not support the debug request"),
    ):
        response = ask(connection, request)
        assert words in response.error[0] and response.status == api.launched

    ask(connection, api.Request(create_game={"local_map": {"map_path": "x\\DefeatRoaches.SC2Map"}}))
    ask(connection, api.Request(join_game={"options": {"raw": True}}))
    nowhere = {"x": float("nan"), "y": float("inf")}
    marine = ask(connection, api.Request(observation={})).observation.observation.raw_data.units[0]
    order = {"ability_id": 23, "unit_tags": [marine.tag]}
    bad_actions = [
        {"action_raw": {"unit_command": order | {"unit_tags": [2**64 - 1]}}},
        {"action_raw": {"unit_command": order | {"target_unit_tag": 2**64 - 1}}},
        {"action_raw": {"unit_command": order | {"target_world_space_pos": nowhere}}},
        {"action_raw": {"unit_command": order | {"ability_id": -5}}},
        {"action_ui": {"control_group": {"control_group_index": 2**32 - 1}}},
        {"action_ui": {"multi_panel": {"unit_index": -1}}},
        {"action_feature_layer": {"unit_command": {"ability_id": 23}}},
        {"action_render": {}},
    ]
    results = ask(connection, api.Request(action={"actions": bad_actions})).action.result
    assert len(results) == len(bad_actions) and 1 not in results
    assert ask(connection, api.Request(step={"count": 2**32 - 1})).status == api.ended
    assert "already ended" in ask(connection, api.Request(step={})).error[0]
    connection.shutdown()
