"""The cluster's private certificate authority, and the certificates of its daemons."""

import ipaddress
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from xce.model.errors import InvalidInput

LIFETIME = timedelta(days=20 * 365)
BACKDATING = timedelta(days=7)  # For hosts whose clocks are behind.


class CertifiedKey(NamedTuple):
    """A certificate and its private key, as PEM text."""

    certificate: str
    key: str

    def __repr__(self) -> str:
        return "CertifiedKey(...)"


def create_authority(cluster_id: str, lifetime: timedelta = LIFETIME) -> CertifiedKey:
    key = ec.generate_private_key(ec.SECP256R1())
    # The spaces keep it apart from every controller's name, and the number from its successors'.
    subject = _subject(f"XCE cluster {cluster_id[:32]} {x509.random_serial_number() % 10**9}")
    now = datetime.now(UTC)
    certificate = (
        _builder(subject, key, now - BACKDATING, now + lifetime)
        .issuer_name(subject)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    return _as_text(certificate, key)


def issue_controller_certificate(authority: CertifiedKey, name: str, host: str) -> CertifiedKey:
    """Certify a fresh key. It names the host for other programs; XCE checks only the issuer."""
    issuer, issuer_key = load_authority(authority)
    key = ec.generate_private_key(ec.SECP256R1())
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key())
    certificate = (
        # With the authority's own dates, this host's clock plays no part.
        _builder(_subject(name), key, issuer.not_valid_before_utc, issuer.not_valid_after_utc)
        .issuer_name(issuer.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(authority=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectAlternativeName(_host_names(host)), critical=False)
        .add_extension(issuer_id, critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    return _as_text(certificate, key)


def create_https_certificate(hosts: Iterable[str]) -> CertifiedKey:
    """For `xce api`. It signs itself, since all that the authority signs is a controller."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _subject(f"XCE API {x509.random_serial_number() % 10**9}")
    names = dict.fromkeys(
        name for host in (*hosts, "127.0.0.1", "::1") for name in _host_names(host)
    )
    now = datetime.now(UTC)
    certificate = (
        _builder(subject, key, now - BACKDATING, now + LIFETIME)
        .issuer_name(subject)
        # Whoever trusts it must not thereby trust its key to vouch for other sites.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(authority=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    return _as_text(certificate, key)


def load_authority(
    authority: CertifiedKey,
) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    """The first of its keys, with the one of its certificates that goes with that."""
    advice = "Copy the file again from where `xce init` wrote it."
    try:
        certificates = x509.load_pem_x509_certificates(authority.certificate.encode())
        public_keys = [certificate.public_key() for certificate in certificates]
        first = "".join(split_pem(authority.key)[:1])
        key = serialization.load_pem_private_key(first.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise InvalidInput(f"this is not a whole certificate and key in PEM. {advice}") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() not in public_keys:
        raise InvalidInput(f"this is not the key of the certificate in `ca`. {advice}")
    return certificates[public_keys.index(key.public_key())], key


def signer_of(authority: CertifiedKey) -> CertifiedKey:
    return _as_text(*load_authority(authority))


def expiry_ms(authority: CertifiedKey) -> int:
    return int(load_authority(authority)[0].not_valid_after_utc.timestamp() * 1000)


def split_pem(text: str) -> list[str]:
    return re.findall(r"-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----\n?", text)


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _host_names(host: str) -> list[x509.GeneralName]:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return [x509.DNSName(host.rstrip("."))]
    return [x509.IPAddress(address), *([x509.DNSName("localhost")] if address.is_loopback else [])]


def _as_text(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> CertifiedKey:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return CertifiedKey(certificate.public_bytes(pem).decode(), private.decode())
