"""Whether this program and the controllers are of one release."""

from collections.abc import Iterator

from xce.cli.doctor_checks.findings import Finding, ok, problem, warning
from xce.cli.doctor_checks.visits import Visit
from xce.model.errors import Status
from xce.model.version import RELEASE, STATE_VERSION

_UPGRADE_HERE = "Upgrade XCE on this host."


def check_versions(visits: list[Visit]) -> Iterator[Finding]:
    yield ok("this host", f"XCE {RELEASE}, which knows state version {STATE_VERSION}.")
    for visit in {each.subject: each for each in visits}.values():
        if visit.refusal and visit.refusal.status is Status.UNSUPPORTED:
            message = f"It refuses this release: {visit.refusal.message}."
            yield problem(visit.subject, message, _UPGRADE_HERE)
        if (status := visit.status) is None:
            continue
        message = f"XCE {status.release}, at state version {status.state_version}."
        if status.state_version > STATE_VERSION:
            yield problem(visit.subject, f"{message} That is newer than this host.", _UPGRADE_HERE)
        elif status.release != RELEASE:
            fix = "Install one release everywhere: controllers one at a time, then the rest."
            yield warning(visit.subject, f"{message} This host has another release.", fix)
        elif status.state_version < STATE_VERSION:
            fix = "Upgrade and start every controller. The cluster then moves on by itself."
            yield warning(visit.subject, f"{message} It could be at {STATE_VERSION}.", fix)
        else:
            yield ok(visit.subject, message)
