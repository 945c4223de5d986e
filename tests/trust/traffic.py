"""Mixed clients that never retry a request, and that reconnect until the service refuses the connection."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from bench.common import http1, websocket
from bench.common.connection import Address, Connection
from bench.common.errors import FAILURES, CheckError, describe_error, expect_equal
from bench.common.websocket import Opcode

from . import http2
from .accounting import JOB, ORDER, ClientCounts
from .constants import IDLE_GRACE_SECONDS
from .network import Network
from .transactions import PAYLOAD

# The pause between the requests of a sparse keep-alive client. Most values exceed IDLE_GRACE_SECONDS.
MIN_THINK_SECONDS, MAX_THINK_SECONDS = 0.4, 1.5
# How far a sparse client can overrun its pause before a failure is attributed to this machine.
_MAX_SCHEDULING_DELAY_SECONDS = 0.25


@dataclass
class Traffic:
    address: Address
    random: Random
    counts: ClientCounts
    # The maximum time between a response and a busy client's next request.
    max_pause_seconds: float
    uses_tls: bool
    uses_proxy: bool
    # This is None on loopback.
    network: Network | None
    is_stopping: bool = False
    # SIGINT skips the wait for sparse clients.
    is_interrupted: bool = False

    @property
    def has_packet_loss(self) -> bool:
        return self.network is not None and self.network.loss_rate > 0

    async def run_client(self, client: "Client", *, reconnect: bool = True) -> None:
        try:
            while await self._run_connection(client) and reconnect:
                await self.pause()
        except FAILURES as error:
            self.counts.errors.append(f"{client.__name__}: {describe_error(error)}")

    async def pause(self) -> None:
        await asyncio.sleep(self.random.uniform(0, self.max_pause_seconds))

    def generate_request_lines(self, count: int) -> list[str]:
        routes = ("GET /plaintext", "GET /work", ORDER, JOB)
        return [f"{self.random.choice(routes)}?delay={self.random.choice((0, 0, 1, 5, 20))}" for _ in range(count)]

    def record_response(self, connection: Connection, request_line: str, status: int) -> None:
        connection.end_request()
        self.counts.record_response(request_line, status)

    async def send_requests(self, connection: Connection, lines: list[str], *headers: str) -> bool:
        """Sends the requests in one segment, so each must get a response. Returns true if the connection stays open."""
        connection.begin_requests(len(lines))
        await connection.send(
            b"".join(http1.encode_request(line, *headers, body=b"{}" * line.startswith("POST")) for line in lines)
        )
        for line in lines:
            response = await http1.read_response(connection)
            self.record_response(connection, line, response.status)
        return not response.closes_connection

    async def _run_connection(self, client: "Client") -> bool:
        """Returns false if the connection was refused during the stop."""
        try:
            connection = await Connection.open(self.address)
        except ConnectionRefusedError:
            if not self.is_stopping:
                raise
            self.counts.refused_connections += 1
            return False
        except ConnectionResetError:
            if not self.has_packet_loss:
                raise
            self.counts.failed_without_request += 1
            return True
        with connection:
            try:
                if self.has_packet_loss:
                    connection.enable_keepalive_probes()
                if self.uses_tls:
                    await connection.start_tls("h2" if client is run_http2_streams else "http/1.1")
                await client(self, connection)
            except (ConnectionError, EOFError) as error:
                if not self._allow_failure(client, connection):
                    raise
                self._record_failure(connection, error)
        return True

    def _allow_failure(self, client: "Client", connection: Connection) -> bool:
        is_sparse = client is run_sparse_keep_alive
        if self.has_packet_loss or (is_sparse and self.is_interrupted):
            return True
        # No client intends to be idle for so long, but a busy machine can delay it.
        if is_sparse and connection.response_count > 0:
            is_late = connection.last_send_interval >= MAX_THINK_SECONDS + _MAX_SCHEDULING_DELAY_SECONDS
        else:
            is_late = connection.max_send_interval >= IDLE_GRACE_SECONDS
        self.counts.late_sends += is_late
        return is_late

    def _record_failure(self, connection: Connection, error: Exception) -> None:
        offsets = connection.pending_request_offsets
        self.counts.uncertain_requests += len(offsets)
        if not offsets:
            self.counts.failed_without_request += 1
        elif (
            self.network
            and not isinstance(error, http2.RefusedStreamError)
            and self.network.count_acknowledged_bytes(connection.local_port, self.address[1]) > offsets[0]
        ):
            self.counts.failed_after_arrival += 1
        else:
            self.counts.failed_before_arrival += 1


Client = Callable[[Traffic, Connection], Awaitable[None]]


async def _repeat_requests(traffic: Traffic, connection: Connection, pipeline_depth: int) -> None:
    while await traffic.send_requests(connection, traffic.generate_request_lines(pipeline_depth)):
        await traffic.pause()


async def run_keep_alive(traffic: Traffic, connection: Connection) -> None:
    await _repeat_requests(traffic, connection, 1)


async def run_sparse_keep_alive(traffic: Traffic, connection: Connection) -> None:
    """Like a connection pool, it discards a connection if the close has arrived by the time of the next request."""
    while True:
        send_time = time.monotonic() + traffic.random.uniform(MIN_THINK_SECONDS, MAX_THINK_SECONDS)
        is_reusable = await traffic.send_requests(connection, traffic.generate_request_lines(1))
        await asyncio.sleep(send_time - time.monotonic())
        if not is_reusable or connection.poll_for_close():
            return


async def run_pipeline(traffic: Traffic, connection: Connection) -> None:
    await _repeat_requests(traffic, connection, traffic.random.randint(2, 6))


async def run_continuous_pipeline(traffic: Traffic, connection: Connection) -> None:
    """Sends without waiting. Requests after the last response are not counted, so no handler may run for them."""
    sent_lines: asyncio.Queue[str] = asyncio.Queue()

    async def send_continuously() -> None:
        with suppress(ConnectionError):
            while True:
                sent_lines.put_nowait(line := traffic.generate_request_lines(1)[0])
                connection.begin_requests()
                await connection.send(http1.encode_request(line))
                await traffic.pause()

    sender = asyncio.create_task(send_continuously())
    try:
        while True:
            response = await http1.read_response(connection)
            traffic.record_response(connection, await sent_lines.get(), response.status)
            if response.closes_connection:
                return
    finally:
        sender.cancel()


async def run_download(traffic: Traffic, connection: Connection) -> None:
    line = traffic.random.choice(("GET /bytes?n=60000", "GET /download?n=60000"))
    await traffic.send_requests(connection, [line], http1.CLOSE)


async def run_single_request(traffic: Traffic, connection: Connection) -> None:
    await traffic.send_requests(connection, traffic.generate_request_lines(1), http1.CLOSE)


async def run_delayed_request(traffic: Traffic, connection: Connection) -> None:
    await traffic.pause()
    await run_single_request(traffic, connection)


async def run_split_request(traffic: Traffic, connection: Connection) -> None:
    request = http1.encode_request(ORDER, http1.CLOSE, body=PAYLOAD)
    split_index = traffic.random.choice((1, 30, len(request) - 1))
    connection.begin_requests()
    await connection.send(request[:split_index])
    await traffic.pause()
    await connection.send(request[split_index:])
    traffic.record_response(connection, ORDER, (await http1.read_response(connection)).status)


async def run_http2_streams(traffic: Traffic, connection: Connection) -> None:
    client = http2.Client(connection)
    while not client.received_goaway:
        lines = traffic.generate_request_lines(traffic.random.randint(1, 6))
        connection.begin_requests(len(lines))
        streams = await client.open_streams(*lines)
        try:
            await client.wait_for_streams()
        finally:
            for stream in (stream for stream in streams if stream.id not in client.active_streams):
                expect_equal("the RST_STREAM code of a stream", stream.reset_code, None)
                traffic.record_response(connection, stream.request_line, stream.status)
        await traffic.pause()
    while not await connection.is_at_eof():
        await client.process_next_frame()


async def run_event_stream(traffic: Traffic, connection: Connection) -> None:
    connection.begin_requests()
    response = await http1.send_request(connection, "GET /events", "Accept: text/event-stream")
    expect_equal("the status of a subscription", response.status, 200)
    last_line = response.body.rstrip().rpartition(b"\n")[2]
    if not last_line.startswith(b"retry: ") and not (traffic.uses_proxy and response.body.endswith(b"\n\n")):
        raise CheckError(f"a subscription ended with {response.body[-40:]!r}, expected a retry field")
    # A subscription that begins during the drain gets only the retry field, and is counted as rejected.
    traffic.record_response(connection, "GET /events", 503 if "content-length" in response.headers else 200)


async def run_websocket(traffic: Traffic, connection: Connection) -> None:
    connection.begin_requests()
    traffic.record_response(connection, "GET /ws", status := await websocket.upgrade(connection))
    if status != 101:
        return
    while True:
        message = traffic.random.randbytes(16)
        await connection.send(websocket.encode_frame(Opcode.BINARY, message))
        if (reply := await websocket.read_frame(connection)) != (Opcode.BINARY, message):
            break
        await traffic.pause()
    traffic.counts.unechoed_messages += 1
    expect_equal("the last frame", reply, (Opcode.CLOSE, websocket.GOING_AWAY))
    await connection.send(websocket.encode_frame(*reply))
    expect_equal("whether the server closed after the closing handshake", await connection.is_at_eof(), True)


def make_request_client(line: str) -> Client:
    async def run_fixed_request(traffic: Traffic, connection: Connection) -> None:
        await traffic.send_requests(connection, [line], http1.CLOSE)

    return run_fixed_request


MIXED_CLIENTS: tuple[Client, ...] = (
    run_keep_alive,
    run_keep_alive,
    run_pipeline,
    run_continuous_pipeline,
    run_download,
    run_single_request,
    run_single_request,
    run_delayed_request,
    run_split_request,
    run_http2_streams,
    run_event_stream,
    run_websocket,
)
SPARSE_CLIENTS: tuple[Client, ...] = (run_sparse_keep_alive,) * 30
