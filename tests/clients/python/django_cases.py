"""The Django middleware, router and pins, on the models of examples/helpdesk."""

import logging
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.db import DataError, IntegrityError, InternalError, connection, connections, transaction
from django.http import Http404, HttpResponse
from django.test import Client, override_settings
from django.urls import re_path
from helpdesk.models import Account, Label, Membership

import pgreshard
from pgreshard.django import for_each_shard, for_each_tenant, pin_reads, pin_tenant, read_from_home
from pgreshard.django.options import get_options

from ..fleet import wait_until
from .fixture import HOME, MOVED, STALE, fleet

SHARDS = {HOME: "main", MOVED: "s1"}
urlpatterns: list[object] = []


def get_database() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_database()")
        return str(cursor.fetchone()[0])


def count_rows(shard: str, table_and_condition: str) -> int:
    return int(fleet.shards[shard].value(f"SELECT count(*) FROM {table_and_condition}"))


def request_view(view: Callable[[Any], object], path: str, client: Any = None) -> Any:
    """Sends a GET through the application's middleware to `view`."""
    urlpatterns[:] = [re_path("", view)]
    with override_settings(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"]):
        return (client or Client(raise_request_exception=False)).get(path)


@contextmanager
def block_user_replication() -> Iterator[None]:
    """The lock admits reads and foreign key checks on s1."""
    with fleet.shards["s1"].session() as session:
        session.run("BEGIN", "LOCK auth_user IN SHARE MODE")
        yield


class DjangoTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        logging.getLogger("django.request").disabled = True

    def setUp(self) -> None:
        self.set_options(timeout=60, reference_timeout=60)

    def set_options(self, **values: object) -> None:
        self.enterContext(patch.dict(vars(get_options()), values))

    def test_a_request_runs_on_the_shard_of_its_tenant(self) -> None:
        for path, shard in (("/accounts/home/", "main"), ("/accounts/moved/", "s1"), ("/", "main")):
            response = request_view(lambda _: HttpResponse(get_database()), path)
            self.assertEqual(response.content.decode(), shard)

    def test_a_failed_request_rolls_back(self) -> None:
        def view(request: Any) -> object:
            status = request.GET["status"]
            Label.objects.create(account=request.account, name=f"status {status}")
            if error := {"404": Http404, "500": RuntimeError}.get(status):
                raise error
            return HttpResponse(status=int(status))

        for status, row_count in ((200, 1), (400, 1), (404, 0), (500, 0), (503, 0)):
            response = request_view(view, f"/accounts/moved/?status={status}")
            self.assertEqual(response.status_code, status)
            self.assertEqual(count_rows("s1", f"helpdesk_label WHERE name = 'status {status}'"),
                             row_count)

    def test_read_only_methods(self) -> None:
        self.set_options(read_only_methods=["GET"])
        with self.assertRaises(InternalError):
            request_view(lambda _: Label.objects.create(account_id=MOVED), "/accounts/moved/",
                         Client())

    def test_a_tenant_model_needs_a_pin(self) -> None:
        with pin_tenant(MOVED):
            lazy_labels = Label.objects.all()
        for query in (Label.objects.count, lambda: list(lazy_labels),
                      lambda: Label.objects.create(account_id=HOME),
                      Account.objects.get(id=MOVED).label_set.count):
            self.assertRaises(pgreshard.NoTenantError, query)

    def test_no_statement_reads_a_tenant_table_on_the_wrong_shard(self) -> None:
        members = User.objects.filter(membership__account=MOVED)
        self.assertRaises(pgreshard.NoTenantError, members.count)
        self.assertRaises(pgreshard.NoTenantError, connection.cursor().execute,
                          "select * from public.helpdesk_label")
        connection.cursor().execute("SELECT 'from helpdesk_label' AS helpdesk_label")
        for account_id in SHARDS:
            with self.assertRaises(pgreshard.TransactionError), pin_tenant(account_id):
                members.update(is_active=False)
        for query in (read_from_home()(members.count), Label.objects.using("main").count,
                      lambda: connection.cursor().execute("DELETE FROM django_session")):
            with self.assertRaises(pgreshard.TransactionError), pin_tenant(MOVED):
                query()

    def test_create_a_user_then_a_membership(self) -> None:
        for account_id, shard in SHARDS.items():
            for is_inside_pin in (True, False):
                name = f"{shard}-{is_inside_pin}"
                user = None if is_inside_pin else User.objects.create(username=name)
                with pin_tenant(account_id, isolation=None if is_inside_pin else "serializable"):
                    user = user or User.objects.create(username=name)
                    Membership.objects.create(account_id=account_id, user=user)
                with pin_tenant(account_id):
                    user.groups.add(Group.objects.create(name=name))
                    self.assertEqual(Membership.objects.get(user__groups__name=name).user, user)
                    user.groups.clear()
                    self.assertFalse(user.groups.exists())
                self.assertEqual(count_rows(shard, "helpdesk_membership m JOIN auth_user u ON "
                                            f"u.id = user_id WHERE username = '{name}'"), 1)

    def test_the_membership_waits_for_its_user(self) -> None:
        def invite() -> None:
            with pin_tenant(MOVED):
                Membership.objects.create(account_id=MOVED,
                                          user=User.objects.create(username="awaited"))
            connections.close_all()

        with ThreadPoolExecutor() as executor:
            with block_user_replication():
                invitation = executor.submit(invite)
                wait_until(lambda: invitation.done() or fleet.count_sessions(
                    "state = 'active' AND query ~ 'wait_for_reference'"), "the wait on s1")
                self.assertFalse(invitation.done())
            invitation.result()

    def test_a_lagging_user_row(self) -> None:
        user = User.objects.create(username="lagging", password="old")
        with pin_tenant(MOVED):
            self.assertEqual(User.objects.get(id=user.id).password, "old")
        self.set_options(reference_timeout=0.1)
        with block_user_replication():
            with self.assertRaises(pgreshard.ReferenceTimeoutError), pin_tenant(MOVED):
                user.password = "new"
                user.save()
            with pin_tenant(MOVED):
                self.assertEqual(User.objects.get(id=user.id).password, "old")
                with read_from_home():
                    self.assertEqual(User.objects.get(id=user.id).password, "new")
            client = Client()
            client.force_login(user)
            response = request_view(lambda request: HttpResponse(request.user.username),
                                    "/accounts/moved/", client)
            self.assertEqual(response.content, b"lagging")

    def test_home_models_stay_on_home(self) -> None:
        with pin_tenant(MOVED):
            Session.objects.create(session_key="pinned", expire_date="2100-01-01T00:00Z")
            self.assertTrue(Session.objects.filter(session_key="pinned").exists())
        self.assertEqual(count_rows("main", "django_session WHERE session_key = 'pinned'"), 1)

    def test_atomic_and_on_commit_act_on_the_shard(self) -> None:
        row_counts = []
        with pin_tenant(MOVED):
            transaction.on_commit(
                lambda: row_counts.append(count_rows("s1", "helpdesk_label WHERE name = 'nested'")))
            Label.objects.create(account_id=MOVED, name="nested")
            with suppress(IntegrityError), transaction.atomic():
                Label.objects.create(account_id=MOVED, name="nested")
                Label.objects.create(account_id=MOVED, name=None)
            with pin_tenant(MOVED):
                Label.objects.create(account_id=MOVED, name="nested")
        self.assertEqual(row_counts, [2])

    def test_misuse_of_a_pin_is_an_error(self) -> None:
        with self.assertRaises(pgreshard.TransactionError), pin_tenant(HOME), pin_tenant(MOVED):
            pass
        with self.assertRaises(pgreshard.TransactionError), transaction.atomic(), pin_tenant(HOME):
            pass
        with self.assertRaises(pgreshard.TransactionError), pin_tenant(MOVED), suppress(DataError):
            connection.cursor().execute("SELECT 1 / 0")
        with self.assertRaises(InternalError), pin_reads(MOVED):
            Label.objects.create(account_id=MOVED)
        self.assertEqual(get_database(), "main")

    def test_a_stale_route_and_a_dead_connection(self) -> None:
        with pin_tenant(STALE):
            Label.objects.create(account_id=STALE, name="stale")
        fleet.shards["main"].run("ALTER TABLE pgreshard.tenant_routes DISABLE TRIGGER USER")
        fleet.tool.run("move", STALE, "--to", "s1")
        fleet.terminate_sessions("datname = 's1'")
        with pin_tenant(STALE, isolation="serializable"):
            self.assertEqual(Label.objects.filter(name="stale").update(name="updated"), 1)
        self.assertEqual(count_rows("s1", "helpdesk_label WHERE name = 'updated'"), 1)

    def test_jobs(self) -> None:
        self.assertEqual(for_each_shard(lambda _: get_database()), {"main": "main", "s1": "s1"})
        visits = for_each_tenant(
            lambda: list(Account.objects.exclude(id=STALE).values_list("id", flat=True)),
            lambda _: get_database())
        self.assertEqual(visits, {str(tenant): shard for tenant, shard in SHARDS.items()})

    def test_job_rejects_a_split_tenant(self) -> None:
        fleet.tool.run("place", 99, "--to", "s1")
        fleet.tool.run("split", 99, "--by", "helpdesk_ticket.id", "--to", "main,s1", "--buckets", 2)
        with self.assertRaises(pgreshard.SplitTenantError):
            for_each_tenant(lambda: [99], self.fail)
        self.assertEqual(for_each_tenant(lambda: [99], lambda _: get_database(), base_only=True),
                         {"99": "s1"})
