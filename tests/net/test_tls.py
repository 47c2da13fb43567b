import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from xce.net.certificates import create_authority
from xce.net.settings import ControllerSettings
from xce.net.tls import certified_name, client_context, controller_contexts


def new_cluster():
    authority = create_authority("ab" * 16)
    return ControllerSettings("lab", "ab" * 16, {}, authority.certificate, authority.key, {})


def shake_hands(listening, dialling, host=None):
    """Return the certificates that the listener and the dialler saw."""
    near, far = socket.socketpair()
    near.settimeout(30)
    far.settimeout(30)

    def serve():
        with listening.wrap_socket(far, server_side=True) as connection:
            seen = connection.getpeercert()
            connection.sendall(b"!")
            return seen

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        with dialling.wrap_socket(near, server_hostname=host) as connection:
            assert connection.recv(1) == b"!"
            assert connection.version() == "TLSv1.3"
            assert not connection.session.has_ticket
            return served.result(), connection.getpeercert()


@pytest.mark.parametrize("memfd", [True, False])
def test_controllers_know_each_other_by_name(monkeypatch, memfd):
    if not memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    cluster = new_cluster()
    listening, _ = controller_contexts(cluster, "c1", "node1:7301")
    _, dialling = controller_contexts(cluster, "c2", "node2:7301")
    assert list(map(certified_name, shake_hands(listening, dialling))) == ["c2", "c1"]


def test_a_client_has_no_name_and_trusts_one_authority():
    cluster = new_cluster()
    listening, _ = controller_contexts(cluster, "c1", "node1:7301")
    context = client_context(cluster.ca)
    assert list(map(certified_name, shake_hands(listening, context))) == [None, "c1"]
    assert context.cert_store_stats()["x509_ca"] == 1
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(listening, client_context(new_cluster().ca))


def test_another_clusters_controller_is_refused():
    cluster = new_cluster()
    listening, _ = controller_contexts(cluster, "c1", "node1:7301")
    _, stranger = controller_contexts(new_cluster(), "c2", "node2:7301")
    stranger.verify_mode = ssl.CERT_NONE
    with pytest.raises(ssl.SSLError, match="ALERT"):
        shake_hands(listening, stranger)


def test_older_tls_is_refused():
    cluster = new_cluster()
    old = ssl.create_default_context(cadata=cluster.ca)
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        shake_hands(controller_contexts(cluster, "c1", "node1:7301")[0], old, "node1")


@pytest.mark.parametrize(
    ("address", "host"),
    [("node1.example:1", "node1.example"), ("127.0.0.2:1", "127.0.0.2"), ("[::1]:1", "::1")],
)
def test_a_strict_third_party_client_can_check_the_host(address, host):
    cluster = new_cluster()
    listening, _ = controller_contexts(cluster, "c1", address)
    strict = ssl.create_default_context(cadata=cluster.ca)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    _, certificate = shake_hands(listening, strict, host)
    yesterday = datetime.now(UTC) - timedelta(days=1)
    assert ssl.cert_time_to_seconds(certificate["notBefore"]) < yesterday.timestamp()
    assert certificate["notAfter"] == strict.get_ca_certs()[0]["notAfter"]
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(listening, strict, "other.example")


def test_clients_do_not_load_cryptography():
    code = "import sys, xce.net.tls; print('cryptography' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
