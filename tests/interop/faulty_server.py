"""A server that passes every check of `lastcall drill`, unless its argument names a fault.

It is in Python because Node.js cannot close a listener without resetting its accept queue. Each complete response
appends one byte to the file that RESPONSE_COUNT_FILE names.
"""

import base64
import hashlib
import itertools
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from io import BufferedReader

FAULT = sys.argv[1]
IDLE_GRACE = float(os.environ.get("IDLE_GRACE", "0.5"))
DRAIN_TIMEOUT = float(os.environ.get("DRAIN_TIMEOUT", "8"))
LAME_DUCK = float(os.environ.get("LAME_DUCK", "0"))
SO_BINDTOIFINDEX = 62
DATA, HEADERS, SETTINGS, GOAWAY = 0, 1, 4, 7

response_count_fd = os.open(os.environ.get("RESPONSE_COUNT_FILE", os.devnull), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
request_counter = itertools.count()
# The pipe becomes readable at the first signal, and is never drained.
stop_read_fd, stop_write_fd = os.pipe2(os.O_NONBLOCK)


def wait_for_stop(timeout: float = 60) -> bool:
    """Returns True if a signal has arrived, or arrives within `timeout` seconds."""
    return bool(select.select([stop_read_fd], [], [], timeout)[0])


def is_stopping() -> bool:
    return wait_for_stop(0)


def send_response(connection: socket.socket, data: bytes) -> None:
    connection.sendall(data)
    os.write(response_count_fd, b".")


def wait_for_request(connection: socket.socket) -> bool:
    """Returns False if `connection` stays idle for the grace period after the signal."""
    select.select([connection.fileno(), stop_read_fd], [], [])
    grace_period = {"closes-idle-immediately": 0, "waits-for-idle": None}.get(FAULT, IDLE_GRACE)
    return bool(select.select([connection], [], [], grace_period)[0])


def stream_events(connection: socket.socket) -> None:
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    connection.sendall(b"9\r\ndata: 1\n\n\r\n7\r\n: ping\n\r\n")
    wait_for_stop()
    if FAULT == "never-ends-streams":
        time.sleep(60)
    if FAULT == "splits-an-event":
        connection.sendall(b"7\r\ndata: 2\r\n")
    if FAULT != "drops-streams":
        send_response(connection, b"0\r\n\r\n")


def serve_websocket(connection: socket.socket, reader: BufferedReader, key: bytes) -> None:
    accept_key = base64.b64encode(hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
    connection.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
    connection.sendall(
        b"Sec-WebSocket-Accept: " + accept_key + b"\r\n\r\n\x82\x7e\x01\x00" + b"\x88" * 256 + b"\x89\x00"
    )
    got_pong = reader.read(6).startswith(b"\x8a\x80")
    wait_for_stop()
    if got_pong and FAULT != "drops-streams":
        send_response(connection, b"\x88\x02" + struct.pack(">H", 1011 if FAULT == "closes-with-an-error" else 1001))
        reader.read(8)


def encode_frame(frame_type: int, flags: int, stream_id: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | frame_type, flags, stream_id) + payload


def serve_http2(connection: socket.socket) -> None:
    connection.recv(24, socket.MSG_WAITALL)
    connection.sendall(encode_frame(SETTINGS, 0, 0))
    last_stream_id = 0
    while not is_stopping() and (head := connection.recv(9, socket.MSG_WAITALL)):
        size_and_type, flags, stream_id = struct.unpack(">IBI", head)
        if size := size_and_type >> 8:
            connection.recv(size, socket.MSG_WAITALL)
        if size_and_type & 0xFF in (DATA, HEADERS) and flags & 1:
            send_response(connection, encode_frame(HEADERS, 5, last_stream_id := stream_id, b"\x88"))
    if FAULT == "overstates-last-stream-id":
        select.select([connection], [], [])
        connection.sendall(encode_frame(GOAWAY, 0, 0, struct.pack(">II", last_stream_id + 2, 0)))
    elif FAULT != "sends-no-goaway":
        connection.sendall(encode_frame(GOAWAY, 0, 0, struct.pack(">II", last_stream_id, 0)))


def serve_request(connection: socket.socket, reader: BufferedReader) -> bool:
    """Serves one HTTP/1.1 request. Returns True if the connection stays open."""
    if FAULT == "drops-half-sent" and b"\r\n\r\n" not in reader.peek() and wait_for_stop():
        return False
    lines = []
    while (line := reader.readline()).strip():
        lines.append(line.strip())
    if not line:
        return False
    method, path, _ = lines[0].split()
    fields = dict(line.split(b": ", 1) for line in lines[1:])
    size = int(fields.get(b"Content-Length", 0))
    if FAULT == "abandons-requests" and (size or path == b"/slow") and wait_for_stop():
        return False
    body = reader.read(size)

    status = 200
    if path == b"/events":
        stream_events(connection)
        return False
    if path == b"/ws":
        serve_websocket(connection, reader, fields[b"Sec-WebSocket-Key"])
        return False
    if path == b"/slow":
        wait_for_stop()
        time.sleep(0.1)
        status = {"responds-502": 502, "responds-503": 503}.get(FAULT, 200)
    if FAULT == "rejects-load" and next(request_counter) > 0:
        status = 503
    if path == b"/ready" and is_stopping() and FAULT != "stays-ready":
        status = 503
    if path == b"/strict":
        actual_request = (method, fields[b"Host"], fields.get(b"X-One"), fields.get(b"X-Two"), body)
        status = 200 if actual_request == (b"PUT", b"shop.test", b"1", b"a: b", b"order") else 500

    keep_alive = not is_stopping() and fields.get(b"Connection") != b"close"
    head = b"HTTP/1.1 %d OK\r\nContent-Length: 2\r\n%s\r\n" % (status, b"" if keep_alive else b"Connection: close\r\n")
    if FAULT == "omits-content-length":
        head, keep_alive = b"HTTP/1.0 200 OK\r\n\r\n", False
    if FAULT == "closes-after-each-response":  # The response and the FIN arrive together.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        keep_alive = False
    send_response(connection, head + (b"o" if FAULT == "truncates-responses" and path == b"/slow" else b"ok"))
    return keep_alive


def serve_connection(connection: socket.socket) -> None:
    # This directs SIGTERM to the main thread, which then handles it before the next accept.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    with suppress(OSError), connection, connection.makefile("rb") as reader:
        while wait_for_request(connection):
            if connection.recv(3, socket.MSG_PEEK) == b"PRI":
                return serve_http2(connection)
            if not serve_request(connection, reader):
                return None
    return None


def accept_connection(listener: socket.socket) -> None:
    connection, _ = listener.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=serve_connection, args=[connection], daemon=True).start()


def close_listener(listener: socket.socket) -> None:
    for _ in range(20 if FAULT == "drops-new-connections" else 0):
        if not select.select([listener], [], [], 0.5)[0]:
            break
        with listener.accept()[0] as connection:
            connection.recv(1)
    if FAULT != "resets-the-queue":
        listener.setsockopt(socket.SOL_SOCKET, SO_BINDTOIFINDEX, 2**31 - 1)
        while select.select([listener], [], [], 0.02)[0]:
            accept_connection(listener)
    listener.close()


def handle_stop_signal(*_: object) -> None:
    if FAULT == "dies-on-second-signal":
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def handle_restart_signal(*_: object) -> None:
    global is_restarting
    is_restarting = True


is_restarting = False
signal.signal(signal.SIGHUP, handle_restart_signal)
if FAULT != "has-no-handler":
    signal.signal(signal.SIGTERM, signal.SIG_IGN if FAULT == "ignores-the-signal" else handle_stop_signal)
signal.set_wakeup_fd(stop_write_fd)
print(f"pid {os.getpid()}", *sys.argv[2:], flush=True)

with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as server:
    while stop_read_fd not in select.select([server.fileno(), stop_read_fd], [], [])[0]:
        accept_connection(server)
    stop_time = time.monotonic()
    while (remaining_time := stop_time + LAME_DUCK - time.monotonic()) > 0:
        if select.select([server], [], [], remaining_time)[0]:
            accept_connection(server)
    if FAULT == "exits-after-the-lame-duck":
        os._exit(0)
    close_listener(server)

for thread in threading.enumerate()[1:]:
    thread.join(None if FAULT == "has-no-drain-timeout" else stop_time + DRAIN_TIMEOUT - time.monotonic())
if is_restarting:  # The listener is closed until the successor starts, which the restart check must detect.
    time.sleep(0.1)
    os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv])
if FAULT == "raises-the-signal-again":
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
has_failed = FAULT == "exits-with-3" or (FAULT == "fails-after-work" and os.fstat(response_count_fd).st_size > 2)
os._exit(3 if has_failed else 0)
