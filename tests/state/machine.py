"""A state to try commands on, with no Raft around it."""

from xce.model.attempts import AttemptResult, Ending
from xce.model.commands import (
    ActOnJobs,
    AdmitWorker,
    FinishAttempts,
    PlaceJobs,
    SetConfig,
    SubmitJob,
    WorkerId,
    stamp,
)
from xce.model.config_text import parse_settings
from xce.model.identity import Identity, Role
from xce.model.jobs import JobSpec
from xce.model.workers import HostFacts
from xce.policy.placement import place
from xce.state.apply import apply
from xce.state.tables import State

ADMIN = Identity("root", Role.ADMIN)
USER = Identity("user", Role.USER)
OTHER_USER = Identity("other", Role.USER)
GIB = 2**30


def spec(**fields):
    return JobSpec(**{"arguments": (b"true",)} | fields)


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

    def submit(self, author=USER, **fields):
        return self.do(SubmitJob(spec(**fields)), author).job_id

    def join(self, name="w1", cpus=2, memory_bytes=GIB, journal="journal"):
        self.do(AdmitWorker(name, journal, HostFacts(cpus, memory_bytes)))
        return WorkerId(name, self.state.lsn)

    def place(self):
        """Run the policy, and return each job that it starts with its worker."""
        placements = place(self.state, list(self.state.workers))
        self.do(PlaceJobs(tuple(placements)))
        assert len(self.state.changed_jobs) == len(placements), "the ledger refused a proposal"
        return [(each.attempt.job_id, each.worker.name) for each in placements]

    def finish(self, job_id, exit_code=0, ending=Ending.EXITED, number=1, journal="journal"):
        result = AttemptResult(job_id, number, ending, exit_code)
        self.do(FinishAttempts(self.job(job_id).attempts[-1].worker, journal, (result,)))
        return self.job(job_id)

    def act(self, action, *job_ids, signal=0, author=USER):
        return self.do(ActOnJobs(action, job_ids, signal), author)

    def job(self, job_id):
        return self.state.jobs.rows[job_id]
