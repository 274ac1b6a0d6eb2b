"""Temporary directories that do not outlive the process that owns them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "work-"


@contextmanager
def create_locked_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory in `parent`, and delete it on exit. Deletes orphaned ones first.

    The owner holds a lock, which the operating system releases when the owner terminates. So a
    directory whose lock can be acquired is orphaned, whatever its age.
    """
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # The outer lock prevents a deletion between a directory's creation and its locking.
        with FileLock(parent / "sweep.lock"):
            for other in parent.glob(f"{_PREFIX}*"):
                with suppress(Timeout, OSError), FileLock(other / "owner.lock", blocking=False):
                    shutil.rmtree(other)
            directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            stack.enter_context(FileLock(directory / "owner.lock"))
            stack.callback(shutil.rmtree, directory, ignore_errors=True)
        yield directory
