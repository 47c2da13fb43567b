"""Running a site's scripts that print the values of resources."""

import asyncio
import math
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from xce.model import limits
from xce.model.text import printable, quoted
from xce.model.values import LOAD_INDICES, Label, Reading
from xce.model.worker_messages import Sensor
from xce.worker.clock import now_ms
from xce.worker.short_commands import KEPT_BYTES, CommandFailed, finish

SENSORS = limits.READINGS - len(LOAD_INDICES)
SHORTEST_INTERVAL_MS = 100
# A script may take as long as its interval, within these.
SHORTEST_TIMEOUT_MS, LONGEST_TIMEOUT_MS = 10_000, 60_000
STALE_MARGIN_MS = 5000
NEWS_DELAY_SECONDS = 0.01  # News of several sensors shares a report.
STALE = "its script has not run for too long, and its last value is stale"
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Sensors:
    """Each has a thread, so that neither a slow script nor its spawn holds up the agent's loop."""

    def __init__(self, worker: str, on_news: Callable[[], None]) -> None:
        self._worker, self._on_news = worker, on_news
        self._loop = asyncio.get_running_loop()
        self._stops: dict[Sensor, threading.Event] = {}
        self._outcomes: dict[Sensor, Reading | Label] = {}
        self._stale_ms: dict[Sensor, int] = {}
        self._surplus: tuple[Label, ...] = ()
        self._has_news = False

    def read(self, now_ms: int) -> tuple[tuple[Reading, ...], tuple[Label, ...]]:
        """The values, and why the others have none."""
        outcomes = [
            outcome if now_ms < self._stale_ms[sensor] else Label(sensor.name, STALE)
            for sensor, outcome in self._outcomes.items()
        ]
        readings = tuple(each for each in outcomes if isinstance(each, Reading))
        return readings, (*(each for each in outcomes if isinstance(each, Label)), *self._surplus)

    def run(self, sensors: tuple[Sensor, ...]) -> None:
        wanted = dict.fromkeys(sensors[:SENSORS])
        problem = f"its worker already runs {SENSORS} scripts, which is the limit"
        self._surplus = tuple(Label(sensor.name, problem) for sensor in sensors[SENSORS:])
        for sensor in [each for each in self._stops if each not in wanted]:
            self._stops.pop(sensor).set()
            self._outcomes.pop(sensor, None)
            self._stale_ms.pop(sensor, None)
        for sensor in wanted.keys() - self._stops.keys():
            stop = self._stops[sensor] = threading.Event()
            threading.Thread(target=self._watch, args=(sensor, stop), name="sensor").start()

    def _watch(self, sensor: Sensor, stop: threading.Event) -> None:
        interval_ms = max(sensor.interval_ms, SHORTEST_INTERVAL_MS)
        timeout_ms = min(max(interval_ms, SHORTEST_TIMEOUT_MS), LONGEST_TIMEOUT_MS)
        resource, _, instance = sensor.name.partition("/")
        variables = {"XCE_WORKER": self._worker, "XCE_RESOURCE": resource, "XCE_INSTANCE": instance}
        while not stop.is_set():
            began = time.monotonic()
            outcome: Reading | Label
            try:
                outcome = parse_reading(
                    sensor, run_script(sensor.script, variables, timeout_ms, stop)
                )
            except CommandFailed as failure:
                outcome = Label(sensor.name, f"its script {failure}"[: limits.LABEL_CHARACTERS])
            stale_ms = now_ms() + interval_ms + timeout_ms + STALE_MARGIN_MS
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._note, sensor, stop, outcome, stale_ms)
            stop.wait(began + interval_ms / 1000 - time.monotonic())

    def _note(
        self, sensor: Sensor, stop: threading.Event, outcome: Reading | Label, stale_ms: int
    ) -> None:
        if stop.is_set():
            return
        is_news = self._outcomes.get(sensor) != outcome
        self._outcomes[sensor], self._stale_ms[sensor] = outcome, stale_ms
        if is_news and not self._has_news:
            self._has_news = True
            self._loop.call_later(NEWS_DELAY_SECONDS, self._announce)

    def _announce(self) -> None:
        self._has_news = False
        self._on_news()


def run_script(
    script: str, variables: dict[str, str], timeout_ms: int, stop: threading.Event
) -> bytes:
    """Return what it printed. Nothing of its process group outlives this call."""
    try:
        process = subprocess.Popen(
            ["/bin/sh", "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | variables,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise CommandFailed(f"could not start: {error}") from error
    return finish(process, timeout_ms, KEPT_BYTES, stop)


def parse_reading(sensor: Sensor, output: bytes) -> Reading:
    lines = output.decode("utf-8-sig", "replace").strip().splitlines()
    if len(lines) != 1:
        raise CommandFailed(f"printed {len(lines)} lines, and must print one, with the value")
    (text,) = lines
    if sensor.is_text:
        if len(text) > limits.LABEL_CHARACTERS:
            raise CommandFailed(f"printed more than {limits.LABEL_CHARACTERS} characters")
        return Reading.of(sensor.name, printable(text)[: limits.LABEL_CHARACTERS])
    with suppress(ValueError):
        number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
        if math.isfinite(number):
            return Reading.of(sensor.name, number)
    raise CommandFailed(f"printed {quoted(text)}, which is not a number")
