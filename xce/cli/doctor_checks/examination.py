"""Runs every check that the settings at hand allow."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from xce.cli.doctor_checks import cgroups, clocks, credentials, disks, ports, versions
from xce.cli.doctor_checks.findings import Finding, problem, warning
from xce.cli.doctor_checks.role_file import RoleFile, check_role_file, read_role_file
from xce.cli.doctor_checks.visits import (
    VISIT_SECONDS,
    Visit,
    answered,
    ticket_of,
    visitor_as_controller,
    visitor_with_token,
)
from xce.client.address_book import AddressBook
from xce.model.errors import InvalidInput
from xce.net.client_search import SYSTEM_CLIENT_FILE, find_client_file

CHECKS = (
    "settings",
    "ports",
    "quorum",
    "clocks",
    "syncs",
    "certificates",
    "tokens",
    "versions",
    "cgroups",
)

_NO_CLUSTER = "No cluster is configured"

Report = dict[str, list[Finding]]


def examine(
    config: str | None, name: str | None, data_dir: Path | None, timeout_ms: int | None
) -> Report:
    """The findings of each check. `timeout_ms` is for each step of a visit to a controller."""
    report: Report = {check: [] for check in CHECKS}
    report["syncs"] += disks.check_directory(data_dir)
    report["cgroups"] += cgroups.check_host()
    file, report["settings"] = _find_file(config)
    visits: list[Visit] = []
    if file:
        visits = _examine_cluster(report, file, name, timeout_ms or int(VISIT_SECONDS * 1000))
    report["versions"] += versions.check_versions(visits)
    return report


def _find_file(config: str | None) -> tuple[RoleFile | None, list[Finding]]:
    is_configured = True
    try:
        path = find_client_file(config)
        if config is None and path == SYSTEM_CLIENT_FILE and not os.access(path, os.R_OK):
            path = None  # It is the admin's, and others log in.
        is_configured = path is not None
        file = read_role_file(path)
    except InvalidInput as error:
        message = " ".join(str(error).split())
        if is_configured:
            fix = "Correct that, or name another role file with --config."
            return None, [problem("--config", message, fix)]
        if message.startswith(_NO_CLUSTER):  # The rest lists the places that were searched.
            message = f"{_NO_CLUSTER}, and no worker here vouches for you."
        fix = "To check a cluster too, name any of its role files with --config."
        return None, [warning("--config", message, fix)]
    return file, list(check_role_file(file))


def _examine_cluster(
    report: Report, file: RoleFile, name: str | None, timeout_ms: int
) -> list[Visit]:
    seconds, person = timeout_ms / 1000, None
    if own := file.controller:
        visits = visitor_as_controller(file, seconds).visit_all(file.cluster.controllers)
        founders = {address: founder for founder, address in own.controllers.items()}
        for visit in visits:
            visit.name = visit.name or founders.get(visit.address, "")
        if name:
            report["ports"] += ports.check_own_port(own, name, visits)
    else:
        visits = []
        for key, token in (("token", file.cluster.token), ("host_token", ticket_of(file))):
            if token:
                found = _visit_with(file, token, name, seconds)
                report["tokens"] += credentials.check_token(key, found)
                visits = max(visits, found, key=_worth)
                if any(each.vitals for each in found):
                    person = replace(file.cluster, token=token, controllers=_answering(found))
    report["ports"] += ports.check_reach(visits)
    report["quorum"] += ports.check_quorum(visits)
    report["clocks"] += clocks.check_clocks(visits)
    report["syncs"] += disks.check_controllers_syncs(visits)
    report["certificates"] += credentials.check_certificates(file, visits)
    report["cgroups"] += cgroups.check_workers(person, timeout_ms)
    return visits


def _visit_with(file: RoleFile, token: str, name: str | None, seconds: float) -> list[Visit]:
    visitor = visitor_with_token(file, token, name, seconds)
    visits = visitor.visit_all(file.cluster.controllers)
    if not answered(visits):  # All that the file lists may have left the cluster.
        learned = AddressBook(file.cluster).addresses[len(file.cluster.controllers) :]
        visits += visitor.visit_all(learned)
    return visits


def _worth(visits: list[Visit]) -> tuple[int, int, int]:
    return len(answered(visits)), sum(each.vitals is not None for each in visits), len(visits)


def _answering(visits: Iterable[Visit]) -> tuple[str, ...]:
    return tuple(visit.address for visit, _ in answered(visits))
