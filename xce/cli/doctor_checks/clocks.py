"""How far each controller's clock is from this host's."""

from collections.abc import Iterator

from xce.cli.doctor_checks.findings import Finding, ok, problem, warning
from xce.cli.doctor_checks.visits import Visit, answered
from xce.cli.status import NOTABLE_SKEW_MS
from xce.model.tickets import EARLY_MS
from xce.model.units import format_duration


def check_clocks(visits: list[Visit]) -> Iterator[Finding]:
    found = [visit for visit, _ in answered(visits)]
    skews = [visit.skew_ms for visit in found]
    agree = len(found) > 1 and max(skews) - min(skews) < NOTABLE_SKEW_MS
    for visit in found:
        # A slow answer proves nothing about a clock.
        proven_ms = abs(visit.skew_ms) - visit.doubt_ms
        if proven_ms < NOTABLE_SKEW_MS:
            within = format_duration(abs(visit.skew_ms) + max(visit.doubt_ms, 1))
            yield ok(visit.subject, f"Its clock is within {within} of this host's.")
            continue
        amount = format_duration(round(abs(visit.skew_ms), -3))
        direction = "ahead of" if visit.skew_ms > 0 else "behind"
        message = f"Its clock is {amount} {direction} this host's."
        where = "this host, since the controllers agree" if agree else "its host and on this one"
        fix = f"Turn on time synchronisation, as with `timedatectl set-ntp true`, on {where}."
        if proven_ms < EARLY_MS:
            yield warning(visit.subject, message, fix)
        else:
            yield problem(visit.subject, f"{message} Logins without a token may fail.", fix)
