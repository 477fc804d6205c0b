from pathlib import Path

from released.surface import surface


def test_everything_that_was_released_is_still_offered():
    released = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert sorted(set(released) - set(surface())) == []
