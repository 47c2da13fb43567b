"""The production agent, with make-believe load, sensors, health checks and volumes."""

from tests.simulator.disk import SimulatedDisk
from tests.simulator.keeper import SimulatedKeeper
from tests.simulator.world import Process
from xce.model.attempts import Usage
from xce.model.file_messages import BrowseFiles, Files
from xce.model.messages import Output, Reply
from xce.model.values import Reading
from xce.model.worker_messages import LiveUsage
from xce.worker.core import agent_effects
from xce.worker.core.agent import AgentCore
from xce.worker.core.keeper_messages import Usages


class SimulatedWorker(Process):
    def __init__(self, world, network, checker, credentials, facts, addresses):
        super().__init__(world, credentials.name)
        self.network, self.credentials, self.facts = network, credentials, facts
        self.addresses, self.learned = addresses, ()
        self.keeper = SimulatedKeeper(world, checker, self)
        self.is_greeted = False
        self.load = {}  # By index.
        # Why a `CheckHealth` fails just now, or "". It is asked only while the job's command runs.
        self.health_problem = lambda order: ""
        self.core = None
        self._sensors = ()

    def start(self):
        if self.is_up:
            return
        self.trace("STARTS")
        self.network.unpowered.discard(self.name)
        if not self.keeper.is_up:
            self.keeper.start()
        if self.keeper.is_up:
            random = self.world.random
            self.core = AgentCore(
                self.credentials, self.facts, self.addresses, self.learned, random
            )
            self.is_up, self._sensors = True, ()
            self.keeper.after(0, self.keeper.greet)

    def crash(self, *, keeper=False, power=False):
        self.trace("LOSES POWER" if power else f"IS KILLED{' with its keeper' * keeper}")
        self.is_greeted = False
        self.end(silently=power)
        if keeper or power:
            self.keeper.crash(power=power)
        if power:
            self.network.unpowered.add(self.name)

    def wipe(self):
        self.crash(power=True)
        self.trace("IS WIPED")
        self.keeper.files = SimulatedDisk(self.world.random)
        self.keeper.volumes.clear()

    def on_keeper_message(self, message):
        self._carry_out(self.core.on_keeper_message(message, self.now))

    def on_connected(self, number, server):
        self._carry_out(self.core.on_connected(number, self.now))

    def on_frame(self, number, frame):
        self._carry_out(self.core.on_frame(number, frame, self.now))

    def on_closed(self, number, reason, refused):
        self._carry_out(self.core.on_closed(number, reason, self.now))

    def flush(self):
        self._carry_out(self.core.on_timer(self.now))
        if (deadline := self.core.next_deadline()) is not None:
            self.flush_at(max(deadline, self.now + 1))

    def _measure(self, attempts):
        """A sensor's script is `echo NUMBER`."""
        values = self.load | {each.name: int(each.script.split()[1]) for each in self._sensors}
        if values:
            self._carry_out(self.core.on_load(tuple(Reading.of(*each) for each in values.items())))
        running = (each for each in attempts if each in self.keeper.processes)
        usages = tuple(LiveUsage(each, Usage(1, 1, 1, (1000 + each.number,))) for each in running)
        self._carry_out(self.core.on_usage(usages))

    def _check(self, attempt, order):
        command = self.keeper.processes.get(attempt)
        serves = command and not command.is_hook and command.resumed_at is not None
        problem = self.health_problem(order) if serves else "nothing answers"
        self._carry_out(self.core.on_checked(attempt, problem, self.now))

    def _delete_volume(self, volume):
        self.trace(f"deletes volume {volume}")
        self.keeper.delete_volume(volume)
        self._carry_out(self.core.on_volume_deleted(volume, "", self.now))

    def _tell_what_runs(self):
        commands = (each for each in self.keeper.processes.values() if not each.is_hook)
        self.on_keeper_message(Usages(tuple(LiveUsage(each.attempt, Usage()) for each in commands)))

    def _carry_out(self, effects):
        for effect in effects:
            end = self.ends.get(getattr(effect, "link", None))
            match effect:
                case agent_effects.Dial(number, address):
                    self.network.dial(self, number, address)
                case agent_effects.Send(_, frame) if end:
                    end.send(frame)
                case agent_effects.HangUp() if end:
                    end.close()
                case agent_effects.Answer(_, seq, BrowseFiles() as request) if end:
                    text = f"{request.user} on {self.name}".encode()
                    end.send(Reply(seq, Files(data=text, attempt=request.attempt)))
                case agent_effects.Answer(_, seq, request) if end:
                    text = b"output of %d" % request.job_id
                    end.send(Reply(seq, Output(request.attempt, text[request.offset :], True)))
                case agent_effects.ToKeeper(message):
                    self.keeper.after(0, self.keeper.on_message, message)
                case agent_effects.Measure(attempts):
                    self._measure(attempts)
                case agent_effects.RunSensors(sensors):
                    self._sensors = sensors
                    self._measure(())
                case agent_effects.RunCheck(attempt, order):
                    self.after(1, self._check, attempt, order)
                case agent_effects.AskWhatRuns():
                    self.after(1, self._tell_what_runs)
                case agent_effects.DeleteVolume(_, volume):
                    self.after(self.world.random.choice([1, 20, 500]), self._delete_volume, volume)
                case agent_effects.Remember(addresses):
                    self.learned = addresses
                case agent_effects.Log(text):
                    self.trace(text)
                case agent_effects.GiveUp(message):
                    raise AssertionError(f"{self.name} gave up: {message}")
