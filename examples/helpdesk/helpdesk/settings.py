"""Reads the JSON file that HELPDESK_CONFIG names. The login comes from PGUSER and ~/.pgpass."""

import json
import os
from pathlib import Path

_config = json.loads(Path(os.environ["HELPDESK_CONFIG"]).read_text())
_shards = {name: {"ENGINE": "django.db.backends.postgresql", "CONN_MAX_AGE": None, **address}
           for name, address in _config["shards"].items()}

SECRET_KEY = _config["secret_key"]
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "helpdesk.urls"
USE_TZ = True
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LOGGING = {"version": 1, "disable_existing_loggers": False,
           "handlers": {"stderr": {"class": "logging.StreamHandler"}},
           "root": {"handlers": ["stderr"], "level": "WARNING"}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions",
                  "helpdesk"]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware",
              "django.middleware.csrf.CsrfViewMiddleware",
              "django.contrib.auth.middleware.AuthenticationMiddleware"]

# What sharding adds.
DATABASES = {"default": {**_shards["main"]}, **_shards}
DATABASE_ROUTERS = ["pgreshard.django.Router"]
INSTALLED_APPS += ["pgreshard.django"]
MIDDLEWARE += ["pgreshard.django.TenantMiddleware"]
PGRESHARD = {
    "SINGLE_DATABASE": "directory" not in _config,
    "DIRECTORY": _config.get("directory"),
    "SHARDS": list(_shards),
    "TENANT_RESOLVER": "helpdesk.tenancy.get_account_id",
    "REFERENCE_MODELS": ["auth", "contenttypes", "helpdesk.Account"],
    "HOME_MODELS": ["sessions"],
}
