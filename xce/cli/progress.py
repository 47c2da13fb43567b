"""The bar that a wait for more than one job draws on stderr, if that is a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from xce.client.operations.waiting import Progress, Tally

if TYPE_CHECKING:
    import rich.progress


@contextmanager
def progress_bar() -> Iterator[Tally | None]:
    """The bar is gone when the block ends, so results and errors look as they do without it."""
    if not sys.stderr.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        yield None
        return
    bar = _Bar()
    try:
        yield Tally(bar.show)
    finally:
        bar.remove()


def _has_the_terminal() -> bool:
    """After `xce wait &`, the bar would be drawn over what the user types."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # It is not the controlling terminal, or it has hung up.
        return sys.stderr.isatty()


class _Bar:
    def __init__(self) -> None:
        self._display: rich.progress.Progress | None = None

    def show(self, progress: Progress) -> None:
        if progress.total < 2 or not _has_the_terminal():
            return
        display = self._display = self._display or _new_display(progress)
        display.update(
            display.task_ids[0],
            total=progress.total,
            completed=progress.finished,
            trouble=f"({progress.unsuccessful} did not succeed)" if progress.unsuccessful else "",
        )
        if not display.live.is_started:
            display.start()
            display.console.show_cursor()  # Or else Ctrl-Z or a kill would leave it hidden.
        display.refresh()

    def remove(self) -> None:
        if self._display is not None and _has_the_terminal():
            self._display.stop()


def _new_display(progress: Progress) -> "rich.progress.Progress":
    import rich.progress
    from rich.console import Console

    display = rich.progress.Progress(
        rich.progress.BarColumn(bar_width=30),
        rich.progress.TextColumn("{task.completed}/{task.total} finished"),
        rich.progress.TextColumn("{task.fields[trouble]}", style="red"),
        rich.progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("", total=progress.total, trouble="")
    return display
