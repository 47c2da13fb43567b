"""What a job or a worker must look like. The client checks first, and `apply` checks again."""

import math
import re
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from xce.model import limits
from xce.model.bounds import check_range, check_size
from xce.model.errors import InvalidInput
from xce.model.jobs import JobFilter, JobSpec, Remote, Variant
from xce.model.launch_checks import check_launch
from xce.model.serving_checks import check_address, check_serving
from xce.model.signals import HIGHEST_SIGNAL, is_aimed_signal
from xce.model.text import quoted
from xce.model.values import RESERVED_NAMES, Amount, Label
from xce.model.worker_messages import ReportLoad
from xce.model.workers import HostFacts

HOST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
RESOURCE_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_LABEL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./-]*")
_LAST_MS = 253_402_214_400_000  # In the year 9999.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Anchored on the NUL that ends the entry before, which keeps the search linear.
_NAMELESS_VARIABLE = re.compile(rb"\0(?:=|[^=\0]*+\0)")


# Every other field has its default in a plain job, so a new one is checked unless it is put here.
_PLAIN_FIELDS = {
    *("arguments", "environment", "directory", "umask", "output", "error", "name", "queue"),
    *("project", "priority", "millicpus", "memory_bytes", "time_limit_ms", "hold", "origin"),
}
_others = attrgetter(*(each for each in JobSpec.__struct_fields__ if each not in _PLAIN_FIELDS))
_DEFAULT_OTHERS = _others(JobSpec())


def check_spec(spec: JobSpec) -> None:
    if not _is_plain(spec):
        _check_each_field(spec)


def _is_plain(spec: JobSpec) -> bool:
    """Most jobs are far within every limit, and this shows it in a fifth of the time."""
    arguments, directory = spec.arguments, spec.directory
    data = b"".join((*arguments, directory, spec.output, spec.error))
    return bool(
        0 < len(arguments) <= limits.ARGUMENTS
        and arguments[0]
        and len(data) <= limits.PATH_BYTES
        and 0 not in data
        and directory[:1] in b"/"
        and len(spec.name) + len(spec.origin) <= limits.HOST_NAME_CHARACTERS
        and "\0" not in spec.name
        and len(spec.queue) + len(spec.project) <= limits.NAME_CHARACTERS
        and 1 <= spec.millicpus <= limits.MILLICPUS
        and 0 <= spec.memory_bytes <= limits.MEMORY_BYTES
        and abs(spec.priority) <= limits.PRIORITY
        and 0 <= spec.time_limit_ms <= limits.DURATION_MS
        and 0 <= spec.umask <= 0o777
        and _others(spec) == _DEFAULT_OTHERS
        and len(spec.environment) <= limits.ENVIRONMENT_BYTES
        and _names_each_variable(spec.environment)
    )


@lru_cache(maxsize=8)
def _names_each_variable(environment: bytes) -> bool:
    return not environment or not (
        environment[-1] or _NAMELESS_VARIABLE.search(b"\0" + environment)
    )


def _check_each_field(spec: JobSpec) -> None:
    arguments = b"".join(spec.arguments)
    is_opaque = spec.remote and spec.remote.spec and not spec.arguments
    if not (spec.script or is_opaque or (spec.arguments and spec.arguments[0])):
        raise InvalidInput("the job has nothing to run: give a program, a shell line or a script")
    if b"\0" in arguments:
        raise InvalidInput("an argument holds a NUL byte, which no program can receive: remove it")
    advice = "put the data in a file"
    check_size("the job", len(spec.arguments), limits.ARGUMENTS, "arguments", advice)
    check_size("the command", len(arguments), limits.ARGUMENT_BYTES, "bytes", advice)
    check_size("the script", len(spec.script), limits.SCRIPT_BYTES, "bytes", advice)
    environment = spec.environment
    advice = "unset what the job does not need, or use --clean-env"
    check_size("the environment", len(environment), limits.ENVIRONMENT_BYTES, "bytes", advice)
    if not _names_each_variable(environment):
        raise InvalidInput("each environment variable must be NAME=value, ended by a NUL byte")

    for what, path in (
        ("directory", spec.directory),
        ("output", spec.output),
        ("error", spec.error),
    ):
        if len(path) > limits.PATH_BYTES or b"\0" in path:
            raise InvalidInput(
                f"the {what} path must have at most {limits.PATH_BYTES} bytes, and no NUL byte"
            )
    if spec.directory and not spec.directory.startswith(b"/"):
        raise InvalidInput("the job's directory must be an absolute path")

    check_size("the job's name", len(spec.name), limits.JOB_NAME_CHARACTERS, "characters")
    check_size("the queue's name", len(spec.queue), limits.NAME_CHARACTERS, "characters")
    check_size("the project's name", len(spec.project), limits.NAME_CHARACTERS, "characters")
    check_size("the key", len(spec.key), limits.KEY_CHARACTERS, "characters")
    if not 1 <= spec.millicpus <= limits.MILLICPUS:
        raise InvalidInput(f"the number of CPUs must be from 0.001 to {limits.MILLICPUS // 1000}")
    check_range("the memory in bytes", spec.memory_bytes, 0, limits.MEMORY_BYTES)
    check_range("the priority", spec.priority, -limits.PRIORITY, limits.PRIORITY)
    check_range("the number of retries", spec.retries, 0, limits.RETRIES)
    check_range("the time limit in milliseconds", spec.time_limit_ms, 0, limits.DURATION_MS)
    check_range("the umask", spec.umask, 0, 0o777)
    _check_needs(spec)
    _check_extras(spec)
    check_serving(spec)
    check_launch(spec.fetch, spec.container)
    if spec.remote:
        _check_remote(spec.remote)
    if spec.reservation and (spec.tier or spec.dedicated):
        raise InvalidInput(
            "a job inside a reservation has that one's tier and hosts: leave them out"
        )


def _check_remote(remote: Remote) -> None:
    check_size("the namespace", len(remote.namespace), limits.HOST_NAME_CHARACTERS, "characters")
    check_size("the executor's spec", len(remote.spec), limits.EXECUTOR_SPEC_BYTES, "bytes")
    check_labels("the job", "annotations", tuple(Label(each.name) for each in remote.annotations))
    size = sum(len(each.value) for each in remote.annotations)
    check_size("the job", size, limits.ANNOTATION_CHARACTERS, "characters of annotations")
    check_size("the job", len(remote.expose), limits.PORTS, "ports to expose", "use fewer")
    for port in remote.expose:
        check_range("a port to expose", port, 1, 65_535)


def spec_of(template: JobSpec, variant: Variant) -> JobSpec:
    return replace(
        template,
        arguments=variant.arguments,
        name=variant.name,
        key=variant.key,
        output=variant.output,
        error=variant.error,
    )


def check_variants(templates: tuple[JobSpec, ...], variants: tuple[Variant, ...]) -> None:
    """As `check_spec` of each job would, but what they share is looked at once."""
    advice = "send fewer at once"
    check_range("the number of jobs in one request", len(variants), 1, limits.JOBS_PER_SUBMIT)
    check_size("the request", len(templates), limits.TEMPLATES_PER_SUBMIT, "templates", advice)
    for template in templates:
        if template.array or template.after:
            raise InvalidInput("an array, or a job with a dependency, must be submitted by itself")
        check_spec(replace(template, arguments=(b"true",)))
    positions = {variant.template for variant in variants}
    if strays := positions - set(range(len(templates))):
        raise InvalidInput(f"the request has no template {min(strays)}")
    for variant in variants:
        check_variant(templates[variant.template], variant)


def check_variant(template: JobSpec, variant: Variant) -> None:
    arguments, text = variant.arguments, variant.name + variant.key
    data = b"".join((*arguments, variant.output, variant.error))
    is_plain = (
        0 < len(arguments) <= limits.ARGUMENTS
        and arguments[0]
        and len(data) <= limits.PATH_BYTES
        and len(text) <= limits.KEY_CHARACTERS
        and 0 not in data
        and "\0" not in text
    )
    if not is_plain:
        check_spec(spec_of(template, variant))


def _check_needs(spec: JobSpec) -> None:
    check_range("the number of GPUs", spec.gpus, 0, limits.GPUS)
    check_range("the least number of tasks", spec.minimum_tasks, 1, limits.TASKS)
    check_range("the most tasks", spec.maximum_tasks, spec.minimum_tasks, limits.TASKS)
    if (
        spec.millicpus * spec.maximum_tasks >= 2**62
        or spec.memory_bytes * spec.maximum_tasks >= 2**62
    ):
        raise InvalidInput(
            "the job's tasks together ask for more than can be counted: ask for less"
        )
    check_size("the requirement", len(spec.require), limits.EXPRESSION_CHARACTERS, "characters")
    check_size("the dependency", len(spec.after), limits.DEPENDENCY_CHARACTERS, "characters")
    check_size("the array", len(spec.array), limits.ARRAY_RANGES, "ranges")
    check_range("the array's cap", spec.array_cap, 0, limits.ARRAY_ELEMENTS)
    check_range("the begin time in milliseconds", spec.begin_ms, 0, _LAST_MS)
    if spec.resources:
        _check_amounts("the job", spec.resources)
    if spec.tolerations:
        check_labels("the job", "tolerations", spec.tolerations)


def _check_extras(spec: JobSpec) -> None:
    check_size("the job set's name", len(spec.job_set), limits.KEY_CHARACTERS, "characters")
    check_size(
        "the description", len(spec.description), limits.DESCRIPTION_CHARACTERS, "characters"
    )
    check_size(
        "the method's name", len(spec.checkpoint_method), limits.NAME_CHARACTERS, "characters"
    )
    check_size("the host's name", len(spec.origin), limits.HOST_NAME_CHARACTERS, "characters")
    if spec.labels:
        check_labels("the job", "labels", spec.labels)
    if "\0" in spec.name or "\0" in spec.job_set:
        raise InvalidInput("a job's or a set's name can't hold a NUL byte: remove it")
    for what, command in (("pre-exec", spec.pre_exec), ("post-exec", spec.post_exec)):
        if len(command) > limits.HOOK_BYTES or b"\0" in command:
            raise InvalidInput(
                f"the {what} command must have at most {limits.HOOK_BYTES} bytes, and no NUL byte"
            )
    if spec.warning_signal and not is_aimed_signal(spec.warning_signal):
        raise InvalidInput(f"the warning signal must be from 1 to {HIGHEST_SIGNAL}")
    check_range("the warning time in milliseconds", spec.warning_ms, 0, limits.DURATION_MS)
    if (
        spec.retry_memory_percent
        and not 100 < spec.retry_memory_percent <= limits.RETRY_MEMORY_PERCENT
    ):
        raise InvalidInput(
            "the factor for a retry's memory must be above 1, "
            f"and at most {limits.RETRY_MEMORY_PERCENT // 100}"
        )


def check_filter(wanted: JobFilter) -> None:
    texts = (wanted.user, wanted.queue, wanted.name, wanted.worker, wanted.project, wanted.job_set)
    check_size("a filter", max(map(len, texts)), limits.JOB_NAME_CHARACTERS, "characters")
    check_size("the filter", max(len(wanted.labels), len(wanted.states)), limits.LABELS, "values")


def check_load(report: ReportLoad) -> None:
    count = max(len(report.readings), len(report.problems))
    check_size("the report", count, limits.READINGS, "readings", "send fewer")
    for reading in report.readings:
        check_size("a reading's name", len(reading.name), 3 * limits.NAME_CHARACTERS, "characters")
        check_size("a reading", len(reading.text), limits.REASON_CHARACTERS, "characters")
        if not math.isfinite(reading.number):
            raise InvalidInput(f"the reading of {quoted(reading.name)} must be a finite number")
    for problem in report.problems:
        size = len(problem.name) + len(problem.value)
        check_size("a script's problem", size, 2 * limits.REASON_CHARACTERS, "characters")


def check_labels(owner: str, what: str, labels: tuple[Label, ...]) -> None:
    check_size(owner, len(labels), limits.LABELS, what, "use fewer")
    for label in labels:
        if len(label.name) > limits.NAME_CHARACTERS or not _LABEL_NAME.fullmatch(label.name):
            raise InvalidInput(
                f"{quoted(label.name)} can't name one of {owner}'s {what}: use 1 to "
                f"{limits.NAME_CHARACTERS} letters, digits, dots, dashes, slashes or underscores"
            )
        what_value = f"the value of {label.name}"
        check_size(what_value, len(label.value), limits.LABEL_CHARACTERS, "characters")


def _check_amounts(owner: str, amounts: tuple[Amount, ...]) -> None:
    check_size(owner, len(amounts), limits.LABELS, "resources", "use fewer")
    for each in amounts:
        if len(each.name) > limits.NAME_CHARACTERS or not RESOURCE_NAME.fullmatch(each.name):
            raise InvalidInput(
                f"{quoted(each.name)} can't name a resource: use 1 to {limits.NAME_CHARACTERS} "
                "lower-case letters, digits or underscores, and no digit first"
            )
        if each.name in RESERVED_NAMES:
            raise InvalidInput(
                f"{each.name} is one of XCE's own names: for CPUs, memory and GPUs, "
                "use --cpus, --mem and --gpus"
            )
        check_range(f"the amount of {each.name}", each.amount, 0, limits.AMOUNT)
    if len({each.name for each in amounts}) < len(amounts):
        raise InvalidInput(f"{owner} names a resource twice: give each once")


def check_worker(name: str, journal: str, facts: HostFacts) -> None:
    if len(name) > limits.HOST_NAME_CHARACTERS or not HOST_NAME.fullmatch(name):
        raise InvalidInput(
            f"a worker's name has 1 to {limits.HOST_NAME_CHARACTERS} letters, digits, dots, "
            "dashes or underscores: choose another with --name"
        )
    check_range("a worker's number of CPUs", facts.cpus, 0, limits.MILLICPUS // 1000)
    check_range("a worker's memory in bytes", facts.memory_bytes, 0, limits.MEMORY_BYTES)
    check_range("a worker's number of GPUs", facts.gpus, 0, limits.GPUS)
    check_range("a worker's swap in bytes", facts.swap_bytes, 0, limits.MEMORY_BYTES)
    check_range("a worker's temporary space", facts.temporary_bytes, 0, limits.MEMORY_BYTES)
    check_address(facts)
    check_labels("the worker", "labels", facts.labels)
    check_labels("the worker", "taints", facts.taints)
    _check_amounts("the worker", facts.resources)
    texts = {"journal id": journal, "type": facts.type, "model": facts.model}
    for what, text in (texts | {"user": facts.user, "enforcement": facts.enforcement}).items():
        check_size(f"the worker's {what}", len(text), limits.HOST_NAME_CHARACTERS, "characters")
        if _CONTROL_CHARACTER.search(text):
            raise InvalidInput(f"the worker's {what} holds a control character: remove it")


def check_inner_path(path: bytes) -> None:
    if (
        len(path) > limits.PATH_BYTES
        or b"\0" in path
        or path[:1] == b"/"
        or b".." in path.split(b"/")
    ):
        raise InvalidInput(
            f"{quoted(path)} is not a path within the job's directory. Give a relative one, "
            "without '..'."
        )
