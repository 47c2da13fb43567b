"""Operations on cron entries, which are named as services are."""

from xce.client.base import BaseClient
from xce.client.cron_results import CronChange, CronEntry, change_result, entry_result
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.service_values import Definition, parse_name, parse_owner
from xce.model.cron import ApplyCron, ControlCron, CronAction, CronChanged, CronPage, ListCron


def apply_cron(
    client: BaseClient, definition: Definition | None = None, *, text: str | bytes | None = None
) -> Operation[CronChange]:
    """Make or replace a cron entry of your own. It takes what `apply_service` takes."""
    from xce.client.definitions.cron_file import read_cron  # Few commands need it.

    return change_result((yield from ask(ApplyCron(read_cron(definition, text)), CronChanged)))


def cron_entries(client: BaseClient, *, owner: str | None = None) -> Operation[list[CronEntry]]:
    """Cron entries in order of full name."""
    request = ListCron(owner=parse_owner(owner))
    return (yield from read_all(request, CronPage, lambda page: map(entry_result, page.entries)))


def cron_entry(client: BaseClient, name: str) -> Operation[CronEntry]:
    """One entry, with its next run and its latest ones."""
    page = yield from ask(ListCron(parse_name(name, "entry")), CronPage)
    return entry_result(page.entries[0])


def run_cron(client: BaseClient, name: str) -> Operation[CronChange]:
    """Make an entry's job now, beside its schedule."""
    return _control(CronAction.RUN, name)


def remove_cron(client: BaseClient, name: str) -> Operation[CronChange]:
    """Forget an entry. A run that has begun goes on."""
    return _control(CronAction.REMOVE, name)


def _control(action: CronAction, name: str) -> Operation[CronChange]:
    request = ControlCron(action, parse_name(name, "entry"))
    return change_result((yield from ask(request, CronChanged)))
