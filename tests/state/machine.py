"""A state to try commands on, with no Raft around it."""

from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.backups import RestoreStep
from xce.model.commands import (
    ActOnJobs,
    AdmitWorker,
    FinishAttempts,
    PlaceJobs,
    Placement,
    Seat,
    SetConfig,
    SettleJobs,
    StepRestore,
    SubmitJob,
    WorkerId,
    stamp,
)
from xce.model.condition_text import parse_condition
from xce.model.config_text import parse_settings
from xce.model.identity import Identity, Role
from xce.model.index_ranges import parse_array
from xce.model.jobs import PLACED_STATES, ActionOptions, JobAction, JobSpec
from xce.model.workers import HostFacts
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.state.apply import apply
from xce.state.image import Image, describe_backup, restore
from xce.state.placing import next_attempt
from xce.state.tables import State

ADMIN = Identity("root", Role.ADMIN)
USER = Identity("user", Role.USER)
OTHER_USER = Identity("other", Role.USER)
GIB = 2**30


def spec(**fields):
    """`array` may be given as text."""
    if isinstance(fields.get("array"), str):
        fields["array"], fields["array_cap"] = parse_array(fields["array"])
    return JobSpec(**{"arguments": (b"true",)} | fields)


def condition_of(text):
    return parse_condition(text) if text else None


class Machine:
    def __init__(self, settings=None):
        self.state = State()
        self.time_ms = 1000
        if settings:
            self.configure(settings)

    def do(self, command, author=ADMIN, request=None):
        return apply(self.state, self.state.lsn + 1, stamp(command, self.time_ms, author, request))

    def configure(self, text):
        return self.do(SetConfig(text, parse_settings(text)))

    def offer(self, author=USER, past=(), **fields):
        """Submit, and return the outcome, which may be a refusal."""
        return self.do(SubmitJob(spec(**fields), condition_of(fields.get("after")), past), author)

    def submit(self, author=USER, **fields):
        return self.offer(author, **fields).job_id

    def join(self, name="w1", cpus=2, memory_bytes=GIB, journal="journal", **facts):
        self.do(AdmitWorker(name, journal, HostFacts(cpus, memory_bytes, **facts)))
        return WorkerId(name, self.state.lsn)

    def place(self):
        """Run the policy, and return each job that it starts with its first worker."""
        planner = Planner(self.state, Outlook.stale(self.state, self.time_ms))
        planner.run()
        self.do(planner.command() or PlaceJobs(()))
        started = [each for each in planner.placements if each.seats]
        for each in started:
            job = self.job(each.attempt.job_id)
            assert job.state in PLACED_STATES, "the ledger refused a proposal"
        return [(each.attempt.job_id, each.seats[0].worker.name) for each in started]

    def start(self, job_id, *, reserved=(), victims=(), measured=(), **tasks):
        """Propose a placement by hand, on `w1` or as in `w1=2, w2=1`. Return whether it held."""
        seats = tuple(
            Seat(WorkerId(name, self.state.workers[name].incarnation), count)
            for name, count in (tasks or {"w1": 1}).items()
        )
        before = self.job(job_id)
        attempt = AttemptId(job_id, next_attempt(self.state, before))
        placement = Placement(
            attempt, seats, reserved, tuple(map(self.attempt, victims)), before.revision
        )
        self.do(PlaceJobs((placement,), measured=measured))
        return self.job(job_id).attempts != before.attempts

    def finish(
        self, job_id, exit_code=0, ending=Ending.EXITED, number=None, journal="journal", **fields
    ):
        attempt = self.job(job_id).attempts[-1]
        result = AttemptResult(job_id, number or attempt.number, ending, exit_code, **fields)
        self.do(FinishAttempts(attempt.worker, journal, (result,)))
        return self.job(job_id)

    def run(self, job_id, exit_code=0, ending=Ending.EXITED, **fields):
        """One whole attempt on `w1`."""
        assert self.start(job_id)
        return self.finish(job_id, exit_code, ending, **fields)

    def act(self, action, *job_ids, signal=0, author=USER, where=None, after=0, **options):
        options = ActionOptions(**options) if options else None
        return self.do(ActOnJobs(action, job_ids, signal, where, after, options), author)

    def modify(self, *job_ids, author=USER, where=None, **changes):
        options = ActionOptions(changes=JobSpec(**changes), changed=tuple(changes))
        condition = condition_of(changes.get("after"))
        return self.do(
            ActOnJobs(JobAction.MODIFY, job_ids, 0, where, 0, options, condition), author
        )

    def settle(self, job_id):
        self.do(SettleJobs((job_id,)))
        return self.job(job_id)

    def job(self, job_id):
        return self.state.jobs.find(job_id)

    def attempt(self, job_id):
        return AttemptId(job_id, self.job(job_id).attempts[-1].number)

    def reload(self):
        """Go on from a snapshot."""
        self.state = restore(Image.of(self.state).blocks())

    def back_up(self):
        info = describe_backup(self.state, "lab", "id", 1)
        return info, list(Image.for_backup(self.state).blocks())

    def stage(self, info, blocks):
        """Return the first refusal, or else the last step's outcome."""
        outcome = self.do(StepRestore(RestoreStep.BEGIN, info, 0, b"", (), False, 1))
        for position, block in enumerate([*blocks, b""]):
            if self.state.staged:
                step = StepRestore(RestoreStep.ADD_BLOCK, info, position, block, (), False, 1)
                outcome = self.do(step)
        return outcome

    def commit(self, history=1, new_cluster=False):
        return self.do(StepRestore(RestoreStep.COMMIT, None, 0, b"", (), new_cluster, history))
