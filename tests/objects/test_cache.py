"""Where the adapter keeps its compiled code."""

import runpy

from sc2gym.objects import records

CALLER = """
import runpy
from sc2gym.objects.records import compiled
helper = runpy.run_path(__file__.replace("caller.py", "helper.py"))["helper"]
caller = compiled(lambda: helper())
"""


def answer(package, number):
    """What a fresh process would get, once the helper's file has been edited to give `number`."""
    package.mkdir(exist_ok=True)
    (package / "caller.py").write_text(CALLER)
    (package / "helper.py").write_text(
        f"from sc2gym.objects.records import compiled\nhelper = compiled(lambda: {number})"
    )
    records._cache_for.cache_clear()
    caller = runpy.run_path(str(package / "caller.py"))["caller"]
    return caller(), len(caller.stats.cache_hits)


def test_it_lies_outside_the_package_and_notices_an_edit_to_another_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SC2GYM_CACHE_DIR", str(tmp_path / "cache"))
    package = tmp_path / "package"
    assert [answer(package, number) for number in (1, 2, 2)] == [(1, 0), (2, 0), (2, 1)]
    monkeypatch.setenv("SC2GYM_CACHE_DIR", str(package / "helper.py" / "unwritable"))
    assert answer(package, 3) == (3, 0)
    assert sorted(path.name for path in package.iterdir()) == ["caller.py", "helper.py"]
