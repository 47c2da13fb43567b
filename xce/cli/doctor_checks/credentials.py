"""Whether certificates and tokens are accepted, and for how much longer."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cryptography import x509

from xce.cli.doctor_checks.findings import Finding, ok, problem, skipped, warning
from xce.cli.doctor_checks.role_file import RoleFile
from xce.cli.doctor_checks.visits import Visit, answered, wall_ms
from xce.client.result_base import to_time
from xce.controller.core.credentials import CERTIFICATE_WARNING_MS, DAY_MS, TOKEN_WARNING_MS
from xce.model.errors import Status
from xce.model.messages import Expiry
from xce.net.certificates import CertifiedKey, load_authority

_NEW_AUTHORITY = "Replace it with `xce certificate add`, `use` and `retire`, or get the new `ca`."
_NEW_HTTPS = "Write a new api.toml with `xce token create --role api --output`, or use your own."
_NEW_TOKEN = "Have an admin make a new one with `xce token create`, and put it in place."


def check_certificates(file: RoleFile, visits: list[Visit]) -> Iterator[Finding]:
    if own := file.controller:
        yield _dates("ca", [load_authority(CertifiedKey(own.ca, own.ca_key))[0]], _NEW_AUTHORITY)
    else:
        yield _read("ca", file.cluster.ca, _NEW_AUTHORITY)
    if file.https_certificate:
        yield _read("tls_certificate", file.https_certificate, _NEW_HTTPS)
    # While it is being replaced the file has two, and only the controllers know which they show.
    for expiry in _expiries(visits):
        if expiry.what.endswith("certificate"):
            message = f"The certificate that they show expires {_on(to_time(expiry.at_ms))}."
            yield warning("controllers", message, _NEW_AUTHORITY)


def _read(key: str, text: str, fix: str) -> Finding:
    try:
        certificates = x509.load_pem_x509_certificates(text.encode())
    except (ValueError, x509.InvalidVersion):
        return problem(key, "It can't be read as a certificate.", "Copy the file again.")
    # Of a chain the first counts, and of several authorities any one will do.
    return _dates(key, certificates if key == "ca" else certificates[:1], fix)


def _dates(key: str, certificates: list[x509.Certificate], fix: str) -> Finding:
    latest = max(certificates, key=lambda each: each.not_valid_after_utc)
    begins, ends, now = latest.not_valid_before_utc, latest.not_valid_after_utc, to_time(wall_ms())
    if now < begins:
        return problem(key, f"It only becomes valid {_on(begins)}.", "Correct this host's date.")
    if now >= ends:
        return problem(key, f"It expired {_on(ends)}.", fix)
    if ends - now < timedelta(milliseconds=CERTIFICATE_WARNING_MS):
        return warning(key, f"It expires {_on(ends)}.", fix)
    return ok(key, f"It expires {_on(ends)}.")


def check_token(key: str, visits: list[Visit]) -> Iterator[Finding]:
    """`visits` were made with that token. An operator also hears of the daemons' tokens."""
    refusals = [each.refusal for each in visits if each.refusal]
    for refusal in refusals:
        if "may not vouch" in refusal.message:  # It is valid, and narrowed to other users.
            yield skipped(key, "It does not cover you, so run this as a user whom it does.")
            return
        if refusal.status in (Status.UNAUTHENTICATED, Status.FORBIDDEN):
            cause, _, advice = refusal.message.partition(": ")
            yield problem(key, _sentence(cause), _sentence(advice) if advice else _NEW_TOKEN)
            return
    if not answered(visits):
        reason = refusals[0].message if refusals else "no controller answered"
        yield skipped(key, f"It could not be judged: {reason}.")
        return
    soon = [each for each in _expiries(visits) if not each.what.endswith("certificate")]
    for expiry in soon:
        message = _sentence(f"{expiry.what} expires {_on(to_time(expiry.at_ms))}")
        yield warning(key, message, _NEW_TOKEN)
    if not soon:
        days = TOKEN_WARNING_MS // DAY_MS
        yield ok(key, f"It is accepted, and does not expire within {days} days.")


def _expiries(visits: list[Visit]) -> list[Expiry]:
    return list(dict.fromkeys(each for _, status in answered(visits) for each in status.expiries))


def _on(moment: datetime) -> str:
    return f"on {moment.astimezone(UTC):%Y-%m-%d at %H:%M} UTC"


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
