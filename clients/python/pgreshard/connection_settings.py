"""Defaults for libpq, which otherwise waits for many minutes on a host that has vanished."""

from psycopg.conninfo import conninfo_to_dict, make_conninfo

_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5,
             "keepalives_count": 3, "tcp_user_timeout": 25_000}


def add_default_timeouts(conninfo: str) -> str:
    """Adds each parameter that `conninfo` does not set."""
    return make_conninfo("", **{**_DEFAULTS, **conninfo_to_dict(conninfo)})
