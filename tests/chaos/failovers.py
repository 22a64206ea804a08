"""The end of a round: a standby that is behind is promoted, and commits are lost."""

import random
import signal
import time
from collections.abc import Callable

from bench.lab.system import Failure

from .checker import Checker
from .clients import Clients
from .fleet import MOVERS, Fleet
from .campaign import CUTOVER_FAILPOINTS

# Whose standby is behind, for each round in turn.
ROLES = ("destination", "source", "directory", "source, in mid-move")


def lose_commits(fleet: Fleet, role: str, rng: random.Random, note: Callable[[str], None],
                 checker: Checker, clients: Clients) -> str:
    """The clients have stopped, and some shard has every write. That copy must survive, and the
    fleet must either be sound or call for a person."""
    tenant = rng.choice(MOVERS)
    source = fleet.routes()[tenant]
    destination = rng.choice([name for name in fleet.shards if name != source])
    node = {"destination": fleet.shards[destination],
            "directory": fleet.directory}.get(role, fleet.shards[source])
    point = rng.choice(("slot-created", "backfill-chunk", "verify-round", *CUTOVER_FAILPOINTS))
    words: tuple[str, ...] = ("move", str(tenant), "--to", destination)
    in_mid_move = role == ROLES[-1]
    if in_mid_move:
        point, words = "backfill-chunk", (*words, "--until", "replay")
    note(f"the {role}, {node.name}, loses what follows {point} in the move of tenant {tenant}")

    node.add_standby()
    move = fleet.start(*words, points=f"{point}:freeze")
    while not move.has_just_frozen():
        if move.code() is not None:
            raise Failure(f"{move} never came to {point}:\n{move.log.read_text()}")
        time.sleep(0.02)
    node.disconnect_standby()
    if in_mid_move:
        clients.write_once(tenant, node.direct)
    move.send(signal.SIGCONT)
    if move.wait() != 0:
        raise Failure(f"{move} failed:\n{move.log.read_text()}")
    node.fail_over()

    commands = (("resume",), ("cleanup", "--now"), ("verify",), ("status", "--check"))
    noticed = 1 in [fleet.require(*words, codes=(0, 1, 3)) for words in commands]
    if all(list(checker.find_ledger_mismatches(tenant, clients.ledgers[tenant], shard.direct))
           for shard in fleet.shards.values()):
        raise Failure(f"after the {role} lost commits, no whole copy of tenant {tenant} is left")
    if len(accepting := clients.find_accepting_shards(tenant)) > 1:
        raise Failure(f"after the {role} lost commits, tenant {tenant} can write on {accepting}")
    if found := list(checker.find_violations(clients, but=tenant)):
        raise Failure(f"the {role} lost commits, and others were harmed:\n" + "\n".join(found))
    if not noticed and (found := list(checker.violations(clients))):
        raise Failure(f"the {role} lost commits, and nobody noticed:\n" + "\n".join(found))
    return "stopped for a person" if noticed else "healed"
