"""The agent's shell: feeds the core, and carries out its effects on real sockets and files."""

import asyncio
import logging
import ssl
from collections.abc import Coroutine
from functools import partial
from typing import Any

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.errors import Refusal, Status, XceError
from xce.model.file_messages import BrowseFiles
from xce.model.messages import Frame, Reply
from xce.model.text import printable
from xce.net.connection import Connection, dial
from xce.worker.channel import AskUsage, Checked
from xce.worker.clock import now_ms
from xce.worker.core.agent import AgentCore
from xce.worker.core.agent_effects import (
    AbandonCheck,
    AgentEffect,
    Answer,
    AskWhatRuns,
    DeleteVolume,
    Dial,
    GiveUp,
    HangUp,
    Log,
    Measure,
    Remember,
    RetainOutput,
    RunCheck,
    RunSensors,
    Send,
    SetLevel,
    ToKeeper,
)
from xce.worker.core.finder import LONGEST_PATIENCE_MS
from xce.worker.core.keeper_messages import KeeperMessage, Message, OutputGrew, Results
from xce.worker.data_directory import DataDirectory
from xce.worker.file_service import FileService
from xce.worker.health_checks import HealthChecks
from xce.worker.keeper_control import Keeper, Keepers, KeeperUnavailable
from xce.worker.keeper_link import KeeperLink
from xce.worker.load import LoadIndices
from xce.worker.output_service import OutputService
from xce.worker.sensors import Sensors
from xce.worker.volume_deletion import VolumeDeletion

logger = logging.getLogger("xce.worker")

KEEPER_RETRY_SECONDS = 1.0
# Heartbeats and results queue behind output, on the same connection.
UNSENT_OUTPUT_BYTES = 4 * limits.MIB
BUSY = Refusal(Status.OVERLOADED, "Too many are reading from this job's worker. Try again soon.")


class WrongSettings(XceError):
    """The cluster refused this worker before it had ever joined."""


class AgentLoop:
    def __init__(
        self,
        core: AgentCore,
        context: ssl.SSLContext,
        directory: DataDirectory,
        keepers: Keepers,
    ) -> None:
        self._core, self._context, self._directory = core, context, directory
        self._keepers = keepers
        self._loop = asyncio.get_running_loop()
        self._finished: asyncio.Future[None] = self._loop.create_future()
        self._output = OutputService(directory.path, core.holds, core.runs)
        self._files = FileService()
        self._load = LoadIndices(directory.path, now_ms())
        self._sensors = Sensors(keepers.owner.worker, self._report_load)
        self._checks = HealthChecks(core.facts.address, self._tell_keeper)
        self._volumes = VolumeDeletion(directory.path)
        self._tasks: set[asyncio.Task[None]] = set()  # Those that outlast a link.
        self._keeper: KeeperLink | None = None
        self._connection: Connection | None = None  # The core has one link at a time.
        self._link_tasks: set[asyncio.Task[None]] = set()  # Its dial, and the reads that it holds.
        self._timer: asyncio.TimerHandle | None = None
        self._timer_ms = 0

    async def run(self, keeper: Keeper) -> None:
        """Until `stop`. Any error, in a task or a callback, ends it too."""
        self._loop.set_exception_handler(self._on_loop_error)
        self._supervise(self._stay_with_keeper(keeper), self._tasks)
        self._supervise(self._output.remove_expired_for_ever(), self._tasks)
        try:
            await self._finished
        finally:
            self._sensors.run(())
            self._carry_out(self._core.on_keeper_lost())
            self._volumes.close()
            for task in self._tasks:
                task.cancel()
            if self._keeper is not None:
                self._keeper.close()
            await asyncio.sleep(0)  # The transports close in the loop's next turn.

    def stop(self, error: BaseException | None = None) -> None:
        if self._finished.done():
            return
        if error is None:
            self._finished.set_result(None)
        else:
            self._finished.set_exception(error)

    async def _stay_with_keeper(self, keeper: Keeper) -> None:
        while True:
            _, self._keeper = await self._loop.create_unix_connection(
                lambda: KeeperLink(self._on_keeper_message), sock=keeper.connection
            )
            await self._keeper.lost.wait()
            logger.warning("the keeper (process %d) is gone; starting another", keeper.welcome.pid)
            self._carry_out(self._core.on_keeper_lost())
            self._checks.on_keeper_lost()
            keeper = await self._replace_keeper()

    async def _replace_keeper(self) -> Keeper:
        problem = ""
        while True:
            try:
                return await asyncio.to_thread(self._keepers.ensure)
            except KeeperUnavailable as error:
                if str(error) != problem:
                    logger.warning("%s (still trying)", problem := str(error))
            await asyncio.sleep(KEEPER_RETRY_SECONDS)

    def _tell_keeper(self, message: Message) -> None:
        if self._keeper is not None:
            self._keeper.send(message)

    def _on_keeper_message(self, message: Checked | KeeperMessage) -> None:
        if self._finished.done():
            return
        if isinstance(message, Checked):
            self._checks.on_checked(message)
            return
        self._carry_out(self._core.on_keeper_message(message, now_ms()))
        if isinstance(message, Results):
            for result in message.results:
                self._output.wake_readers(result.attempt)
        elif isinstance(message, OutputGrew):
            self._output.wake_readers(message.attempt)

    def _report_load(self) -> None:
        readings, problems = self._sensors.read(now_ms())
        self._carry_out(self._core.on_load(self._load.read(now_ms()) + readings, problems))

    def _on_checked(self, attempt: AttemptId, check: asyncio.Future[str]) -> None:
        problem = "the check was abandoned" if check.cancelled() else check.result()
        if not self._finished.done():
            self._carry_out(self._core.on_checked(attempt, problem, now_ms()))

    def _carry_out(self, effects: list[AgentEffect]) -> None:
        for effect in effects:
            match effect:
                case ToKeeper(message):
                    self._tell_keeper(message)
                case Send(_, frame):
                    self._send(frame)
                case RetainOutput(attempts, retain_ms):
                    self._output.retain(attempts, retain_ms)
                case Answer() if len(self._link_tasks) >= limits.OPEN_REQUESTS_PER_CONNECTION:
                    self._send(Reply(effect.seq, BUSY))
                case Answer():
                    self._supervise(self._answer(effect), self._link_tasks)
                case Measure(attempts):
                    self._loop.call_soon(self._report_load)
                    if attempts:
                        self._tell_keeper(AskUsage())
                case AskWhatRuns():
                    self._tell_keeper(AskUsage())
                case RunSensors(sensors):
                    self._sensors.run(sensors)
                case RunCheck(attempt, order):
                    check = self._checks.begin(attempt, order)
                    check.add_done_callback(partial(self._on_checked, attempt))
                case AbandonCheck(attempt):
                    self._checks.abandon(attempt)
                case DeleteVolume():
                    self._supervise(self._delete_volume(effect), self._tasks)
                case Dial():
                    self._supervise(self._dial(effect), self._link_tasks)
                case HangUp():
                    self._hang_up()
                case Remember(addresses):
                    self._directory.remember_controllers(addresses)
                case Log(text, warning):
                    logger.log(logging.WARNING if warning else logging.INFO, "%s", printable(text))
                case SetLevel(level):
                    logging.getLogger().setLevel(int(level))
                case GiveUp(message):
                    self.stop(WrongSettings(printable(message)))
        self._set_timer()

    async def _dial(self, effect: Dial) -> None:
        link, core = effect.link, self._core
        try:
            self._connection = await dial(
                effect.address,
                self._context,
                lambda _, frame: self._carry_out(core.on_frame(link, frame, now_ms())),
                lambda _, reason: self._carry_out(core.on_closed(link, reason, now_ms())),
                timeout=2 * LONGEST_PATIENCE_MS / 1000,  # The core hangs up sooner.
            )
        except ssl.SSLCertVerificationError as error:
            self._carry_out(core.on_closed(link, error.verify_message, now_ms(), untrusted=True))
        except OSError as error:
            self._carry_out(core.on_closed(link, error.strerror or str(error), now_ms()))
        else:
            self._carry_out(core.on_connected(link, now_ms()))

    async def _answer(self, effect: Answer) -> None:
        answer: object
        if isinstance(effect.request, BrowseFiles):
            answer = await self._files.browse(effect.request)
        else:
            answer = await self._output.read(effect.request)
        is_backed_up = self._connection and self._connection.unsent_bytes > UNSENT_OUTPUT_BYTES
        self._send(Reply(effect.seq, BUSY if is_backed_up else answer))

    async def _delete_volume(self, effect: DeleteVolume) -> None:
        problem = await self._volumes.delete(effect.journal, effect.volume)
        self._carry_out(self._core.on_volume_deleted(effect.volume, problem, now_ms()))

    def _send(self, frame: Frame) -> None:
        if self._connection is not None:
            self._connection.send(frame)

    def _hang_up(self) -> None:
        for task in self._link_tasks:
            task.cancel()
        if self._connection is not None:
            self._connection.abort()
            self._connection = None

    def _set_timer(self) -> None:
        """A timer that is too early stays: waking for nothing is cheaper than moving it often."""
        deadline_ms = self._core.next_deadline()
        if deadline_ms is None or (self._timer is not None and self._timer_ms <= deadline_ms):
            return
        if self._timer is not None:
            self._timer.cancel()
        self._timer_ms = deadline_ms
        # After a stall, what has arrived on the sockets is read before anyone is given up on.
        self._timer = self._loop.call_later(
            max(0, deadline_ms - now_ms()) / 1000, self._loop.call_later, 0.001, self._on_timer
        )

    def _on_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        self._carry_out(self._core.on_timer(now_ms()))

    def _supervise(self, work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.stop(error)

        task = self._loop.create_task(work)
        tasks.add(task)
        task.add_done_callback(done)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # TLS may write to a socket that has just closed. That ends only its connection.
        is_of_a_socket = "transport" in context and "the handler is closed" in str(error)
        if error is None or isinstance(error, OSError) or is_of_a_socket:
            loop.default_exception_handler(context)
        else:
            self.stop(error)
