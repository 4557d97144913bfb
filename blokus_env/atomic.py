"""Saving a file so that a failure leaves the old one whole."""

import errno
import os
import secrets
import stat
import sys
import time
from pathlib import Path

__all__ = ["expanded", "remove_leftovers", "write_atomically"]

_WINDOWS = sys.platform == "win32"
_PAUSES = [0.01 * 2**attempt for attempt in range(9)]  # five seconds in all
_CANNOT_SYNC = (errno.EACCES, errno.EPERM, errno.EBADF, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with `~` as the home folder.

    Args:
        path: Any path. A name such as `~draft` that is no user's stays as it is.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for such a name)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` with `data`, entirely or not at all.

    A new file gets the usual permissions and an old one keeps its own. A symbolic link stays a
    link, and a pipe or a device is simply written to.

    Args:
        path: The file, in a folder that exists. It may start with `~`.
        data: All of its contents, which are on the disk when this returns.
    """
    path = expanded(path)
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        path.write_bytes(data)  # which also gives the right error for a folder
        return
    target = path.resolve()
    try:
        _replace(target, data, mode)
    except OSError as error:  # name the user's file, not the temporary one
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def remove_leftovers(folder: str | os.PathLike[str]) -> None:
    """Delete what `write_atomically` left in a `folder` when its process was killed.

    No other process may be writing there.
    """
    for leftover in expanded(folder).glob(f".*.{'[0-9a-f]' * 12}.tmp"):
        leftover.unlink(missing_ok=True)


def _replace(target: Path, data: bytes, mode: int | None) -> None:
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            temporary.chmod(stat.S_IMODE(mode))
        _rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _rename(temporary: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, so wait for it."""
    for pause in _PAUSES if _WINDOWS else ():
        try:
            temporary.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    temporary.replace(target)


def _sync_folder(folder: Path) -> None:
    """Until its folder is synced, a power cut can undo a rename."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Windows and some network disks have no way to do it
        if error.errno not in _CANNOT_SYNC:
            raise
