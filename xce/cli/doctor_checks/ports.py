"""Whether each controller can be reached, and whether together they have a primary."""

import errno
import socket
import ssl
from collections.abc import Iterator

from xce.cli.doctor_checks.findings import Finding, ok, problem, skipped, some_of, warning
from xce.cli.doctor_checks.visits import Visit, answered
from xce.client.core.survey import Sighting
from xce.client.health import HEALTHY, summarise
from xce.controller.listening_socket import bind
from xce.model.errors import Status
from xce.net.settings import ControllerSettings

# OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED.
_OUT_OF_DATE = (9, 10)
_OTHER_CLUSTER = (
    "Check the address, and use the file that `xce init` wrote for that cluster. "
    "If its certificate has been replaced, ask an admin for the new `ca`."
)


def check_reach(visits: list[Visit]) -> Iterator[Finding]:
    for visit in visits:
        if visit.error:
            yield problem(visit.subject, *_explain(visit, visit.error))
        elif visit.refusal and visit.refusal.status is Status.WRONG_CLUSTER:
            message = f"{visit.address} belongs to a cluster with another `cluster_id`."
            yield problem(visit.subject, message, _OTHER_CLUSTER)
        else:
            yield ok(visit.subject, f"{visit.address} answers, with this cluster's certificate.")


def _explain(visit: Visit, error: OSError) -> tuple[str, str]:
    address, reason = visit.address, error.strerror or str(error)
    if isinstance(error, socket.gaierror):
        return (
            f"The host of {address} can't be resolved: {reason}.",
            "Correct it in `controllers`, or add it to DNS or /etc/hosts.",
        )
    if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _OUT_OF_DATE:
        return (
            f"{address} is not trusted: {error.verify_message}.",
            "Check this host's date. If it is right, replace the certificate: `xce certificate`.",
        )
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{address} shows a certificate that is not this cluster's.", _OTHER_CLUSTER
    if isinstance(error, ConnectionRefusedError):
        return (
            f"Nothing listens on {address}.",
            f"Start the controller there, as with `systemctl start xce-controller@"
            f"{visit.name or 'NAME'}`. If it has been removed, take it out of `controllers`.",
        )
    if isinstance(error, ssl.SSLError | ConnectionError) and not visit.is_certified:
        return (
            f"What listens on {address} does not speak a controller's TLS: {reason}.",
            "Check the port, and that no proxy in between ends TLS.",
        )
    if visit.is_certified:
        return (
            f"{address} shook hands and then gave no status: {reason or 'no answer in time'}.",
            "See that controller's log. It may be overloaded, or not trust this file's `ca_key`.",
        )
    return (
        f"{address} can't be reached: {reason}.",
        "Check that its host is up, that no firewall drops the port, and that it is not frozen.",
    )


def check_own_port(own: ControllerSettings, name: str, visits: list[Visit]) -> Iterator[Finding]:
    listed = {each.name: each.address for _, status in answered(visits) for each in status.members}
    if not (address := listed.get(name) or own.controllers.get(name)):
        known = some_of(list(own.controllers | listed))
        fix = "Check --name, or first run `xce cluster add NAME=HOST:PORT`."
        yield problem(name, f"No controller has that name. There are {known}.", fix)
        return
    if any(
        (each.address, each.name, each.is_certified) == (address, name, True) for each in visits
    ):
        yield ok(name, f"{address} is held by {name} itself.")
        return
    try:
        bind(address).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            port = address.rpartition(":")[2]
            fix = f"Find it with `ss -ltnp sport = :{port}` and stop it, or choose another port."
            yield problem(name, f"{address} is held by a program that is not {name}.", fix)
        else:
            fix = "Run it on the host with that address, or bind another with --listen."
            yield warning(name, f"{address} can't be bound here: {error.strerror}.", fix)
    else:
        yield ok(name, f"{address} is free for {name} on this host.")


def check_quorum(visits: list[Visit]) -> Iterator[Finding]:
    if not (statuses := answered(visits)):
        yield skipped("controllers", "None gave its status, so all that needs one is left out.")
        return
    whole = summarise([Sighting(each.address, status) for each, status in statuses], 0)
    subject = whole.cluster or ""
    if whole.primary is None:
        fix = "Start or reconnect a majority of the controllers. A first start needs all of them."
        yield problem(subject, "There is no primary.", fix)
    elif whole.health == HEALTHY:
        yield ok(subject, f"Every controller follows {whole.primary}.")
    else:
        message = f"{whole.primary} is the primary, but not every controller votes and follows it."
        yield warning(subject, message, "See `xce ctrlstatus`, and that controller's log.")
    for visit, status in statuses:
        if status.fenced:
            message = f"It is fenced: {status.fenced_reason.rstrip('.')}."
            yield problem(visit.subject, message, "See its log, and that it can reach the others.")
