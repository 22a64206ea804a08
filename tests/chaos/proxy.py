"""A loopback proxy in front of one server, which breaks pgreshard's connections on request."""

import re
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from bench.lab.postgres import OWNER

# What pgreshard sends to commit, but not the lease's heartbeat.
COMMIT = re.compile(rb"COMMIT|_attempt\(|_guards\(|(UPDATE|INTO) pgreshard\.(?!moves\sSET lease)")
# After this the server gives up on a stalled peer. The client is never told.
SERVER_TIMEOUT = 20.0


class Link:
    """One connection, carried by a thread of its own."""

    def __init__(self, proxy: "Proxy", client: socket.socket) -> None:
        self._proxy = proxy
        self._client = client
        self._server = socket.socket()
        self._held_until = 0.0
        self._stalled = False
        self._on_reply: Callable[[Link], None] | None = None
        self.is_tool: bool | None = None

    def cut(self) -> None:
        for side in (self._client, self._server):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)

    def stall(self) -> None:
        """Carries nothing more, and tells neither side."""
        self._stalled = True

    def delay(self, seconds: float) -> None:
        """Delivers everything, but late."""
        self._held_until = time.monotonic() + seconds

    def forward_bytes(self) -> None:
        with self._client, self._server, suppress(OSError):
            self._server.connect(("127.0.0.1", self._proxy.target))
            for side in (self._client, self._server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._forward():
                pass
            if self._stalled:
                time.sleep(SERVER_TIMEOUT)
                self._server.close()
                while self._client.recv(65536):
                    pass
        self._proxy.links.discard(self)

    def _forward(self) -> bool:
        side = select.select([self._client, self._server], [], [])[0][0]
        data = side.recv(65536)
        if side is self._client:
            if self.is_tool is None:
                self.is_tool = f"user\0{OWNER}\0".encode() in data
            if self.is_tool and not self._on_reply and COMMIT.search(data):
                self._on_reply = self._proxy.take_trap()
        elif self._on_reply:
            self._on_reply(self)
        if self._held_until > time.monotonic():
            time.sleep(max(0.0, self._held_until - time.monotonic()))
        if not data or self._stalled:
            return False
        (self._server if side is self._client else self._client).sendall(data)
        return True


class Proxy:
    def __init__(self, target: int) -> None:
        self.target = target
        self.links: set[Link] = set()
        self._traps: list[Callable[[Link], None]] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = int(self._listener.getsockname()[1])
        threading.Thread(target=self._accept, daemon=True).start()

    def tool_links(self) -> list[Link]:
        return [link for link in list(self.links) if link.is_tool]

    def before_next_commit_reply(self, fault: Callable[[Link], None]) -> None:
        self._traps = [fault]

    def take_trap(self) -> Callable[[Link], None] | None:
        with suppress(IndexError):
            return self._traps.pop()
        return None

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                link = Link(self, self._listener.accept()[0])
                self.links.add(link)
                threading.Thread(target=link.forward_bytes, daemon=True).start()
