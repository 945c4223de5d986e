"""A process that forwards packets between two TUN devices, with delay and random loss.

It also reads the server's TCP acknowledgements before any is dropped, which shows whether a request reached an open
socket. A socket that is open, or that is closed with unread input, acknowledges what it has received. Data that arrives
after the close gets a RST with no ACK flag.
"""

import os
import select
import struct
import time
from collections import deque
from dataclasses import dataclass
from multiprocessing.connection import Connection
from random import Random

_SYN, _ACK = 0x02, 0x10
_IPPROTO_TCP = 6


@dataclass
class _Flow:
    first_sequence_number: int
    acknowledged_byte_count: int = 0


class PacketRelay:
    def __init__(self, server_device: int, client_device: int, delay_seconds: float, seed: int) -> None:
        self._server_device = server_device
        self._client_device = client_device
        self._delay_seconds = delay_seconds
        self._random = Random(seed)
        self._loss_rate = 0.0
        self._dropped_count = 0
        self._lossy_packet_count = 0
        # The key is the client port and the server port.
        self._flows: dict[tuple[int, int], _Flow] = {}
        self._queue: deque[tuple[float, int, bytes]] = deque()

    def run(self, control: Connection, parent_pid: int) -> None:
        """Each message on `control` is a method of this class and its arguments. The reply is the result."""
        while os.getppid() == parent_pid:
            timeout = max(0, self._queue[0][0] - time.monotonic()) if self._queue else 1
            devices = [self._server_device, self._client_device]
            readable = select.select([*devices, control.fileno()], [], [], timeout)[0]
            for device in set(devices).intersection(readable):
                self._receive_packet(device)
            if control.fileno() in readable:
                method, *arguments = control.recv()
                control.send(method(self, *arguments))
            while self._queue and self._queue[0][0] <= time.monotonic():
                os.write(*self._queue.popleft()[1:])

    def set_loss_rate(self, loss_rate: float) -> None:
        self._loss_rate = loss_rate

    def count_lossy_packets(self) -> tuple[int, int]:
        """Returns the number of dropped packets, and of all packets that arrived while the loss rate was above 0."""
        return self._dropped_count, self._lossy_packet_count

    def count_acknowledged_bytes(self, client_port: int, server_port: int) -> int:
        return self._flows[client_port, server_port].acknowledged_byte_count

    def _receive_packet(self, device: int) -> None:
        packet = os.read(device, 65536)
        is_from_server = device == self._server_device
        if is_from_server:
            self._record_acknowledgement(packet)
        self._lossy_packet_count += self._loss_rate > 0
        if self._random.random() < self._loss_rate:
            self._dropped_count += 1
            return
        destination = self._client_device if is_from_server else self._server_device
        self._queue.append((time.monotonic() + self._delay_seconds, destination, packet))

    def _record_acknowledgement(self, packet: bytes) -> None:
        version, header_words = divmod(packet[0], 16)
        if version != 4 or packet[9] != _IPPROTO_TCP:
            return
        server_port, client_port, acknowledgement, flags = struct.unpack_from("!HH4xIxB", packet, 4 * header_words)
        if flags & _SYN:
            self._flows[client_port, server_port] = _Flow(acknowledgement)
        elif flags & _ACK and (flow := self._flows.get((client_port, server_port))):
            flow.acknowledged_byte_count = (acknowledgement - flow.first_sequence_number) % 2**32
