"""Starts a keeper: `python -m xce.worker.keeper DATA_DIR [CLUSTER_ID WORKER]`.

The process that the agent waits for exits once the keeper listens, or with a message on stderr.
"""

import ctypes
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from random import SystemRandom

import wal
from xce.model.errors import XceError
from xce.model.workers import fingerprint
from xce.worker import layout
from xce.worker.channel import EXIT_REFUSED
from xce.worker.core.keeper import KeeperCore
from xce.worker.journal import Journal, JournalUnwritable, Owner
from xce.worker.keeper import procfs
from xce.worker.keeper.hierarchies import Hierarchy, are_turned_off, open_hierarchies
from xce.worker.keeper.loop import KeeperLoop

PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36
LOG_BYTES = 1024 * 1024


def main(data_dir: Path, owner: Owner | None) -> None:
    os.umask(0o077)
    os.chdir("/")
    wal.make_directory(data_dir / layout.JOURNAL)
    # The agent locks the data directory itself, so either can be replaced without the other.
    with wal.lock_directory(data_dir / layout.JOURNAL):
        journal, history = Journal.open(data_dir / layout.JOURNAL, owner, SystemRandom())
        data_dir.chmod(0o700)
        for name in (layout.SPOOL, layout.KEPT):
            (data_dir / name).mkdir(exist_ok=True)
        core = KeeperCore(journal.label.journal, history, procfs.boot_id())
        with _listen(data_dir) as listener:
            hierarchies = _hierarchies(journal.label.journal)
            _detach(data_dir / layout.KEEPER_LOG)
            try:
                KeeperLoop(data_dir, core, journal, listener, hierarchies).run()
            finally:
                (data_dir / layout.SOCKET).unlink(missing_ok=True)


def _hierarchies(journal: str) -> list[Hierarchy]:
    if are_turned_off():
        return []
    return open_hierarchies(f"xce-{fingerprint(journal)}", {os.getpid(), os.getppid()})


def _listen(data_dir: Path) -> socket.socket:
    (data_dir / layout.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with layout.socket_address(data_dir) as address:
        listener.bind(address)
    listener.listen()
    return listener


def _detach(log_path: Path) -> None:
    """Stop being the agent's child, and let go of everything that came from it."""
    log = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if os.fstat(log).st_size > LOG_BYTES:
        os.ftruncate(log, 0)
    if os.fork():
        os._exit(0)
    os.setsid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "the keeper can't become a subreaper")
    libc.prctl(PR_SET_NAME, b"xce-keeper", 0, 0, 0)
    # Jobs would inherit what `nohup` or a shell had ignored. `subprocess` restores these two.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        with suppress(OSError):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.dup2(log, sys.stderr.fileno())
    os.close(log)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Owner(*sys.argv[2:]) if sys.argv[2:] else None)
    except (wal.Locked, JournalUnwritable, OSError) as error:
        sys.exit(str(error))
    except XceError as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_REFUSED)
