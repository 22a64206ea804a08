"""Operators and workers keep the tenants moving, with a mirror, while faults are injected."""

import json
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg2

from bench.lab.system import Failure, Word

from .faults import Faults
from .fleet import MOVERS, COMMAND_TIMEOUT, Command, Fleet
from .migrations import MIGRATE_FAILPOINTS, Migrator
from .splits import SPLIT_TENANT, choose_split_command

CUTOVER_FAILPOINTS = ("armed", "cutover-prepared", "cutover-paused", "cutover-closed",
                      "cutover-reached", "cutover-routed", "cutover-opened", "cutover-redirected",
                      "cutover-resumed")
OTHER_FAILPOINTS = ("checked", "planned", "slot-created", "indexes-dropped", "backfill-chunk",
                    "replay-applied", "replay-stored", "repair-compared", "verify-round", "flipped",
                    "sealed", "cleanup-batch", "split-recorded", "split-fenced", "merge-recorded",
                    "shared-rows-written", "slot-copied", "share-reduced", "seal-summed")
MIRROR_FAILPOINTS = ("mirror-drained", "mirror-taken-over", "mirror-adopted")
ENDED = ("done", "aborted", "rolled_back")
OPERATORS = 3
WORKERS = 2
WAVE_PROBABILITY = 0.8
NO_MOVE = ("done", "", "")
# Done, refused, unfinished; or ended by a fault, perhaps before its signal handlers were set.
EXIT_CODES = (0, 1, 3, -signal.SIGKILL, -signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP,
              128 + signal.SIGINT)

STAGES = """
SELECT DISTINCT ON (tenant) tenant::int, stage::text, destination, source
FROM pgreshard.move_tenants JOIN pgreshard.moves ON id = move
WHERE NOT standby AND tenant !~ '#' ORDER BY tenant, move DESC
"""


class Campaign:
    def __init__(self, fleet: Fleet, rng: random.Random, note: Callable[[str], None],
                 has_workers: bool) -> None:
        self.faults = Faults(fleet, rng, note)
        self.migrator = Migrator(fleet)
        self.finished: Counter[str] = Counter()
        self.faults_at_failpoints = 0
        self._fleet = fleet
        self._rng = rng
        self._note = note
        self._operators: dict[Command, tuple[int, float]] = {}
        self._workers: list[Command] = []
        self._plans: dict[tuple[int, str], Path] = {}  # by tenant and destination
        # Without workers, each command has to recover what the one before it left. Cutovers then
        # need reference rows that nobody writes.
        self._worker_count = WORKERS if has_workers else 0

    def run_faults(self, faults: int, after_first_move: Callable[[], None]) -> None:
        # Half begin in their hold, so that even a short round has rollbacks and cleanups.
        began = time.monotonic()
        self._fleet.require("move", *MOVERS[:3], "--to", "s1")
        # On a slow machine, faults at a fixed rate would keep every move from its handoff.
        pace = min(3.0, max(1.0, (time.monotonic() - began) / 8))
        after_first_move()
        next_fault_time = time.monotonic() + 2
        while self.faults.counts.total() < faults:
            self.faults.end_faults()
            self._reap()
            with suppress(psycopg2.OperationalError):  # the directory is down
                self._start_commands()
            awake = [command for command in (*self._operators, *self._workers)
                     if command.code() is None and not self.faults.has_active_fault(command)]
            at_failpoints = [command for command in awake if command.has_just_frozen()]
            if at_failpoints or (awake and time.monotonic() > next_fault_time):
                self._inject_fault(self._rng.choice(at_failpoints or awake), bool(at_failpoints))
                next_fault_time = time.monotonic() + pace * self._rng.uniform(0.5, 3)
            for command in at_failpoints:
                if not self.faults.has_active_fault(command):
                    command.send(signal.SIGCONT)
            time.sleep(0.03)

    def stop_faults(self, before_workers_stop: Callable[[], None]) -> None:
        """Mends the servers, and waits for the commands. Stalled connections stay stalled."""
        self.faults.end_faults(everything=True)
        for node in self._fleet.nodes:
            node.proxy.take_trap()
        deadline = time.monotonic() + 2 * COMMAND_TIMEOUT
        while self._operators or self.migrator.is_pending:
            if self.migrator.is_pending and time.monotonic() > deadline:
                raise Failure(f"migration {self.migrator.version} does not succeed")
            for command in (*self._operators, *self._workers):
                command.send(signal.SIGCONT)
            self._reap()
            self._start_workers()
            time.sleep(0.05)
        with ThreadPoolExecutor() as pool:
            check = pool.submit(before_workers_stop)
            while not check.done():
                self._reap()
                self._start_workers()
                for worker in self._workers:
                    worker.send(signal.SIGCONT)
                time.sleep(0.05)
            check.result()
        for worker in self._workers:
            worker.send(signal.SIGCONT)
            worker.send(signal.SIGTERM)
        for worker in self._workers:
            worker.wait()
        self._reap()

    def _inject_fault(self, command: Command, at_failpoint: bool) -> None:
        if nodes := [node for node in self._fleet.nodes if not self.faults.has_active_fault(node)]:
            if at_failpoint:
                self.faults_at_failpoints += 1
                self._note(f"{command} is at a named point")
            self.faults.inject_fault(command, self._rng.choice(nodes))

    def _reap(self) -> None:
        for command, (_, started) in self._operators.items():
            if time.monotonic() - started > 2 * COMMAND_TIMEOUT:
                raise Failure(f"{command} hangs:\n{command.log.read_text()[-2000:]}")
        for command in (*self._operators, *self._workers):
            if (code := command.code()) is None:
                continue
            self._note(f"{command} exited with {code}")
            gave_up = (code >= 0 and not command.was_signalled
                       and "the worker is up" in command.log.read_text())
            if code not in EXIT_CODES or gave_up:
                raise Failure(f"{command} exited with {code}:\n{command.log.read_text()[-2000:]}")
            if self._operators.pop(command, None):
                self.finished[command.words[0]] += code == 0
            else:
                self._workers.remove(command)
                if command.words[0] == "migrate" and code == 0:
                    self.finished["migrate"] += 1
                    self.migrator.record_success()

    def _start_workers(self) -> None:
        running = [worker.words[0] for worker in self._workers]
        if "mirror" not in running:
            self._workers.append(self._start(*self._fleet.mirror_command, among=MIRROR_FAILPOINTS))
        if self.migrator.is_pending and "migrate" not in running:
            self._workers.append(
                self._start(*self.migrator.build_command(), among=MIGRATE_FAILPOINTS))
        for _ in range(self._worker_count - running.count("worker")):
            self._workers.append(self._start("worker"))

    def _start_commands(self) -> None:
        self.migrator.deploy_if_due()
        self._start_workers()
        if (len(self._operators) < OPERATORS
                and not self.faults.has_active_fault(self._fleet.directory)):
            # Now and then two operators work on the same tenant.
            busy = [tenant for tenant, _ in self._operators.values()]
            tenant = self._rng.choice([each for each in (*MOVERS, SPLIT_TENANT)
                                       if each not in busy or self._rng.random() < 0.3])
            self._operators[self._start(*self._choose_command(tenant))] = (tenant, time.monotonic())

    def _start(self, *words: Word, among: Sequence[str] = CUTOVER_FAILPOINTS) -> Command:
        points = [*self._rng.sample(among, 2), self._rng.choice(OTHER_FAILPOINTS)]
        command = self._fleet.start(*words, points=",".join(f"{name}:freeze" for name in points))
        self._note(f"start {command}, stopping at {', '.join(points)}")
        return command

    def _plan_wave(self, tenant: int, away: str, routes: Mapping[int, str],
                   stages: Mapping[int, Sequence[str]]) -> list[tuple[Word, ...]]:
        """A plan that sends the tenant and another one to different shards, if there is one."""
        home = routes[tenant]
        third = next(name for name in self._fleet.shards if name not in (home, away))

        def can_join_wave(member: int, destination: str) -> bool:
            """A move back to an old copy has a slot of its own."""
            stage, _, source = stages.get(member, NO_MOVE)
            return stage in ENDED or stage == "hold" and source != destination

        for other in MOVERS:
            if (other not in (tenant, SPLIT_TENANT) and routes[other] == home
                    and can_join_wave(tenant, away) and can_join_wave(other, third)):
                moves = [{"from": home, "to": away, "tenants": [tenant]},
                         {"from": home, "to": third, "tenants": [other]}]
                plan = self._fleet.work_directory / f"plan-{tenant}-{away}-{other}-{third}.yaml"
                if not plan.exists():
                    plan.write_text(json.dumps({"version": 1, "moves": moves}))
                self._plans[tenant, away] = self._plans[other, third] = plan
                return [("apply", plan)]
        return []

    def _choose_command(self, tenant: int) -> tuple[Word, ...]:
        if tenant == SPLIT_TENANT:
            return choose_split_command(self._fleet, self._rng)
        stages = {row[0]: row[1:] for row in self._fleet.directory.direct.rows(STAGES)}
        stage, destination, _ = stages.get(tenant, NO_MOVE)
        routes = self._fleet.routes()
        away = self._rng.choice([name for name in self._fleet.shards if name != routes[tenant]])
        move: tuple[Word, ...] = ("move", tenant, "--to", away)
        if self._rng.random() < WAVE_PROBABILITY:
            for command in self._plan_wave(tenant, away, routes, stages):
                return command
        choices: list[tuple[Word, ...]]
        if stage in ENDED:
            wave = [other for other in MOVERS if routes[other] == routes[tenant]
                    and other not in (tenant, SPLIT_TENANT) and other not in stages][:1]
            choices = [move, ("move", tenant, *wave, "--to", away), (*move, "--until", "verify")]
        elif stage == "hold":
            choices = [("rollback", tenant), ("rollback", tenant), ("cleanup", tenant, "--now"),
                       ("cleanup", tenant, "--now"), move]
        elif stage == "cleanup":
            choices = [("cleanup", tenant, "--now")]
        else:
            choices = [("move", tenant, "--to", destination), ("cutover", tenant), ("resume",),
                       ("flip", tenant), ("abort", tenant)]
            if (tenant, destination) in self._plans:
                choices += 4 * [("apply", self._plans[tenant, destination])]
        return self._rng.choice(choices)
