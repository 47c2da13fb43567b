"""Spells a job and a service's rules as the keys of a file, to show them and to compare them.

Each function gives dotted keys with their values in TOML, and leaves out those at their defaults.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from xce.client.result_base import label_texts, to_cpus
from xce.client.results import constraint_text
from xce.model.health import HealthCheck
from xce.model.jobs import JobSpec, Remote
from xce.model.launch import Container
from xce.model.services import ServiceRules
from xce.model.signals import signal_name, spell_aimed, split_aimed
from xce.model.units import format_duration, format_size
from xce.model.values import Label


def job_keys(job: JobSpec) -> dict[str, str]:
    keys = _spelled(_job_values(job), _job_values(JobSpec()))
    if check := job.health:
        keys |= _spelled(_health_values(check), _health_values(HealthCheck()))
    return keys


def rule_keys(rules: ServiceRules) -> dict[str, str]:
    return _spelled(_rule_values(rules), _rule_values(ServiceRules()))


def _spelled(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, str]:
    return {key: _toml(value) for key, value in values.items() if value != defaults.get(key)}


def _toml(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return msgspec.json.encode(value).decode()


def _within(table: str, pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    return {
        f"{table}.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _toml(name)}": value
        for name, value in pairs
    }


def _labels(table: str, labels: Iterable[Label]) -> dict[str, object]:
    return _within(table, ((label.name, label.value) for label in labels))


def _command(prefix: str, arguments: tuple[bytes, ...]) -> dict[str, object]:
    if len(arguments) == 3 and arguments[:2] == (b"/bin/sh", b"-c"):
        return {f"{prefix}shell": arguments[2]}
    return {f"{prefix}command": arguments}


def _job_values(job: JobSpec) -> dict[str, object]:
    container, remote = job.container or Container(""), job.remote or Remote()
    variables = (entry.partition(b"=") for entry in job.environment.split(b"\0") if entry)
    name = signal_name(split_aimed(job.warning_signal)[0])
    signal = spell_aimed(job.warning_signal, name and name.removeprefix("SIG"))
    return {
        **({"command": job.arguments} if job.script else _command("", job.arguments)),
        "script": job.script,
        "cwd": job.directory,
        **_within("env", ((name.decode(errors="replace"), text) for name, _, text in variables)),
        "description": job.description,
        **_labels("labels", job.labels),
        "set": job.job_set,
        "queue": job.queue,
        "project": job.project,
        "priority": job.priority,
        "tier": job.tier.name.lower(),
        "cpus": to_cpus(job.millicpus),
        "mem": format_size(job.memory_bytes, exact=True),
        "gpus": job.gpus,
        **_within("resources", ((each.name, each.amount) for each in job.resources)),
        "require": job.require,
        "tolerate": label_texts(job.tolerations),
        "constraints": [constraint_text(each) for each in job.constraints if not each.limit],
        **_within("max_per", ((each.label, each.limit) for each in job.constraints if each.limit)),
        "dedicated": job.dedicated,
        "ports": job.ports,
        "tasks": job.minimum_tasks
        if job.minimum_tasks == job.maximum_tasks
        else f"{job.minimum_tasks}-{job.maximum_tasks}",
        "array": _array_text(job),
        "time": format_duration(job.time_limit_ms),
        "warn": f"{signal}@{format_duration(job.warning_ms)}",
        "retries": job.retries,
        "retry_mem": job.retry_memory_percent / 100,
        "checkpoint_method": job.checkpoint_method,
        "pre_exec": job.pre_exec,
        "post_exec": job.post_exec,
        "output": job.output,
        "error": job.error,
        "overwrite": job.overwrite.name.lower(),
        "dialect": job.dialect.name.lower(),
        "on_partition": job.on_partition.name.lower(),
        "partition_delay": format_duration(job.partition_delay_ms),
        "fetch": [{key: item for key, item in asdict(each).items() if item} for each in job.fetch],
        "image": container.image,
        "launcher": container.launcher,
        "volumes": [
            b":".join((each.source, each.target, b"rw" if each.writable else b"ro"))
            for each in container.volumes
        ],
        "launcher_options": label_texts(container.parameters),
        "namespace": remote.namespace,
        **_labels("annotations", remote.annotations),
        "expose": remote.expose,
        "executor_spec": remote.spec,
    }


def _array_text(job: JobSpec) -> str:
    if not job.array:
        return ""
    from xce.model.index_ranges import format_array

    return format_array(job.array, job.array_cap)


def _health_values(check: HealthCheck) -> dict[str, object]:
    return {
        **_command("health.", check.command),
        "health.port": check.port,
        "health.path": check.path,
        "health.interval": format_duration(check.interval_ms),
        "health.timeout": format_duration(check.timeout_ms),
        "health.failures": check.failures,
        "health.grace": format_duration(check.grace_ms),
    }


def _rule_values(rules: ServiceRules) -> dict[str, object]:
    return {
        "minimum": rules.minimum,
        "contact": rules.contact,
        **_labels("metadata", rules.metadata),
        **_labels("links", rules.links),
        "restart.stable": format_duration(rules.stable_ms),
        "restart.first_delay": format_duration(rules.first_delay_ms),
        "restart.longest_delay": format_duration(rules.longest_delay_ms),
    }
