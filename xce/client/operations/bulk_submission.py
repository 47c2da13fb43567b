"""Turns many jobs into few requests."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.job_options import OPTIONS
from xce.client.operations.steps import Operation, ask
from xce.client.operations.submission import CALLER, arguments_of, spec_for
from xce.client.values import Word
from xce.model import limits
from xce.model.errors import InvalidInput, XceError
from xce.model.jobs import JobSpec, Variant
from xce.model.messages import Submit, SubmitMany, Submitted, SubmittedMany
from xce.model.text import quoted
from xce.model.validation import check_variant, spec_of

REQUEST_BYTES = limits.MIB  # A request takes no further job once it has this much.
_OWN = ("name", "key", "output", "error")
_VARYING = frozenset({"command", "shell", *_OWN})
_KEYWORDS = _VARYING | {*OPTIONS, "script", "env", "clean_env", "input", "resource"}
_BLANK = Variant(0)
_pack = msgspec.msgpack.Encoder().encode


def submit_many(
    client: BaseClient, /, jobs: Iterable[Sequence[Word] | Mapping[str, Any]], **shared: Any
) -> Operation[list[str]]:
    """Submit separate jobs, a thousand to a request, and return their ids in order.

    Each job is a command, or a dict of `submit`'s keywords. Keywords given here hold for every job
    that does not give its own. All are checked before any is sent. If a later request fails, the
    error's `submitted` has the ids of the jobs before it.
    """
    builder, variants = _Builder(shared), []
    for number, job in enumerate(jobs, 1):
        try:
            variants.append(
                builder.variant_for(job if isinstance(job, Mapping) else {"command": job})
            )
        except InvalidInput as error:
            raise InvalidInput(
                f"Nothing was submitted. Job {number} of the list: {error}"
            ) from None
    job_ids: list[str] = []
    warning = ""
    try:
        for request in requests_for(builder.templates, variants):
            if isinstance(request, Submit):
                one = yield from ask(request, Submitted)
                answer = SubmittedMany((one.job_id,), (one.warning,))
            else:
                answer = yield from ask(request, SubmittedMany)
            job_ids += map(str, answer.job_ids)
            warning = warning or next(filter(None, answer.warnings), "")
    except XceError as error:
        error.submitted = tuple(job_ids)
        raise
    if warning:
        warnings.warn(warning, stacklevel=CALLER)
    return job_ids


class _Builder:
    def __init__(self, shared: dict[str, Any]) -> None:
        self.templates: list[JobSpec] = []
        self._own = {key: shared[key] for key in _VARYING & shared.keys()}
        # The first template would use an iterator up.
        self._shared = {
            key: list(value) if isinstance(value, Iterator) else value
            for key, value in shared.items()
            if key not in _VARYING
        }
        self._positions: dict[bytes, int] = {}

    def variant_for(self, job: Mapping[str, Any]) -> Variant:
        position = self._template_for({key: job[key] for key in job if key not in _VARYING})
        template = self.templates[position]
        given = {**self._own, **job} if self._own else job
        needs_none = bool(template.script or (template.remote and template.remote.spec))
        shell = given.get("shell")
        arguments = arguments_of(
            given.get("command"), shell, bool(template.script) if shell else needs_none
        )
        own = [
            getattr(template, key)
            if (value := given.get(key)) is None
            else OPTIONS[key].parse(value)
            for key in _OWN
        ]
        variant = Variant(position, arguments, *own)
        check_variant(template, variant)
        return variant

    def _template_for(self, options: dict[str, Any]) -> int:
        try:
            key = _pack(options)
        except (TypeError, ValueError, OverflowError):  # Such as a path or an iterator.
            key = b"%d" % len(self.templates)
        if (position := self._positions.get(key)) is None:
            given = {k: v for k, v in (self._shared | options).items() if v is not None}
            for keyword in given.keys() - _KEYWORDS:
                raise InvalidInput(f"{quoted(keyword)} is no keyword of submit. Correct it.")
            position = self._positions[key] = len(self.templates)
            self.templates.append(replace(spec_for(given | {"command": ["true"]}), arguments=()))
        return position


class Templates:
    def __init__(self) -> None:
        self.listed: list[JobSpec] = []
        self._positions: dict[JobSpec, int] = {}

    def variant_of(self, spec: JobSpec) -> Variant:
        template = spec_of(spec, _BLANK)
        if (position := self._positions.setdefault(template, len(self.listed))) == len(self.listed):
            self.listed.append(template)
        return Variant(position, spec.arguments, spec.name, spec.key, spec.output, spec.error)


def requests_for(
    templates: list[JobSpec], variants: list[Variant]
) -> Iterator[Submit | SubmitMany]:
    sizes = [len(_pack(template)) for template in templates]
    used: dict[int, int] = {}
    some: list[Variant] = []
    size = 0
    for variant in variants:
        template, own_size = templates[variant.template], len(_pack(variant))
        is_alone = bool(template.array or template.after)
        shared_size = 0 if variant.template in used else sizes[variant.template]
        if some and (
            is_alone
            or len(some) >= limits.JOBS_PER_SUBMIT
            or size + own_size + shared_size > REQUEST_BYTES
            or (shared_size and len(used) >= limits.TEMPLATES_PER_SUBMIT)
        ):
            yield SubmitMany(tuple(templates[each] for each in used), tuple(some))
            used, some, size, shared_size = {}, [], 0, sizes[variant.template]
        if is_alone:
            yield Submit(spec_of(template, variant))
        else:
            some.append(replace(variant, template=used.setdefault(variant.template, len(used))))
            size += own_size + shared_size
    if some:
        yield SubmitMany(tuple(templates[each] for each in used), tuple(some))
