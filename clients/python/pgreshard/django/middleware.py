"""Runs each request in a pinned transaction of its tenant."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import SimpleLazyObject
from django.utils.module_loading import import_string

from .options import get_options
from .router import read_from_home
from .transactions import pin_reads, pin_tenant


class _Rollback(Exception):
    """Leaves the pinned block without a commit."""


def _load_from_home(lazy_user: Any) -> Any:
    """Django ends a session whose password hash differs from the user's, as a lagging copy may."""
    with read_from_home():
        bool(lazy_user)
    return lazy_user


class TenantMiddleware:
    """Commits unless the view raised an exception or the response's status is 500 or above.

    TENANT_RESOLVER returns a request's tenant, a tuple of tenant and key, or None for no pin.
    """

    def __init__(self, get_response: Callable[[Any], Any]) -> None:
        if not get_options().tenant_resolver:
            raise ImproperlyConfigured("TenantMiddleware needs PGRESHARD['TENANT_RESOLVER']")
        self._get_response = get_response
        self._resolve_tenant = import_string(get_options().tenant_resolver)

    def __call__(self, request: Any) -> Any:
        resolved = self._resolve_tenant(request)
        if resolved is None:
            return self._get_response(request)
        tenant, key = resolved if isinstance(resolved, tuple) else (resolved, None)
        if isinstance(user := getattr(request, "user", None), SimpleLazyObject):
            request.user = SimpleLazyObject(lambda: _load_from_home(user))
        is_read_only = request.method in get_options().read_only_methods
        pin = pin_reads(tenant, key) if is_read_only else pin_tenant(tenant, key)
        with suppress(_Rollback), pin:
            response = self._get_response(request)
            if response.status_code >= 500 or hasattr(request, "_pgreshard_view_raised"):
                raise _Rollback
        return response

    def process_exception(self, request: Any, _: Exception) -> None:
        """Django turns the exception into a response before __call__ can see it."""
        request._pgreshard_view_raised = True
