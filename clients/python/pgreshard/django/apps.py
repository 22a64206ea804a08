"""What `pgreshard.django` in INSTALLED_APPS sets up."""

import os

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.signals import request_started
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from .interceptor import install_interceptor
from .options import get_options
from .references import forget_reference_writes
from .router import ModelKind, get_model_kind


class PgreshardConfig(AppConfig):  # type: ignore[misc]  # Django has no type annotations
    name = "pgreshard.django"
    label = "pgreshard"

    def ready(self) -> None:
        options = get_options()
        if options.is_routing:
            connection_created.connect(install_interceptor)
            request_started.connect(forget_reference_writes)
            for connection in connections.all():
                install_interceptor(connection)
        elif options.is_migrating:
            _point_default_at(options.migration_shard)
            if options.migration_shard != options.home:
                pre_migrate.connect(_skip_generated_reference_rows)


def _point_default_at(shard: str) -> None:
    """Uses the login of the shard's alias, and the address that `pgreshard migrate` passes."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.close()
    if shard in settings.DATABASES:  # the mirror has no alias
        connection.settings_dict.update(connections[shard].settings_dict)
    for key, variable in (("HOST", "PGHOST"), ("PORT", "PGPORT"), ("NAME", "PGDATABASE")):
        if variable in os.environ:
            connection.settings_dict[key] = os.environ[variable]
    # libpq ignores PGOPTIONS, which identifies the migration, if `options` is given.
    parameters = connection.settings_dict["OPTIONS"]
    if "options" in parameters:
        options = f"{parameters['options']} {os.environ.get('PGOPTIONS', '')}"
        connection.settings_dict["OPTIONS"] = {**parameters, "options": options}


def _skip_generated_reference_rows(**_: object) -> None:
    """Content types and permissions that are reference rows are created on home only."""
    def is_reference(application: str, model: str) -> bool:
        return (apps.is_installed(f"django.contrib.{application}")
                and get_model_kind(apps.get_model(application, model)) is ModelKind.REFERENCE)

    # create_permissions() creates content types too.
    if is_reference("contenttypes", "ContentType"):
        from django.contrib.contenttypes.management import create_contenttypes
        post_migrate.disconnect(create_contenttypes)
    if is_reference("auth", "Permission"):
        post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
