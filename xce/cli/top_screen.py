"""Puts the frames of `xce top` on the terminal, and leaves it as it was found."""

import asyncio
import io
import os
import signal
import sys
from contextlib import suppress
from functools import partial

from rich.console import Console, Group
from rich.control import Control
from rich.screen import Screen

from xce.cli.render import print_json
from xce.cli.terminal import STDIN, RawMode
from xce.cli.top_frame import frame
from xce.cli.top_overview import Overview
from xce.model.errors import NoPrimary
from xce.net.signal_handlers import handling

_PRINTED_LINES = 60
_PIPE_COLUMNS = 120
_CONTROL_C, _CONTROL_Z = b"\x03", b"\x1a"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def _new_console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A job's name may hold what this locale lacks.
    return Console(force_terminal=sys.stdout.isatty())


def _window() -> tuple[int, int]:
    """Columns and lines. $COLUMNS, which rich would go by, does not follow a resize."""
    with suppress(OSError):
        columns, lines = os.get_terminal_size(sys.stdout.fileno())
        return columns or 80, lines or 24
    return _PIPE_COLUMNS, _PRINTED_LINES


async def show_once(overview: Overview, as_json: bool) -> None:
    """Without a primary it prints what the controllers say, and then raises `NoPrimary`."""
    failure = None
    async with overview.client:
        try:
            await overview.read_rest()
        except NoPrimary as error:
            failure = error
        await overview.read_status()
    if as_json:
        print_json(overview.to_json())
    else:
        console = _new_console()
        columns, _ = _window()
        lines = frame(overview, columns, _PRINTED_LINES, console.options.ascii_only)
        with console.capture() as captured:  # Rich would make a closed pipe exit with 1.
            console.print(*lines, sep="\n", soft_wrap=True)
        sys.stdout.write(captured.get())
    if failure:
        raise failure


class _Display:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview
        self._console = _new_console()
        self._keys = RawMode()
        self._is_open = False

    def open(self) -> None:
        self._keys.turn_on()
        self._is_open = True
        self._console.set_alt_screen(True)
        self._console.show_cursor(False)
        self.draw()

    def close(self) -> None:
        self._is_open = False
        with suppress(OSError):  # It has hung up.
            self._console.show_cursor(True)
            self._console.set_alt_screen(False)
        self._keys.turn_off()

    def draw(self) -> None:
        if not self._is_open:
            return
        console = self._console
        columns, height = console.size = _window()
        lines = frame(self._overview, columns, height, console.options.ascii_only, is_live=True)
        with suppress(OSError), console:  # One write, so that nothing flickers.
            console.control(Control.home())
            console.print(Screen(Group(*lines), application_mode=True), end="")

    def suspend(self) -> None:
        self.close()
        os.killpg(os.getpgrp(), signal.SIGTSTP)  # As the terminal does when it is not raw.
        self.open()


async def show_live(overview: Overview) -> int:
    """Return the exit code, once the user or a signal has ended it."""
    loop = asyncio.get_running_loop()
    display = _Display(overview)
    ended: asyncio.Future[int] = loop.create_future()

    def end(code: int) -> None:
        if not ended.done():
            ended.set_result(code)

    def on_keys() -> None:
        keys = b""
        with suppress(OSError):
            keys = os.read(STDIN, 1)  # What is typed behind `q` is the shell's.
        if not keys:
            end(128 + signal.SIGHUP)
        elif keys == _CONTROL_C:
            end(128 + signal.SIGINT)
        elif keys.lower() == b"q":
            end(0)
        elif keys == _CONTROL_Z:
            display.suspend()
        if ended.done():
            loop.remove_reader(STDIN)

    if os.isatty(STDIN):
        loop.add_reader(STDIN, on_keys)
    endings = {int(number): partial(end, 128 + number) for number in _ENDING_SIGNALS}
    with handling({**endings, signal.SIGWINCH: display.draw}):
        return await _show_until(ended, overview, display)


async def _show_until(ended: asyncio.Future[int], overview: Overview, display: _Display) -> int:
    async with overview.client:
        followers = [
            asyncio.create_task(follow(display.draw))
            for follow in (overview.follow_status, overview.follow_rest)
        ]
        try:
            display.open()
            awaited: list[asyncio.Future[int] | asyncio.Task[None]] = [ended, *followers]
            done, _ = await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            # A follower ends only with an error, such as that of a revoked token.
            return done.pop().result() or 0
        finally:
            display.close()
            for follower in followers:
                follower.cancel()
            await asyncio.gather(*followers, return_exceptions=True)
