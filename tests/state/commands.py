"""Random commands, over so few ids and names that they often meet."""

from random import Random

from tests.state.lending_commands import LendingCommands
from tests.state.machine import ADMIN, OTHER_USER, USER
from tests.state.proposals import Proposals
from tests.state.service_commands import ServiceCommands
from tests.state.sites import LENDING_SITE
from tests.state.user_commands import UserCommands
from xce.model import commands, offers, reservations, sessions
from xce.model.identity import RequestId
from xce.state.apply import apply
from xce.state.tables import State

# Any other command has a weight of one.
_WEIGHTS = {
    commands.SubmitJob: 6,
    commands.SubmitJobs: 0.5,
    commands.PlaceJobs: 8,
    commands.ActOnJobs: 8,
    commands.FinishAttempts: 7,
    commands.SettleJobs: 3,
    commands.AdmitWorker: 2,
    commands.StepRestore: 2,
    commands.Forget: 2,
    commands.StartTasks: 2,
    commands.FinishCheckpoint: 2,
    commands.PutService: 3,
    commands.ActOnService: 3,
    commands.TendServices: 5,
    commands.PlanMaintenance: 0.5,
    commands.AddToken: 0.2,
    commands.EndToken: 0.1,
    commands.NoteChange: 0.1,
    commands.AwaitRestore: 0.04,  # It stops submits for a long time.
}
_LENDING_WEIGHTS = {
    commands.PlaceJobs: 12,
    commands.SubmitJob: 4,
    commands.FinishAttempts: 3,
    commands.ActOnJobs: 2,
    commands.AdmitWorker: 1,
    commands.SettleJobs: 1,
    commands.Forget: 1,
    commands.AwaitRestore: 0.01,
    commands.ExpireSessions: 0.2,
    commands.TendLoans: 2,
    offers.AnswerOffers: 5,
    offers.ActForRole: 2,
    reservations.Reserve: 3,
    reservations.ReleaseReservations: 2,
}


def random_payloads(random: Random, count: int, with_services=True, with_lending=False):
    """Valid and invalid alike. It follows the state only to aim most of them at what exists."""
    state, payloads = State(), []
    makers = UserCommands(random, state).makers() | Proposals(random, state).makers()
    of_services = ServiceCommands(random, state).makers()
    lending = LendingCommands(random, state)
    of_lending = lending.makers()
    makers |= of_services | of_lending
    assert set(makers) == set(commands.Command.__args__), "every command must be generated"
    kinds = [kind for kind in makers if with_services or kind not in of_services]
    kinds = [kind for kind in kinds if with_lending or kind not in of_lending]
    weights = [_WEIGHTS.get(kind, 1) for kind in kinds]
    opening = [commands.SetConfig, *[commands.AdmitWorker] * 3]
    authors = [ADMIN, ADMIN, ADMIN, USER, USER, OTHER_USER]
    if with_lending:
        makers |= {commands.PlaceJobs: lending.plan, commands.SubmitJob: lending.inside}
        makers[commands.SetConfig] = lambda: LENDING_SITE
        weights = [_LENDING_WEIGHTS.get(kind, 1 if kind in of_lending else 0.3) for kind in kinds]
        opening += [sessions.OpenSession] * 6
        authors += [ADMIN] * 30  # Only its own user can use a session.
    for lsn in range(1, count + 1):
        if payloads and random.random() < 0.01:  # As from a client that heard no answer.
            payload = random.choice(payloads[-20:])
        else:
            kind = opening.pop(0) if opening else random.choices(kinds, weights)[0]
            payload = commands.stamp(
                kind(*makers[kind]()),
                lsn * 20 + random.randint(-50, 50),
                random.choice(authors),
                _request(random, lsn) if random.random() < 0.1 else None,
            )
        apply(state, lsn, payload)
        payloads.append(payload)
    return payloads


def _request(random, lsn):
    sequence = random.randint(1, 6)
    return RequestId(
        random.randint(1, 29), sequence, random.randint(0, lsn), random.randint(1, sequence)
    )
