"""Random commands, over so few ids and names that they often meet."""

from random import Random

from tests.state.machine import ADMIN, OTHER_USER, USER
from xce.model import commands
from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.backups import BackupInfo, RestoreStep
from xce.model.config import Settings
from xce.model.identity import RequestId
from xce.model.jobs import JobAction, JobSpec
from xce.model.site import Queue
from xce.model.workers import HostFacts
from xce.policy.placement import place
from xce.state.apply import HANDLERS, apply
from xce.state.image import Image
from xce.state.tables import State

EXTREMES = [-(2**63), -1, 0, 2**31, 2**63 - 1]


def random_payloads(random: Random, count: int):
    """Valid and invalid alike. It follows the state only to aim most of them at what exists."""
    state, payloads = State(), []
    for lsn in range(1, count + 1):
        sequence = random.randint(1, 6)
        request = RequestId(
            random.randint(1, 9), sequence, random.randint(0, lsn), random.randint(1, sequence)
        )
        payload = commands.stamp(
            _command(random, state),
            lsn * 10 + random.randint(-50, 50),
            random.choice([ADMIN, ADMIN, USER, OTHER_USER]),
            random.choice([None, None, None, request]),
        )
        apply(state, lsn, payload)
        payloads.append(payload)
    return payloads


def _command(random, state):
    pick = random.choice

    def number(*usual):
        return pick(EXTREMES) if random.random() < 0.02 else pick(usual)

    def job_id():
        return number(*range(max(0, state.jobs.last_id - 6), state.jobs.last_id + 2))

    def several(make):
        return tuple(make() for _ in range(random.randint(0, 3)))

    def worker():
        known = state.workers.get(name := pick(["w1", "w2", "w3"]))
        return commands.WorkerId(name, known.incarnation if known and pick(range(9)) else 1)

    def spec():
        return JobSpec(
            arguments=pick([(b"true",)] * 9 + [()]),
            script=pick([b"", b"echo"]),
            environment=pick([b"", b"A=1\0", b"B=\xff\0"]),
            queue=pick(["", "", "a", "b"]),
            priority=number(0, 1),
            millicpus=number(500, 1000),
            memory_bytes=number(0, 60),
            retries=number(0, 2),
            hold=pick([False, False, True]),
            key=pick(["", "", "", "k"]),
        )

    reporter = worker().name

    def result():
        return AttemptResult(
            pick([job_id(), *state.jobs.placed_on(reporter)]),
            number(1, 1, 2),
            pick([*Ending, Ending.EXITED, Ending.EXITED]),
            number(0, 1),
            number(0, 9),
            "why",
            number(5),
        )

    def placement():
        return commands.Placement(AttemptId(job_id(), number(1, 1, 2)), worker())

    queues = tuple(
        Queue(name, number(1, 2), name == "a") for name in pick(["a", "ab", "ab", "b", "aa"])
    )
    journal = pick(["j"] * 8 + ["other", ""])
    makers = {
        commands.SetConfig: lambda: (repr(queues), Settings(queues=queues)),
        commands.SubmitJob: lambda: (spec(),),
        commands.ActOnJobs: lambda: (pick(list(JobAction)), several(job_id), number(9, 10, 15)),
        commands.AdmitWorker: lambda: (
            worker().name,
            journal,
            HostFacts(number(1, 3), number(100)),
        ),
        commands.ExpireWorkers: lambda: ((worker(),),),
        commands.PlaceJobs: lambda: (several(placement) + tuple(place(state, state.workers)),),
        commands.FinishAttempts: lambda: (reporter, journal, several(result)),
        commands.GiveUpAttempts: lambda: (worker(), several(job_id)),
        commands.Forget: lambda: (
            several(job_id),
            several(worker),
            several(lambda: pick(range(30))),
        ),
        commands.Mark: lambda: (pick(list(commands.Purpose)),),
        commands.StepRestore: lambda: _restore_step(random, state, several(job_id)),
        commands.AwaitRestore: tuple,
        commands.RaiseVersion: lambda: (pick([0, 1]),),
    }
    assert makers.keys() == HANDLERS.keys(), "every command must be generated"
    kind = pick([*makers, commands.SubmitJob, commands.SubmitJob, commands.FinishAttempts])
    if kind is commands.AwaitRestore and pick(range(30)):  # It stops submits for a long time.
        kind = commands.StepRestore
    return kind(*makers[kind]())


def _restore_step(random, state, job_ids):
    """Mostly the next step of restoring the state's own backup, and sometimes a wrong one."""
    backup = BackupInfo("backup", "lab", "id", random.choice([1] * 9 + [2]), 1, 1, 0)
    step, position, block = RestoreStep.BEGIN, 0, b""
    if staged := state.staged:
        backup, position = staged.staging.backup, staged.staging.blocks
        block = b"".join(list(Image.for_backup(state).blocks())[position : position + 1])
        step = RestoreStep.ADD_BLOCK
        if staged.staging.is_complete:
            step = random.choice([RestoreStep.DROP_JOBS, RestoreStep.COMMIT])
    if random.random() < 0.1:
        step, block = random.choice(list(RestoreStep)), block[: random.randint(0, len(block))]
    return step, backup, position, block, job_ids, random.random() < 0.5, 1
