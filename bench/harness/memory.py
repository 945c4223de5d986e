"""Measures the resident memory of an idle connection. Kernel memory is not included."""

from .idle_connections import expect_no_input, open_idle_connections
from .model import Server
from .server_process import run_server


async def measure_bytes_per_idle_connection(server: Server, connection_count: int) -> float:
    with run_server(server) as process:
        # The first connection loads code and allocates buffers that later ones share.
        async with open_idle_connections(process.address, 1):
            bytes_before = process.get_resident_bytes()
            async with open_idle_connections(process.address, connection_count) as connections:
                bytes_after = process.get_resident_bytes()
                expect_no_input(connections)
    return (bytes_after - bytes_before) / connection_count
