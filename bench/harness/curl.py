"""Sends one request with curl, which supports every server protocol and can stream a large body."""

from bench.common.constants import LOOPBACK_HOST, TIMEOUT_SECONDS
from bench.common.process import run_command
from bench.common.tls import get_identity_file

from .model import ServerProtocol


def uses_tls(protocol: ServerProtocol) -> bool:
    return protocol in ("tls", "http2-tls")


def make_url(protocol: ServerProtocol, port: int, target: str = "") -> str:
    return f"{'https' if uses_tls(protocol) else 'http'}://{LOOPBACK_HOST}:{port}{target}"


def run_curl(
    protocol: ServerProtocol, port: int, target: str, *options: str, timeout_seconds: int = TIMEOUT_SECONDS
) -> str:
    """Returns curl's stdout. Raises CheckError for an error status."""
    version = "--http2-prior-knowledge" if protocol.startswith("http2") else "--http1.1"
    tls_options = ["--cacert", str(get_identity_file())] if uses_tls(protocol) else []
    command = ["curl", "--disable", "--silent", "--show-error", "--fail", version, *tls_options, *options]
    return run_command(*command, make_url(protocol, port, target), timeout_seconds=timeout_seconds)
