"""Accepting many jobs at once. What they share is checked and worked out once."""

from msgspec.structs import replace

from xce.model.commands import SubmitJobs
from xce.model.errors import InvalidInput
from xce.model.identity import Identity
from xce.model.jobs import Job, JobSpec
from xce.model.messages import SubmittedMany
from xce.model.validation import check_variants, spec_of
from xce.state.allowances import check_may_submit
from xce.state.job_table import is_plain
from xce.state.shapes import Shape
from xce.state.submission import (
    check_has_room,
    check_takes_jobs,
    fingerprint_of,
    fitted_to,
    job_with_key,
    new_job,
    queue_for,
    queue_name_of,
)
from xce.state.tables import State


def submit_jobs(state: State, command: SubmitJobs, author: Identity) -> SubmittedMany:
    check_takes_jobs(state)
    check_variants(command.templates, command.variants)
    fingerprints = _fingerprints(state, command, author.user)
    stored = _stored(state, command, author)
    if stored:  # Otherwise all are repeats.
        check_has_room(state, len(command.variants))
        check_may_submit(state, author.user, len(command.variants))
    return SubmittedMany(tuple(_add(state, command, author, stored, fingerprints)))


def _add(
    state: State,
    command: SubmitJobs,
    author: Identity,
    stored: dict[int, JobSpec],
    fingerprints: dict[str, int],
) -> list[int]:
    table, job_ids, jobs, shapes = state.jobs, [], [], []
    by_key = {key: table.keys.get((author.user, key), 0) for key in fingerprints}
    models: dict[int, tuple[Job, Shape]] = {}
    for variant in command.variants:
        if (key := variant.key) and by_key[key]:
            job_ids.append(by_key[key])
            continue
        if (position := variant.template) not in models:
            model = new_job(state, command.templates[position], stored[position], author)
            models[position] = (model, Shape.of(model))
        model, shape = models[position]
        job_id = by_key[key] = table.last_id = table.last_id + 1
        spec, fingerprint = spec_of(model.spec, variant), fingerprints.get(key, 0)
        jobs.append(replace(model, id=job_id, spec=spec, fingerprint=fingerprint))
        job_ids.append(job_id)
        shapes.append(shape)
    if all(is_plain(model) for model, _ in models.values()):
        state.load_plain_jobs(jobs, shapes)
        state.changed_jobs += jobs
    else:
        for job in jobs:
            state.put_job(job)
    return job_ids


def _fingerprints(state: State, command: SubmitJobs, user: str) -> dict[str, int]:
    by_key: dict[str, int] = {}
    for variant in command.variants:
        if key := variant.key:
            fingerprint = fingerprint_of(spec_of(command.templates[variant.template], variant))
            job_with_key(state, user, key, fingerprint)
            if by_key.setdefault(key, fingerprint) != fingerprint:
                raise InvalidInput(f"two different jobs have the key {key!r}: give each its own")
    return by_key


def _stored(state: State, command: SubmitJobs, author: Identity) -> dict[int, JobSpec]:
    """Only those that new jobs use: a repeat is answered even if its queue has closed."""
    keys, stored = state.jobs.keys, {}
    new = (each for each in command.variants if not each.key or (author.user, each.key) not in keys)
    for position in dict.fromkeys([variant.template for variant in new]):
        spec = replace(command.templates[position], script=b"", environment=b"")
        queue = queue_for(state, queue_name_of(state, spec), author.user)
        stored[position] = fitted_to(state, queue, spec, author)
    return stored
