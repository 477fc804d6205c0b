import psutil
import pytest


@pytest.fixture(autouse=True)
def leaves_no_process():
    yield
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children()]
    assert not [command for command in commands if "spawn_main" in command]
