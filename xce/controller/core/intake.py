"""Submits and job control on their way to the log. Text is parsed here, and never in `apply`."""

from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from xce.controller.core.archive import Archive
from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.controller.core.job_queries import check_count
from xce.model import limits
from xce.model.commands import ActOnJobs, Outcome, SubmitJob, SubmitJobs
from xce.model.condition_text import parse_condition
from xce.model.conditions import Condition, terms_of
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import RequestId
from xce.model.jobs import FINAL_STATES, JobSpec, PastJob
from xce.model.messages import ControlJobs, Controlled, Submit, SubmitMany, Submitted, SubmittedMany
from xce.model.requirement_text import parse_requirement
from xce.model.session_ids import format_reservation
from xce.model.validation import check_filter, check_spec, check_variants
from xce.policy.diagnosis import why_never
from xce.policy.reservation_room import lacking_in_reservation
from xce.state.describing import past_of
from xce.state.lookup import may_be_in_history
from xce.state.shapes import Shape
from xce.state.tables import State

WARNINGS_REMEMBERED = 10_000

Past = tuple[PastJob, ...]


class Intake:
    def __init__(self, state: State, consensus: Consensus, fleet: Fleet, archive: Archive) -> None:
        self._state, self._consensus, self._fleet, self._archive = state, consensus, fleet, archive
        self._warnings: dict[Shape, str] = {}
        self._warnings_as_of: object = None

    def submit(self, call: Call, request: Submit) -> None:
        spec = request.spec
        try:
            check_spec(spec)  # Keeps what is too large out of the log.
            condition = _parse(spec)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return

        def submitted(outcome: Outcome) -> None:
            if isinstance(outcome, Submitted) and (warning := self._warning(outcome.job_id)):
                outcome = replace(outcome, warning=warning)
            call.answer(outcome)

        def write(past: Past) -> None:
            command = SubmitJob(spec, condition, past)
            self._consensus.write_for(call, command, request.request, submitted)

        self._with_past(call, condition, write)

    def submit_many(self, call: Call, request: SubmitMany) -> None:
        try:
            check_variants(request.templates, request.variants)
            for template in request.templates:
                _parse(template)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return

        def submitted(outcome: Outcome) -> None:
            if isinstance(outcome, SubmittedMany):
                templates = [variant.template for variant in request.variants]
                firsts = dict(zip(templates[::-1], outcome.job_ids[::-1], strict=True))
                warnings = [
                    self._warning(firsts.get(at, 0)) for at in range(len(request.templates))
                ]
                outcome = replace(outcome, warnings=tuple(warnings)) if any(warnings) else outcome
            call.answer(outcome)

        command = SubmitJobs(request.templates, request.variants)
        self._consensus.write_for(call, command, request.request, submitted)

    def control(self, call: Call, request: ControlJobs) -> None:
        options, condition = request.options, None
        try:
            if request.filter is not None:
                check_filter(request.filter)
                if request.job_ids:
                    raise InvalidInput("name jobs by id or by a filter, and not both")
            elif refusal := check_count(request.job_ids):
                raise InvalidInput(refusal.message)
            if options and options.changes:
                check_spec(replace(options.changes, arguments=(b"true",)))
                condition = _parse(options.changes)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return

        def write(past: Past) -> None:
            command = ActOnJobs(
                request.action,
                request.job_ids,
                request.signal,
                request.filter,
                request.after,
                options,
                condition,
                past,
            )
            self._act(call, command, request.request)

        self._with_past(call, condition, write)

    def _act(self, call: Call, command: ActOnJobs, request_id: RequestId | None) -> None:
        def acted(outcome: Outcome) -> None:
            rest = outcome.next if isinstance(outcome, Controlled) else 0
            # A program that knows only the base protocol can't ask for the next slice.
            if rest and request_id is None:
                self._act(call, replace(command, after=rest), None)
            # Jobs can be ended faster than the history takes them, and it would drop some.
            elif rest and self._archive.feed.is_crowded:
                self._archive.feed.when_stored(lambda: call.answer(outcome))
            else:
                call.answer(outcome)

        self._consensus.write_for(call, command, request_id, acted)

    def _with_past(
        self, call: Call, condition: Condition | None, then: Callable[[Past], None]
    ) -> None:
        if condition is None:
            then(())
        elif self._state.lsn < self._consensus.leadership.first_lsn:
            self._consensus.read(call, lambda: self._recall(call, condition, then))
        else:
            self._recall(call, condition, then)

    def _recall(self, call: Call, condition: Condition, then: Callable[[Past], None]) -> None:
        """Finished jobs go along even while they have rows: a `Forget` may be ahead in the log."""
        state, jobs, user = self._state, self._state.jobs, call.caller.identity.user
        finished: dict[int, PastJob] = {}
        missing = []
        for term in dict.fromkeys(terms_of(condition)):
            named = islice(jobs.named(user, term.name), limits.DEPENDENCY_TERMS + 1 - len(finished))
            found = [
                job for each in (named if term.name else [term.job_id]) if (job := jobs.find(each))
            ]
            finished |= {job.id: past_of(job) for job in found if job.state in FINAL_STATES}
            if not found and (term.name or may_be_in_history(state, term.job_id)):
                missing.append(term)
            if len(finished) > limits.DEPENDENCY_TERMS:
                break  # `apply` refuses it.
        if not missing:
            then(tuple(finished.values()))
            return

        def recalled(past: list[PastJob] | Refusal) -> None:
            if isinstance(past, Refusal):
                call.answer(past)
            else:
                then((*finished.values(), *past))

        self._archive.recall(
            [term.job_id for term in missing if not term.name and not term.is_paired],
            [term.job_id for term in missing if not term.name and term.is_paired],
            user,
            [term.name for term in missing if term.name and not term.is_paired],
            [term.name for term in missing if term.name and term.is_paired],
            recalled,
        )

    def _warning(self, job_id: int) -> str:
        state = self._state
        job = state.jobs.rows.get(job_id)
        if job is None or job.state in FINAL_STATES:
            return ""
        if job.spec.reservation:
            short, shown = (
                lacking_in_reservation(state, job.spec),
                format_reservation(job.spec.reservation),
            )
            return short and (
                f"job {job_id} will wait, since it needs more {short} than {shown} has for it "
                f"(see `xce reservation expand {shown} --help`)"
            )
        supplies = [each.supply for each in state.lending.providers.values()]
        as_of = (state.site, state.site.changes, supplies)
        if as_of != self._warnings_as_of or len(self._warnings) >= WARNINGS_REMEMBERED:
            self._warnings, self._warnings_as_of = {}, as_of
        if (warning := self._warnings.get(shape := Shape.of(job))) is None:
            why = why_never(state, self._fleet.outlook, shape)
            warning = self._warnings[shape] = why and f"no known host could ever run it ({why})"
        return warning and f"job {job_id} will wait, since {warning}"


def _parse(spec: JobSpec) -> Condition | None:
    if spec.require:
        parse_requirement(spec.require)
    return parse_condition(spec.after) if spec.after else None
