"""Waiting, on a thread, for a command that should soon be over."""

import os
import select
import signal
import subprocess
import threading
import time
from contextlib import suppress

from xce.model.text import with_last_line
from xce.model.units import format_duration

KEPT_BYTES = 4096  # Of the end of each stream.
STOP_LOOK_MS = 100


class CommandFailed(Exception):
    """Its text goes on from the command's name, as in "exited with code 1"."""


def finish(
    process: "subprocess.Popen[bytes]", timeout_ms: int, most_bytes: int, stop: threading.Event
) -> bytes:
    """Return the end of the stdout of a process that leads its group, if it succeeds.

    Nothing of that group outlives this call. A failure quotes the last line of its stderr.
    """
    pipes = [pipe for pipe in (process.stdout, process.stderr) if pipe]
    texts = {pipe.fileno(): b"" for pipe in pipes}
    try:
        has_exited = _collect(process.pid, texts, timeout_ms, most_bytes, stop)
    except OSError as error:
        raise CommandFailed(f"could not be read: {error}") from error
    finally:
        with suppress(OSError):  # Before it is reaped, so that its number is still its own.
            os.killpg(process.pid, signal.SIGKILL)
        for pipe in pipes:
            pipe.close()
        with suppress(subprocess.TimeoutExpired):  # It may be stuck in the kernel.
            process.wait(1)
    streams = list(texts.values())
    if not has_exited:
        problem = f"did not finish within {format_duration(timeout_ms)}"
    elif code := process.returncode:
        problem = f"exited with code {code if code > 0 else 128 - code}"
    else:
        return streams[0]
    raise CommandFailed(with_last_line(problem, streams[-1]))


def _collect(
    pid: int, texts: dict[int, bytes], timeout_ms: int, most_bytes: int, stop: threading.Event
) -> bool:
    """Until the process exits, whatever its children keep open. Return whether it has."""
    deadline, stdout, printed = time.monotonic() + timeout_ms / 1000, next(iter(texts)), 0
    exited, poller = os.pidfd_open(pid), select.poll()
    try:
        for descriptor in (*texts, exited):
            poller.register(descriptor, select.POLLIN)
        while not stop.is_set() and (left_ms := 1000 * (deadline - time.monotonic())) > 0:
            ready = [descriptor for descriptor, _ in poller.poll(min(left_ms, STOP_LOOK_MS))]
            for stream in filter(ready.__contains__, texts):
                if not (data := os.read(stream, 16 * KEPT_BYTES)):
                    poller.unregister(stream)
                texts[stream] = (texts[stream] + data)[-KEPT_BYTES:]
                printed += len(data) if stream == stdout else 0
            if printed > most_bytes:
                raise CommandFailed(f"printed more than {most_bytes} bytes")
            # `poll` looks at the streams first, so it may have missed the last of the output.
            if ready == [exited] and len(poller.poll(0)) == 1:
                return True
    finally:
        os.close(exited)
    return False
