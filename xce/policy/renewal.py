"""Whether a reservation may last longer. It may have been granted only since it would be gone."""

from xce.model.claims import job_owner
from xce.model.job_ids import format_job_id
from xce.model.jobs import PLACED_STATES
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.state.ledger import amounts_of
from xce.state.lending.releasing import live_placeholders
from xce.state.tables import State


def promised_to(state: State, outlook: Outlook, reservation_id: int, end_ms: int) -> str:
    """What has been promised its room before that time, if anything."""
    held = [job for job in live_placeholders(state, reservation_id) if job.state in PLACED_STATES]
    if not held:
        return ""
    planner = Planner(state, outlook)
    planner.hold_front_places()
    for job in held:
        host = job.attempts[-1].worker
        if (maintenance := state.workers[host].maintenance) and maintenance.start_ms < end_ms:
            return f"the maintenance of {host}"
        for stock, amount in amounts_of(state.ledger.claims[job_owner(job.id)]).items():
            hold = planner.books.holds.get(stock)
            if hold and job.id in hold.counts_on and hold.start_ms < end_ms and amount > hold.spare:
                return f"job {format_job_id(hold.job_id)}"
    return ""
