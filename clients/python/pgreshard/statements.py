"""The SQL of the client protocol. No statement has parameters or leaves session state."""

from typing import Literal, get_args

from psycopg.sql import quote

Isolation = Literal["read committed", "repeatable read", "serializable"]

# Run on home after a commit. An asynchronous commit may not have been written yet.
SELECT_COMMIT_POSITION = (
    "SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN pg_current_wal_insert_lsn() "
    "ELSE pg_current_wal_lsn() END::text")


def format_transaction_modes(isolation: Isolation | None, read_only: bool) -> str:
    """What follows BEGIN or SET TRANSACTION. Empty for the server's defaults."""
    if isolation is not None and isolation not in get_args(Isolation):
        raise ValueError(f"isolation is {isolation!r}; expected one of {get_args(Isolation)}")
    modes = [f"ISOLATION LEVEL {isolation}"] if isolation else []
    return ", ".join(modes + ["READ ONLY"] if read_only else modes)


def format_pin_call(tenant: str, key: str | None, follows_flip: bool) -> str:
    function = "pin_reads" if follows_flip else "pin_tenant"
    return f"pgreshard.{function}({quote(tenant)}, {'NULL' if key is None else quote(key)})"


def format_pin(pin_call: str, timeout: float) -> str:
    return f"SET LOCAL pgreshard.pin_timeout = '{timeout:.3f} s'; SELECT {pin_call}"


def format_reference_wait(position: str, timeout: float) -> str:
    return f"SELECT pgreshard.wait_for_reference({quote(position)}, '{timeout:.3f} s')"


def format_split_check(tenant: str) -> str:
    """Raises 22023 if `tenant` is split. While it is pinned, no split can begin."""
    return f"SELECT pgreshard.owns({quote(tenant)})"
