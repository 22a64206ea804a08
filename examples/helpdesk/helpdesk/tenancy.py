"""Finds the tenant of a request."""

import re

from django.http import HttpRequest

from .models import Account


def get_account_id(request: HttpRequest) -> int | None:
    """Runs before the pin, so it looks the slug up on home."""
    match = re.match(r"/accounts/([-\w]+)/", request.path_info)
    request.account = Account.objects.filter(slug=match[1]).first() if match else None
    return request.account.id if request.account else None
