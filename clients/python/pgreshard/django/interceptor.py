"""Checks each statement's tables. The router sees only a query's main model, and no raw SQL."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections

from ..errors import NoTenantError, TransactionError
from .options import get_options
from .references import record_reference_write, wait_for_reference_rows
from .router import ModelKind, get_model_kind
from .state import thread_state

# Matches a string constant too, so that its content is skipped.
_TABLE_USE = re.compile(
    r"""'[^']*' | \b(?: (?P<verb> (?:INSERT|MERGE)\s+INTO | UPDATE | DELETE\s+FROM )
                        | FROM | JOIN | USING )
                  \s+ (?:ONLY\s+)? (?: (?:"[^"]+"|\w+) \. )? (?P<table> "[^"]+" | \w+ )""",
    re.IGNORECASE | re.VERBOSE)


class _TableUse(NamedTuple):
    model: Any
    kind: ModelKind
    verb: str  # in upper case; empty for a read


@cache
def _get_models_by_table() -> dict[str, Any]:
    return {model._meta.db_table.rpartition(".")[2].strip('"').lower(): model
            for model in apps.get_models(include_auto_created=True)}


def _find_table_uses(sql: str) -> list[_TableUse]:
    models = _get_models_by_table()
    return [_TableUse(model, get_model_kind(model), verb.upper())
            for verb, table in _TABLE_USE.findall(sql)
            if (model := models.get(table.strip('"').lower()))]


def _require_right_database(alias: str, uses: list[_TableUse]) -> None:
    """Elsewhere than on the pinned shard, a tenant table holds an old copy or nothing."""
    tenant_table = next((use.model._meta.db_table for use in uses if use.kind is ModelKind.TENANT),
                        None)
    if tenant_table and thread_state.shard is None:
        raise NoTenantError(f"{tenant_table} is a tenant table, and no tenant is pinned; "
                            "use pin_tenant()")
    needs_home = any(use.kind is ModelKind.HOME or (use.kind is ModelKind.REFERENCE and use.verb)
                     for use in uses)
    if tenant_table and (needs_home or alias != thread_state.shard):
        raise TransactionError(f"the statement does not run on the pinned shard, which has the "
                               f"rows of tenant table {tenant_table}; select their keys first")
    if needs_home and thread_state.target and alias not in (DEFAULT_DB_ALIAS, get_options().home):
        raise TransactionError(f"the statement must run on home, not on shard {alias!r}; use "
                               f"connections[{get_options().home!r}]")


def _must_be_awaited(use: _TableUse) -> bool:
    """On the shard, the deletion of a referenced row may wait for the pinned transaction."""
    is_deletion = use.verb.startswith("DELETE") and not use.model._meta.auto_created
    return use.kind is ModelKind.REFERENCE and bool(use.verb) and not is_deletion


def _intercept_statement(execute: Callable[..., object], sql: object, parameters: object,
                         many: bool, context: dict[str, Any]) -> object:
    home, alias = get_options().home, context["connection"].alias
    uses = _find_table_uses(str(sql))
    _require_right_database(alias, uses)
    if alias in (DEFAULT_DB_ALIAS, home):
        if any(map(_must_be_awaited, uses)):
            record_reference_write()
    # Until a block on home commits, there is nothing to wait for.
    elif uses and not connections[home].in_atomic_block:
        wait_for_reference_rows(alias)
    return execute(sql, parameters, many, context)


def install_interceptor(connection: Any, **_: object) -> None:
    """Receives connection_created."""
    is_fleet_alias = connection.alias in (DEFAULT_DB_ALIAS, *get_options().shards)
    if is_fleet_alias and _intercept_statement not in connection.execute_wrappers:
        # Index 0, because connection.execute_wrapper() pops the last entry.
        connection.execute_wrappers.insert(0, _intercept_statement)
