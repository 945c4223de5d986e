"""A TCP connection, with optional TLS, that reads only on demand, so that a client can stall or abort at any point."""

import asyncio
import select
import socket
import struct
import time
from collections import deque
from typing import Self

from .tls import TlsSession

Address = tuple[str, int]


class Connection:
    def __init__(self, connected_socket: socket.socket) -> None:
        # The seconds between two sends, or from the start of the handshake to the first, which bound the server's idle
        # time.
        self.last_send_interval = 0.0
        self.max_send_interval = 0.0
        # For each request with no complete response, the number of bytes that were sent over TCP before it.
        self.pending_request_offsets: deque[int] = deque()
        self.response_count = 0
        self._sent_byte_count = 0
        self._last_send_time = time.monotonic()
        self._tls: TlsSession | None = None
        self._socket = connected_socket
        self._input = bytearray()
        self._send_lock = asyncio.Lock()

    @classmethod
    async def open(cls, address: Address, *, has_small_window: bool = False) -> Self:
        """With `has_small_window`, small segments and a small receive buffer limit what the kernel buffers."""
        new_socket = socket.socket()
        connection = cls(new_socket)
        try:
            new_socket.setblocking(False)
            new_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if has_small_window:
                new_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
                new_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            await asyncio.get_running_loop().sock_connect(new_socket, address)
        except BaseException:
            connection.close()
            raise
        return connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # A cancelled wait unregisters only in a later loop iteration, when the descriptor may have been reused.
        if (descriptor := self._socket.fileno()) >= 0:
            asyncio.get_running_loop().remove_reader(descriptor)
            asyncio.get_running_loop().remove_writer(descriptor)
        self._socket.close()

    def reset(self) -> None:
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def local_port(self) -> int:
        return int(self._socket.getsockname()[1])

    def enable_keepalive_probes(self) -> None:
        """Without them, a client with nothing to retransmit would wait indefinitely if the server's RST is dropped."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 3)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)

    async def start_tls(self, protocol: str) -> None:
        """`protocol` is the ALPN identifier."""
        session, received = TlsSession(protocol), b""
        while True:
            output, is_complete = session.advance_handshake(received)
            if output:
                await self.send(output)
            if is_complete:
                break
            if not (received := await asyncio.get_running_loop().sock_recv(self._socket, 65536)):
                raise EOFError("the server closed the connection during the TLS handshake")
        self._tls = session

    def begin_requests(self, count: int = 1) -> None:
        """Records that the next `send` begins `count` requests."""
        self.pending_request_offsets += [self._sent_byte_count] * count

    def end_request(self) -> None:
        self.pending_request_offsets.popleft()
        self.response_count += 1

    async def send(self, data: bytes) -> None:
        async with self._send_lock:
            previous_time, self._last_send_time = self._last_send_time, time.monotonic()
            self.last_send_interval = self._last_send_time - previous_time
            self.max_send_interval = max(self.max_send_interval, self.last_send_interval)
            output = self._tls.encrypt(data) if self._tls else data
            self._sent_byte_count += len(output)
            await asyncio.get_running_loop().sock_sendall(self._socket, output)

    def is_readable(self) -> bool:
        """Returns true if input, a FIN or a RST has arrived. It does not wait or read."""
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(self._input or poller.poll(0))

    def poll_for_close(self) -> bool:
        """Returns true if a FIN, a RST or a TLS close_notify has arrived. It does not wait."""
        try:
            while self._buffer_input(self._socket.recv(65536)):
                pass
        except BlockingIOError:
            return self._has_close_notify()
        except ConnectionError:
            return True
        return True

    async def is_at_eof(self) -> bool:
        """Waits for input or EOF, and returns true for EOF."""
        return not self._input and not await self._receive()

    async def read(self, count: int) -> bytes:
        while len(self._input) < count:
            await self._receive_or_raise()
        data = bytes(self._input[:count])
        del self._input[:count]
        return data

    async def read_until(self, delimiter: bytes) -> bytes:
        """Returns the bytes that precede `delimiter`, and consumes the delimiter too."""
        while (index := self._input.find(delimiter)) < 0:
            await self._receive_or_raise()
        return (await self.read(index + len(delimiter)))[:index]

    async def discard_until_eof(self) -> None:
        """Reads and discards input until the server closes the connection."""
        while await self._receive():
            self._input.clear()
            await asyncio.sleep(0)

    async def _receive_or_raise(self) -> None:
        if not await self._receive():
            raise EOFError("the server closed the connection")

    async def _receive(self) -> bool:
        """Waits for more plaintext. Returns false if the server has closed instead."""
        previous_size = len(self._input)
        while len(self._input) == previous_size:
            if self._has_close_notify():
                return False
            if not self._buffer_input(await asyncio.get_running_loop().sock_recv(self._socket, 65536)):
                return False
        return True

    def _buffer_input(self, data: bytes) -> bool:
        """Returns false at EOF, where `data` is empty."""
        self._input += self._tls.decrypt(data) if self._tls else data
        return bool(data)

    def _has_close_notify(self) -> bool:
        return self._tls is not None and self._tls.received_close_notify
