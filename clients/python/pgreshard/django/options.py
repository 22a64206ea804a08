"""The PGRESHARD setting, validated."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS


@dataclass(frozen=True)
class Options:
    """Each field is a key of the setting, in lower case."""
    directory: str = ""
    shards: Sequence[str] = ()  # database aliases; the first is home
    tenant_resolver: str = ""
    reference_models: Sequence[str] = ()
    home_models: Sequence[str] = ()
    read_only_methods: Sequence[str] = ()
    timeout: float = 10
    reference_timeout: float = 5
    single_database: bool = False
    # Set by `pgreshard migrate` for its child.
    migration_shard: str = field(init=False,
                                 default_factory=lambda: os.environ.get("PGRESHARD_SHARD", ""))

    @property
    def home(self) -> str:
        return self.shards[0]

    @property
    def is_migrating(self) -> bool:
        return bool(self.migration_shard) and not self.single_database

    @property
    def is_routing(self) -> bool:
        """If False, every model uses the default database, unpinned."""
        return not (self.single_database or self.migration_shard)


@cache
def get_options() -> Options:
    values = getattr(settings, "PGRESHARD", {})
    try:
        options = Options(**{key.lower(): value for key, value in values.items()})
    except TypeError as error:
        raise ImproperlyConfigured(f"PGRESHARD has an unknown key: {error}") from error
    if options.single_database:
        return options
    if not options.directory or not options.shards:
        raise ImproperlyConfigured("PGRESHARD needs DIRECTORY and SHARDS")
    for shard in options.shards:
        if shard == DEFAULT_DB_ALIAS or shard not in settings.DATABASES:
            raise ImproperlyConfigured(f"PGRESHARD['SHARDS'] lists {shard!r}; each shard needs an "
                                       "alias of its name in DATABASES, other than 'default'")
    return options
