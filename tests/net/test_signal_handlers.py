import subprocess
import sys

# The signal comes in the gap that asyncio leaves while it closes a loop.
PROGRAM = """
import asyncio, signal
from xce.net.signal_handlers import handling

class Loop(asyncio.SelectorEventLoop):
    def _close_self_pipe(self):
        super()._close_self_pipe()
        signal.raise_signal(signal.SIGWINCH)
        print("closed")

async def main():
    seen = asyncio.Event()
    with handling({signal.SIGWINCH: seen.set}):
        signal.raise_signal(signal.SIGWINCH)
        await seen.wait()

with asyncio.Runner(loop_factory=Loop) as runner:
    runner.run(main())
"""


def test_a_signal_is_handled_and_one_that_comes_while_the_loop_closes_prints_nothing():
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert (result.stdout, result.stderr) == ("closed\n", "")
