"""Carrying out a plan of the built-in policy, or of an external scheduler."""

from xce.model.commands import PlaceForScheduler, PlaceJobs
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.model.sessions import SessionKind
from xce.state.lending.access import own_session
from xce.state.lending.loans import rescind
from xce.state.lending.offering import make_offer
from xce.state.placing import place_jobs
from xce.state.tables import State


def carry_out_plan(state: State, plan: PlaceJobs, author: Identity) -> Done:
    if plan.config_version not in (None, state.config.version):
        return Done()
    measured = {(share.pool, share.resource): share.amount for share in plan.measured}
    for loan_id in plan.rescinded:
        if (loan := state.lending.loans.rows.get(loan_id)) and loan.session:
            rescind(state, loan, "a job needs it")
    place_jobs(state, plan, measured)
    for offer in plan.offers:
        make_offer(state, offer, measured)
    return Done()


def place_for_scheduler(state: State, command: PlaceForScheduler, author: Identity) -> Done:
    """The plan names the configuration, and each job's revision, that gave it those jobs."""
    own_session(state, command.session, author, SessionKind.SCHEDULER)
    return carry_out_plan(state, command.plan, author)
