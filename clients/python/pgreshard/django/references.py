"""Makes a thread's writes of reference tables visible to its next statement on another shard."""

from typing import Any

from django.db import connections

from ..errors import ReferenceTimeoutError
from ..statements import SELECT_COMMIT_POSITION, format_reference_wait
from .options import get_options
from .state import thread_state


def record_reference_write() -> None:
    thread_state.pending_shards = set(get_options().shards[1:])
    thread_state.pending_position = None


def forget_reference_writes(**_: object) -> None:
    """Receives request_started, so that no request waits for the writes of another."""
    thread_state.pending_shards.clear()


def wait_for_reference_rows(shard: str) -> None:
    """Precondition: the writes have been committed."""
    if shard not in thread_state.pending_shards:
        return
    options = get_options()
    # Read once: on a busy home, a retry after 40001 would never catch up with a new position.
    position = thread_state.pending_position or _fetch_value(options.home, SELECT_COMMIT_POSITION)
    thread_state.pending_position = position
    has_arrived = _fetch_value(shard, format_reference_wait(position, options.reference_timeout))
    thread_state.pending_shards.remove(shard)
    if not has_arrived:
        raise ReferenceTimeoutError(shard, options.reference_timeout)


def _fetch_value(alias: str, query: str) -> Any:
    with connections[alias].cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]
