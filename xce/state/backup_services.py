"""Taking a backup's services, cron entries and quotas into staged tables. Each is checked."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.cron import CronEntry
from xce.model.service_checks import check_cron, check_rules, check_service, check_update_settings
from xce.model.services import (
    Instance,
    Service,
    ServiceDefinition,
    Update,
    UpdateEvent,
    UpdateState,
)
from xce.model.tiers import Quota
from xce.model.tokens import check_user
from xce.state.backup_jobs import are_times, fit, require
from xce.state.grants import check_quota
from xce.state.named_table import full_name
from xce.state.service_table import name_of
from xce.state.tables import State
from xce.state.updates import ended, with_latest, without_unused_versions


def load_stopped(tables: State, service: Service, now_ms: int) -> None:
    """Its instances may still run where the backup was made, so only a person may start them."""
    services = tables.services
    require(0 < service.id <= services.last_id and service.id not in services.by_id)
    require(name_of(service) not in services.rows and len(services.rows) < limits.SERVICES)
    check_user(service.owner)
    check_rules(service.rules)
    numbers = {each.number for each in service.versions}
    require(service.version in numbers and len(numbers) == len(service.versions))
    require(fit(31, service.last_version) and all(0 < n <= service.last_version for n in numbers))
    for version in service.versions:
        check_service(ServiceDefinition(service.name, version.job, service.environment))
    wanted = {each.number: each.version for each in service.instances if each.version}
    require(all(0 <= n < limits.INSTANCES and version in numbers for n, version in wanted.items()))
    require(len(service.updates) <= limits.UPDATES_KEPT)
    for each in service.updates:
        _check_update(each, is_latest=each is service.updates[-1])
    if service.is_removed:
        return
    if update := service.active_update:
        event = UpdateEvent(now_ms, "aborted")
        service = with_latest(
            service, ended(update, UpdateState.ABORTED, "ended by a restore", event)
        )
    instances = tuple(Instance(*each, is_stopped=True) for each in sorted(wanted.items()))
    service = replace(service, instances=instances, undo=None, revision=0)
    services.put(without_unused_versions(service))


def _check_update(update: Update, *, is_latest: bool) -> None:
    check_update_settings(update.settings)
    require(is_latest or bool(update.finished_ms))
    require(fit(31, update.number, update.version) and len(update.steps) <= limits.INSTANCES)
    require(are_times(update.started_ms, update.finished_ms, update.pulsed_ms))
    require(all(fit(31, s.instance, s.before, s.after, s.failures) for s in update.steps))
    require(len(update.events) <= limits.UPDATE_EVENTS_KEPT)
    require(all(are_times(each.at_ms) and fit(31, each.instance + 1) for each in update.events))


def load_cron(tables: State, entry: CronEntry) -> None:
    definition = entry.definition
    check_user(entry.owner)
    check_cron(definition)
    require(len(tables.cron.rows) < limits.SERVICES and len(entry.runs) <= limits.CRON_RUNS_KEPT)
    require(fit(62, entry.revision) and 0 <= entry.job_id <= tables.jobs.last_id)
    require(all(are_times(run.at_ms, run.tick_ms) and fit(62, run.job_id) for run in entry.runs))
    tables.cron.rows[full_name(entry.owner, definition.environment, definition.name)] = entry


def load_quota(tables: State, quota: Quota) -> None:
    check_quota(quota)
    require(len(tables.ledger.granted) < limits.QUOTAS)
    tables.ledger.granted[quota.owner] = quota


def bring_back(state: State, tables: State) -> None:
    """Ticks since the backup may have fired, so none of them fires now."""
    tables.services.last_id = max(tables.services.last_id, state.services.last_id)
    state.services, state.cron = tables.services, tables.cron
    for name, entry in list(state.cron.rows.items()):
        state.cron.rows[name] = replace(entry, revision=state.lsn, handled_ms=state.now_ms)
    state.ledger.granted.clear()
    state.ledger.granted.update(tables.ledger.granted)
