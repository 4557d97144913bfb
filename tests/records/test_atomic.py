import contextlib
import errno
import os
import stat
import time

import pytest

from blokus_env import Game, atomic, save_record
from blokus_env.atomic import write_atomically


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole_and_no_litter(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "game.blksgf"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save_record(Game("duo"), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing.game\.blksgf"):
        write_atomically(tmp_path / "missing" / "game.blksgf", b"new")
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path, b"new")


def test_permissions_are_the_usual_ones_or_the_old_files(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / ("long" * 60)
    usual.touch()
    write_atomically(path, b"first")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    write_atomically(path, b"second")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"second", 0o640)


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", b"new")
        assert reader.read() == b"new"


def test_the_file_is_synced_before_the_rename_and_its_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write_atomically(path, b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_disk_need_not_sync_folders_but_its_failure_is_reported(tmp_path, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", sync)
    code = errno.EINVAL
    write_atomically(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"
    code = errno.EIO
    with pytest.raises(OSError, match=r"Input/output error.*file"):
        write_atomically(tmp_path / "file", b"newer")


@pytest.mark.parametrize(
    ("windows", "held", "saved"), [(True, 2, True), (True, 60, False), (False, 0.001, False)]
)
def test_on_windows_a_save_waits_a_while_for_a_reader(tmp_path, monkeypatch, windows, held, saved):
    def replace(source, target):
        if sum(pauses) < held:
            raise PermissionError(errno.EACCES, "Access is denied")
        os.rename(source, target)  # noqa: PTH104

    path, pauses = tmp_path / "file", []
    path.write_bytes(b"old")
    monkeypatch.setattr(atomic, "_WINDOWS", windows)
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(time, "sleep", pauses.append)
    with contextlib.nullcontext() if saved else pytest.raises(PermissionError, match="file"):
        write_atomically(path, b"new")
    assert path.read_bytes() == (b"new" if saved else b"old")
    assert list(tmp_path.iterdir()) == [path]
