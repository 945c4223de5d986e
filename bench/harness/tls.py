"""Verifies that every server is measured with the same cipher suite."""

import socket
import ssl

from bench.common.constants import LOOPBACK_HOST, TIMEOUT_SECONDS
from bench.common.errors import CheckError
from bench.common.tls import get_identity_file

# This is OpenSSL's preferred suite, and therefore wrk's. It exists only in TLS 1.3.
CIPHER = "TLS_AES_256_GCM_SHA384"


def verify_cipher(port: int) -> None:
    with (
        socket.create_connection((LOOPBACK_HOST, port), TIMEOUT_SECONDS) as tcp_socket,
        ssl.create_default_context(cafile=get_identity_file()).wrap_socket(
            tcp_socket, server_hostname=LOOPBACK_HOST
        ) as tls_socket,
    ):
        if not (cipher := tls_socket.cipher()) or cipher[0] != CIPHER:
            raise CheckError(f"the cipher suite is {cipher}, not {CIPHER}")
