"""Creates two network namespaces, joined by a link that delays packets and can drop them. It requires root.

The namespaces are anonymous and have no external route, so the kernel removes them when their last process exits.
"""

import ctypes
import fcntl
import multiprocessing
import os
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar, cast

from bench.common.errors import SetupError

from .packet_relay import PacketRelay

# RFC 5737 reserves these addresses for documentation. They exist only inside the namespaces.
SERVER_HOST, CLIENT_HOST = "192.0.2.1", "192.0.2.2"

_CLONE_NEWNET = 0x40000000
_TUNSETIFF = 0x400454CA
_IFF_TUN, _IFF_NO_PI = 0x1, 0x1000
_Result = TypeVar("_Result")
_libc = ctypes.CDLL(None, use_errno=True)


def _check_namespace_call(result: int) -> None:
    if result:
        raise SetupError(f"cannot create or enter a network namespace: {os.strerror(ctypes.get_errno())}")


def _open_descriptor(stack: ExitStack, path: str, flags: int = os.O_RDONLY) -> int:
    stack.callback(os.close, descriptor := os.open(path, flags))
    return descriptor


def _open_current_namespace(stack: ExitStack) -> int:
    return _open_descriptor(stack, "/proc/thread-self/ns/net")


@contextmanager
def _restore_namespace() -> Iterator[None]:
    with ExitStack() as stack:
        original_namespace = _open_current_namespace(stack)
        _check_namespace_call(
            _libc.setns(original_namespace, _CLONE_NEWNET)
        )  # Checks that it can return, before it leaves.
        try:
            yield
        finally:
            _check_namespace_call(_libc.setns(original_namespace, _CLONE_NEWNET))


def _move_to_new_namespace(stack: ExitStack, host: str, peer: str) -> int:
    """Returns the descriptor of the TUN device that is the namespace's only external interface."""
    _check_namespace_call(_libc.unshare(_CLONE_NEWNET))
    device = _open_descriptor(stack, "/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", b"slow", _IFF_TUN | _IFF_NO_PI))
    commands = f"link set lo up\naddress add {host} peer {peer} dev slow\nlink set slow txqueuelen 10000 up\n"
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    # The kernel would otherwise cache round-trip times from one service to the next.
    Path("/proc/sys/net/ipv4/tcp_no_metrics_save").write_text("1")
    return device


class Network:
    def __init__(self, server_namespace: int, relay: Connection) -> None:
        self._server_namespace = server_namespace
        self._relay = relay
        self._loss_rate = 0.0
        # The command prefix that enters the server's namespace.
        self.wrapper = ("nsenter", f"--net=/proc/{os.getpid()}/fd/{server_namespace}", "--")

    @property
    def loss_rate(self) -> float:
        """The probability that a packet is dropped, in each direction."""
        return self._loss_rate

    @loss_rate.setter
    def loss_rate(self, value: float) -> None:
        self._call_relay(PacketRelay.set_loss_rate, value)
        self._loss_rate = value

    def count_lossy_packets(self) -> tuple[int, int]:
        return self._call_relay(PacketRelay.count_lossy_packets)

    def count_acknowledged_bytes(self, client_port: int, server_port: int) -> int:
        """Returns how many of the client's bytes reached the server's socket while that was open."""
        return self._call_relay(PacketRelay.count_acknowledged_bytes, client_port, server_port)

    @contextmanager
    def enter_server_namespace(self) -> Iterator[None]:
        """Sockets created in the block stay in that namespace. It moves the whole thread, so do not await in it."""
        with _restore_namespace():
            _check_namespace_call(_libc.setns(self._server_namespace, _CLONE_NEWNET))
            yield

    def _call_relay(self, method: Callable[..., _Result], *arguments: float) -> _Result:
        self._relay.send((method, *arguments))
        return cast(_Result, self._relay.recv())


@contextmanager
def create_delayed_network(delay_seconds: float, seed: int) -> Iterator[Network]:
    """Moves this thread to the clients' namespace. `delay_seconds` applies to each direction."""
    with _restore_namespace(), ExitStack() as stack:
        server_device = _move_to_new_namespace(stack, SERVER_HOST, CLIENT_HOST)
        server_namespace = _open_current_namespace(stack)
        client_device = _move_to_new_namespace(stack, CLIENT_HOST, SERVER_HOST)
        relay = PacketRelay(server_device, client_device, delay_seconds, seed)
        parent_end, child_end = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=relay.run, args=(child_end, os.getpid()))
        process.start()
        child_end.close()
        stack.callback(process.join)
        stack.callback(process.kill)
        yield Network(server_namespace, parent_end)
