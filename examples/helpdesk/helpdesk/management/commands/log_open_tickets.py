"""The nightly job."""

from django.core.management.base import BaseCommand

from pgreshard.django import for_each_tenant

from ...models import Account, Activity, Ticket


def log_open_tickets(account_id: str) -> None:
    count = Ticket.objects.filter(account_id=account_id, is_closed=False).count()
    Activity.objects.create(account_id=account_id, action=f"nightly: {count} open tickets")


class Command(BaseCommand):
    help = "Logs the number of open tickets of each account."

    def handle(self, *_: object, **__: object) -> None:
        for_each_tenant(lambda: list(Account.objects.values_list("id", flat=True)),
                        log_open_tickets)
