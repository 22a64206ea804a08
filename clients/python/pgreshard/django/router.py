"""Chooses the database of each model. While a tenant is pinned, `default` is its shard."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS

from ..errors import NoTenantError
from .options import get_options
from .state import thread_state


class ModelKind(IntEnum):
    REFERENCE = 0
    HOME = 1
    TENANT = 2


@lru_cache(maxsize=4096)
def get_model_kind(model: Any) -> ModelKind:
    """A model's own label overrides that of its application. An unlisted model is a tenant's."""
    options = get_options()
    # The model of the database cache backend has no concrete_model and no auto_created.
    meta = getattr(model._meta, "concrete_model", model)._meta
    is_join_table = getattr(meta, "auto_created", False)
    labels = [f"{meta.app_label}.{meta.model_name}"] + ([] if is_join_table else [meta.app_label])
    for label in labels:
        for kind, listed in ((ModelKind.REFERENCE, options.reference_models),
                             (ModelKind.HOME, options.home_models)):
            if label.lower() in map(str.lower, listed):
                return kind
    if is_join_table:
        return max(get_model_kind(field.related_model) for field in meta.fields
                   if field.is_relation)
    return ModelKind.TENANT


@contextmanager
def read_from_home() -> Iterator[None]:
    """Reads reference models on home, rather than their copies on the pinned shard, which lag."""
    previous, thread_state.reads_from_home = thread_state.reads_from_home, True
    try:
        yield
    finally:
        thread_state.reads_from_home = previous


class Router:
    """For DATABASE_ROUTERS."""

    def __init__(self) -> None:
        if not apps.is_installed("pgreshard.django"):
            raise ImproperlyConfigured("add 'pgreshard.django' to INSTALLED_APPS")

    def db_for_read(self, model: Any, **_: object) -> str:
        return _choose_alias(model, is_write=False)

    def db_for_write(self, model: Any, **_: object) -> str:
        return _choose_alias(model, is_write=True)

    def allow_relation(self, first: Any, second: Any, **_: object) -> bool | None:
        """A row that was written through home's alias is the same row as its copy on a shard."""
        aliases = (DEFAULT_DB_ALIAS, *get_options().shards)
        return True if first._state.db in aliases and second._state.db in aliases else None

    def allow_migrate(self, *_: object, home_only: bool = False, **__: object) -> bool | None:
        """`hints={"home_only": True}` marks a data migration that writes reference rows."""
        options = get_options()
        is_other_shard = options.is_migrating and options.migration_shard != options.home
        return False if home_only and is_other_shard else None


def _choose_alias(model: Any, is_write: bool) -> str:
    options = get_options()
    default: str = DEFAULT_DB_ALIAS
    if not options.is_routing:
        return default
    kind = get_model_kind(model)
    if thread_state.shard is None:
        if kind is ModelKind.TENANT:
            raise NoTenantError(
                f"{model._meta.app_label}.{model._meta.model_name} is a tenant model, and no "
                "tenant is pinned; use pin_tenant(), or list it in PGRESHARD['REFERENCE_MODELS'] "
                "or PGRESHARD['HOME_MODELS']")
        return default
    needs_home = kind is ModelKind.HOME or (
        kind is ModelKind.REFERENCE and (is_write or thread_state.reads_from_home))
    return options.home if needs_home else default
