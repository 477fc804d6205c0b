"""Writing, decoding and quoting, also where Windows differs."""

import errno
import os
import stat
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import write_run
from toys import QUIET

import sc2agents
from sc2agents import UsageError, files
from sc2agents.compare import compare
from sc2agents.runs.folder import RunFolder


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff\ufffe")))
def test_unicode_reads_back_however_it_was_saved(text):
    text = f"a{text}"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert files.decoded(text.encode(encoding)) == text
    assert files.decoded(f"\ufeff{text}".encode("utf-16-be")) == text


def test_other_encodings_keep_what_is_ascii():
    assert files.decoded("café €5 “x”".encode("cp1252")) == "café €5 “x”"
    assert files.decoded(b"\xef\xbb\xbfid,caf\xe9") == "id,café"
    assert files.decoded("1,、ā\n2,b".encode("shift_jis", "ignore")).endswith("\n2,b")
    assert files.decoded(b"") == ""


def test_a_write_that_fails_late_leaves_the_old_file(tmp_path, monkeypatch):
    def is_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write_file(tmp_path / "a.csv", b"old")
    monkeypatch.setattr(os, "fsync", is_full)
    with pytest.raises(UsageError, match="No space"), files.replacing(tmp_path / "a.csv") as draft:
        draft.write_bytes(b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.csv": b"old"}


def test_links_devices_and_permissions_stay_what_they_are(tmp_path):
    link, target = tmp_path / "link", tmp_path / "target"
    target.touch(0o600)
    link.symlink_to(target)
    files.write_file(link, b"new")
    assert target.read_bytes() == b"new" and stat.S_IMODE(target.stat().st_mode) == 0o600

    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write_file(pipe, b"sent")
        assert reader.read() == b"sent"


def test_training_outlasts_readers_that_hold_its_files_as_on_windows(tmp_path, monkeypatch):
    replace, unlink, refused = os.replace, os.unlink, []

    def replace_at_the_second_try(source, target):
        if os.path.exists(target) and target not in refused:
            refused.append(target)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    def spare_the_first_checkpoint(path, **options):
        if str(path).endswith(f"step_{0:013}.pt"):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        unlink(path, **options)

    options = QUIET | {"games": 2, "unroll": 4, "eval_episodes": 0, "checkpoint_seconds": 0}
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_at_the_second_try)
        patch.setattr(os, "unlink", spare_the_first_checkpoint)
        sc2agents.train("CartPole-v1", steps=64, out=tmp_path, **options)
    folder = RunFolder(tmp_path)
    assert folder.status_path in refused and folder.read_status()["status"] == "finished"
    assert len(folder.checkpoints()) == 4
    sc2agents.train(resume=tmp_path, **options)
    assert len(folder.checkpoints()) == 3


@pytest.mark.parametrize(
    ("path", "word"),
    [
        (r"runs\CartPole-v1", r"runs\CartPole-v1"),
        (r"C:\My runs\a&b", r'"C:\My runs\a&b"'),
        ("it's 5%", '"it\'s 5%"'),
        ("my runs\\", r'"my runs\\"'),
        ("a%PATH%", '"a"^%"PATH"^%""'),
    ],
)
def test_a_printed_command_suits_cmd_exe(monkeypatch, path, word):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert files.quoted(path) == word
    assert files.quoted("my runs") == "'my runs'"


def test_files_held_for_good_cost_no_training(tmp_path, monkeypatch):
    options = QUIET | {"games": 2, "unroll": 4, "eval_episodes": 0}
    sc2agents.train("CartPole-v1", steps=16, out=tmp_path, **options)
    folder, replace = RunFolder(tmp_path), os.replace
    held = folder.status_path, folder.checkpoints()[0]

    def replace_unless_held(source, target):
        if target in held:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_held)
    monkeypatch.setattr(files, "_SECONDS_FOR_A_READER", 0)
    with pytest.raises(sc2agents.RunFailed, match=r"run\.json: Access is denied.*agent is saved"):
        sc2agents.train(resume=tmp_path, steps=64, **options)
    assert sc2agents.load(tmp_path).train_steps >= 64


def test_a_full_disk_leaves_no_half_of_a_file(tmp_path):
    """Under a real limit on the size of files, which only a late flush may run into."""
    resource = pytest.importorskip("resource")
    from sc2gym.game.batch import _write_new

    run, table = write_run(tmp_path / "run", 1), tmp_path / "out" / "table.md"
    files.write_file(table, b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(UsageError, match="File too large"):
            compare(run, out=table)
        with pytest.raises(OSError, match="File too large"):
            _write_new(table.parent, "MoveToBeacon", bytes(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in table.parent.iterdir()} == {"table.md": b"old"}
