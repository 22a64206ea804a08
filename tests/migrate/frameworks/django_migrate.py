"""Runs Django's `migrate` on the database of the PG* variables, with the arguments given."""

import os
import sys

from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    },
    INSTALLED_APPS=["django.contrib.contenttypes", "shop"],
)
execute_from_command_line(["django", "migrate", *sys.argv[1:]])
