"""The listings that any controller can answer from its state."""

from xce.controller.core.job_queries import JobViewer, LiveUsage, list_jobs
from xce.controller.core.site_queries import list_queues, list_workers
from xce.model.messages import ListJobs, ListQueues, ListWorkers
from xce.policy.outlook import Outlook
from xce.state.restoring import NOTHING_STAGED
from xce.state.tables import State

Listing = ListJobs | ListWorkers | ListQueues


def scans(query: Listing) -> bool:
    return not (isinstance(query, ListJobs) and query.job_ids)


def answer_listing(
    state: State,
    query: Listing,
    outlook: Outlook,
    cluster_name: str,
    usage_of: LiveUsage | None = None,
) -> object:
    match query:
        case ListJobs(staged=True):
            if state.staged is None:
                return NOTHING_STAGED
            tables = state.staged.tables
            return list_jobs(tables, query, JobViewer(tables, outlook))
        case ListJobs():
            return list_jobs(state, query, JobViewer(state, outlook, usage_of))
        case ListWorkers():
            return list_workers(state, query, outlook)
        case ListQueues():
            return list_queues(state, query, outlook, cluster_name)
