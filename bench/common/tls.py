"""A self-signed certificate, and a TLS client on memory buffers, so that `Connection` controls every read and write."""

import atexit
import shutil
import ssl
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from .constants import LOOPBACK_HOST, TIMEOUT_SECONDS
from .process import run_command


@cache
def get_identity_file() -> Path:
    """Returns a PEM file with a key and its self-signed certificate. The first call creates it."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    path = Path(directory, "identity.pem")
    key_options = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", str(path))
    name_options = ("-subj", "/CN=lastcall", "-addext", f"subjectAltName=IP:{LOOPBACK_HOST}")
    run_command(
        "openssl", "req", "-x509", *key_options, *name_options, "-out", str(path), timeout_seconds=TIMEOUT_SECONDS
    )
    return path


def get_server_settings() -> dict[str, str]:
    return {"TLS_CERT": str(get_identity_file()), "TLS_KEY": str(get_identity_file())}


@cache
def _get_context(protocol: str) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=get_identity_file())
    context.check_hostname = False  # Each service has its own address.
    context.set_alpn_protocols([protocol])
    return context


class TlsSession:
    def __init__(self, protocol: str) -> None:
        """`protocol` is the ALPN identifier."""
        self.received_close_notify = False
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = _get_context(protocol).wrap_bio(self._incoming, self._outgoing)

    def advance_handshake(self, ciphertext: bytes) -> tuple[bytes, bool]:
        """Returns the bytes to send, and whether the handshake is complete."""
        self._incoming.write(ciphertext)
        try:
            self._session.do_handshake()
        except ssl.SSLWantReadError:
            return self._outgoing.read(), False
        return self._outgoing.read(), True

    def encrypt(self, plaintext: bytes) -> bytes:
        """After close_notify it discards `plaintext`, so that the client still reads what preceded the close."""
        if self.received_close_notify:
            return b""
        self._session.write(plaintext)
        return self._outgoing.read()

    def decrypt(self, ciphertext: bytes) -> bytes:
        """Returns the plaintext of every record that is now complete."""
        self._incoming.write(ciphertext)
        plaintext = bytearray()
        with suppress(ssl.SSLWantReadError):
            while chunk := self._session.read(65536):
                plaintext += chunk
            self.received_close_notify = True
        return bytes(plaintext)
