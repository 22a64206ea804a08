"""A loopback proxy that delays what it carries, without limiting how much is on the way."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from .postgres import Database


def _spawn(work: Callable[[], None]) -> None:
    def run_until_closed() -> None:
        with suppress(OSError):
            work()

    threading.Thread(target=run_until_closed, daemon=True).start()


def _forward_bytes(origin: socket.socket, target: socket.socket, delay: float) -> None:
    on_the_way: queue.Queue[tuple[float, bytes]] = queue.Queue(maxsize=64)

    def read() -> None:
        with suppress(OSError):
            while data := origin.recv(1 << 20):
                on_the_way.put((time.monotonic() + delay, data))
        on_the_way.put((time.monotonic() + delay, b""))

    def write() -> None:
        for due, data in iter(on_the_way.get, None):
            time.sleep(max(0.0, due - time.monotonic()))
            if not data:
                return target.shutdown(socket.SHUT_WR)
            target.sendall(data)

    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _spawn(read)
    _spawn(write)


@contextmanager
def proxy_with_latency(database: Database, round_trip: float) -> Iterator[Database]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        def accept() -> None:
            while True:
                client = listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", database.port))
                _forward_bytes(client, server, round_trip / 2)
                _forward_bytes(server, client, round_trip / 2)

        _spawn(accept)
        yield replace(database, port=listener.getsockname()[1])
        listener.shutdown(socket.SHUT_RDWR)
