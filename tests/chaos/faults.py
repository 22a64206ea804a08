"""The faults. Each takes effect at once, and is counted only if it hit something."""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import psycopg2

from bench.lab.system import wait_until

from .fleet import Command, Fleet
from .proxy import Link
from .services import Node

DROP_SLOT = """
SELECT pg_terminate_backend(active_pid, 1000), pg_drop_replication_slot(slot_name)
FROM (SELECT * FROM pg_replication_slots WHERE slot_type = 'logical' ORDER BY random() LIMIT 1) one
"""
DESTINATIONS = """
SELECT destination FROM pgreshard.moves JOIN pgreshard.move_tenants ON id = move
WHERE has_stream AND NOT standby ORDER BY id
"""


class Faults:
    def __init__(self, fleet: Fleet, rng: random.Random, note: Callable[[str], None]) -> None:
        self.counts: Counter[str] = Counter()
        self._fleet = fleet
        self._rng = rng
        self._note = note
        self._cures: dict[object, tuple[float, Callable[[], None]]] = {}
        self._deck: list[Callable[[Command, Node], None]] = []

    def inject_fault(self, command: Command, node: Node) -> None:
        """Deals the next fault from a shuffled deck, so that a short run has every kind."""
        if not self._deck:
            self._deck = [*[self._kill, self._kill_host] * 2, *[self._freeze] * 4, self._interrupt,
                          self._crash_pooler,
                          *[self._crash_server, self._cut, self._cut_after_commit] * 2,
                          self._stall, self._stall_after_commit, self._delay, self._fail_writes,
                          self._drop_slot, self._drop_slot, self._promote]
            self._rng.shuffle(self._deck)
        self._deck.pop()(command, node)

    def has_active_fault(self, victim: object) -> bool:
        return victim in self._cures

    def end_faults(self, everything: bool = False) -> None:
        for victim, (due, end_faults) in list(self._cures.items()):
            if everything or due < time.monotonic():
                end_faults()
                del self._cures[victim]

    def _count(self, kind: str, victim: object) -> None:
        self.counts[kind] += 1
        self._note(f"{kind}: {victim}")

    def _schedule_fault_end(self, victim: object, longest: float,
                            end_faults: Callable[[], None]) -> None:
        self._cures[victim] = (time.monotonic() + self._rng.uniform(0.2, longest), end_faults)

    def _kill(self, command: Command, _: Node) -> None:
        command.kill()
        self._count("kill the tool", command)

    def _kill_host(self, command: Command, _: Node) -> None:
        command.kill_with_children()
        self._count("kill the tool and its watchdog process", command)

    def _interrupt(self, command: Command, _: Node) -> None:
        command.send(self._rng.choice((signal.SIGINT, signal.SIGHUP)))
        self._count("interrupt the tool", command)

    def _freeze(self, command: Command, _: Node) -> None:
        # Often for longer than a lease, so that another process takes over before it wakes.
        command.send(signal.SIGSTOP)
        self._schedule_fault_end(command, 10, lambda: command.send(signal.SIGCONT))
        self._count("freeze the tool", command)

    def _crash_server(self, _: Command, node: Node) -> None:
        node.primary.crash()
        self._schedule_fault_end(node, 1, node.primary.start_until_ready)
        self._count("crash a server", node.name)

    def _crash_pooler(self, _: Command, __: Node) -> None:
        pooler = self._fleet.pooler
        if pooler.is_up():
            pooler.crash()
            self._schedule_fault_end(pooler, 1, pooler.start_until_ready)
            self._count("crash the pooler", "pgbouncer")

    def _break_links(self, kind: str, node: Node, fault: Callable[[Link], None]) -> None:
        if links := node.proxy.tool_links():
            for link in self._rng.sample(links, self._rng.choice((1, len(links)))):
                fault(link)
            self._count(kind, node.name)

    def _cut(self, _: Command, node: Node) -> None:
        self._break_links("cut connections", node, Link.cut)

    def _stall(self, _: Command, node: Node) -> None:
        self._break_links("stall connections", node, Link.stall)

    def _delay(self, _: Command, node: Node) -> None:
        seconds = self._rng.uniform(1, 8)
        self._break_links("delay connections", node, lambda link: link.delay(seconds))

    def _lose_reply(self, kind: str, node: Node, fault: Callable[[Link], None]) -> None:
        def trigger_fault(link: Link) -> None:
            fault(link)
            self._count(kind, node.name)

        node.proxy.before_next_commit_reply(trigger_fault)

    def _cut_after_commit(self, _: Command, node: Node) -> None:
        self._lose_reply("cut after a commit", node, Link.cut)

    def _stall_after_commit(self, _: Command, node: Node) -> None:
        self._lose_reply("stall after a commit", node, Link.stall)

    def _fail_writes(self, _: Command, node: Node) -> None:
        with suppress(psycopg2.OperationalError):  # the directory is down
            for name, in self._fleet.directory.direct.rows(DESTINATIONS):
                if not self.has_active_fault(self._fleet.shards[name]):
                    node = self._fleet.shards[name]
        failures = self._failed_writes()

        def restart_without_limit() -> None:
            if not node.primary.is_up() or self._failed_writes() > failures:
                self._count("fail a server's writes", node.name)
            node.primary.crash()
            node.primary.start_until_ready()

        node.limit_file_size("8192")
        self._schedule_fault_end(node, 1.5, restart_without_limit)

    def _failed_writes(self) -> int:
        """As the commands report them. The limit keeps the server from writing its own log."""
        return sum(log.read_bytes().count(b"File too large")
                   for log in self._fleet.work_directory.glob("*.log"))

    def _drop_slot(self, _: Command, __: Node) -> None:
        for node in self._rng.sample(list(self._fleet.shards.values()), len(self._fleet.shards)):
            try:
                if not self.has_active_fault(node) and node.direct.rows(DROP_SLOT):
                    self._count("drop a slot", node.name)
                    return
            except psycopg2.Error as error:
                self._note(f"the slot on {node.name} stays: {error}".strip())

    def _promote(self, _: Command, node: Node) -> None:
        node.add_standby()
        node.fail_over()
        wait_until(lambda: not node.direct.value("SELECT pg_is_in_recovery()"), "a promotion")
        self._count("promote a standby", node.name)
