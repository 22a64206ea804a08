"""Bugs planted in pgreshard's own functions on the shards, which the checker must catch."""

from dataclasses import dataclass

from bench.lab.system import require, create_temp_directory

from .checker import Checker
from .clients import Clients
from .fleet import MOVERS, Fleet, create_fleet


@dataclass(frozen=True)
class PlantedBug:
    function: str
    sound: str
    buggy: str
    verdict: str


def _before(function: str, line: str, addition: str, verdict: str) -> PlantedBug:
    return PlantedBug(function, line, f"{addition} {line}", verdict)


PLANTED_BUGS = {
    "the handoff does not wait for the tenant's writers": PlantedBug(
        "close_guards", "PERFORM pg_advisory_xact_lock(", "PERFORM (",
        "acknowledged writes are lost"),
    "the old owner opens again": PlantedBug(
        "set_guards", "SET state = new_state,", "SET state = replace(new_state, 'away', 'open'),",
        "two writers"),
    "a pin accepts an old copy": PlantedBug(
        "pin", "EXIT WHEN guard.state IN ('open', 'armed');",
        "EXIT WHEN guard.state IN ('open', 'armed', 'away');", "a pin did not hold"),
    "the last write is applied twice": _before(
        "set_guards", "RETURN updated + inserted;",
        """IF from_states = '{arriving}' AND new_state = 'open' THEN
               PERFORM pgreshard.rebuild_fence();
               INSERT INTO public.entries (tenant_id, turn, token)
               SELECT tenant_id, turn, token FROM public.entries
               WHERE tenant_id::text = ANY (tenants) ORDER BY turn DESC LIMIT 1;
           END IF;""", "writes are doubled"),
    "the cleanup rewrites a neighbour": _before(
        "begin_write", "PERFORM pg_logical_emit_message(",
        """IF purpose = 'cleanup' THEN
               UPDATE public.archive SET body = body WHERE tenant_id = 9;
           END IF;""", "a bystander's rows were written"),
    "the cleanup leaves a row": _before(
        "begin_write", "PERFORM pg_logical_emit_message(",
        """IF purpose = 'cleanup' THEN
               INSERT INTO public.notes VALUES (-1, '') ON CONFLICT DO NOTHING;
           END IF;""", "left on main"),
}


def _plant(fleet: Fleet, plant: PlantedBug) -> None:
    for shard in fleet.shards.values():
        definition = shard.direct.value(
            f"SELECT pg_get_functiondef('pgreshard.{plant.function}'::regproc)")
        require(plant.sound in definition, f"{plant.function} holds {plant.sound!r}")
        shard.direct.run(definition.replace(plant.sound, plant.buggy))


def is_caught(plant: PlantedBug) -> bool:
    """Whatever pgreshard itself makes of the bug, the checker must name it."""
    with create_temp_directory() as work_directory, create_fleet(work_directory) as fleet:
        _plant(fleet, plant)
        checker = Checker(fleet)
        # Stricter writers lock their guard, so even a careless handoff waits for them.
        clients = Clients(fleet, seed=1, lingering=(0.7,), isolations=("READ COMMITTED",))
        try:
            clients.require_service()
            fleet.start("move", *MOVERS, "--to", "s2").wait()
            fleet.start("cleanup", "--now").wait()
            clients.wait_for_witness()
        finally:
            clients.stop()
        clients.join()
        return any(plant.verdict in found for found in checker.violations(clients))
