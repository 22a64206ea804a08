"""HTTP clients that remember each acknowledged change, and the comparison with the databases."""

import hashlib
import itertools
import json
import random
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from http.cookiejar import CookieJar
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from bench.lab.postgres import Database
from bench.lab.system import Failure
from tests.clients.fleet import TIMEOUT, wait_until

SELECT_TICKETS = """
WITH comments AS (
    SELECT model, object_id, json_agg(body ORDER BY c.id) AS bodies
    FROM helpdesk_comment c JOIN django_content_type t ON t.id = content_type_id GROUP BY 1, 2)
SELECT t.id, json_build_object(
    'title', title, 'author', username, 'label', l.name, 'is_closed', is_closed,
    'comments', coalesce((SELECT bodies FROM comments WHERE (model, object_id) = ('ticket', t.id)),
                         '[]'),
    'attachments', ARRAY(
        SELECT json_build_object('sha256', encode(sha256(content), 'hex'),
                                 'comments', coalesce(bodies, '[]'))
        FROM helpdesk_attachment a LEFT JOIN comments ON (model, object_id) = ('attachment', a.id)
        WHERE ticket_id = t.id ORDER BY a.id))
FROM helpdesk_ticket t JOIN auth_user u ON u.id = author_id JOIN helpdesk_label l ON l.id = label_id
WHERE t.account_id = {account_id}
"""


class Browser:
    """One session. It never retries, and any status but `expected_status` is a failure."""

    def __init__(self, port: int) -> None:
        self._origin = f"http://127.0.0.1:{port}"
        self._cookies = CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self._cookies))
        self.request_count = 0
        self.request("GET", "/session")

    def request(self, method: str, path: str, body: bytes | Mapping[str, object] = b"",
                expected_status: int = 200) -> Any:
        token = next((cookie.value for cookie in self._cookies if cookie.name == "csrftoken"), None)
        headers = {"X-CSRFToken": token or ""}
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/octet-stream"
        data = body if isinstance(body, bytes) else urlencode(body).encode()
        try:
            response = self._opener.open(Request(self._origin + path, data, headers, method=method),
                                         timeout=TIMEOUT)
        except HTTPError as error:
            response = error
        with response:
            if response.status != expected_status:
                raise Failure(f"{method} {path}: status {response.status}; "
                              f"expected {expected_status}")
            self.request_count += 1
            return json.load(response) if expected_status == 200 else None


class Customer:
    """Signs up, and then works on tickets. Its attributes are the ledger of its account."""

    def __init__(self, port: int, slug: str) -> None:
        self.slug = slug
        self.username = f"{slug}-owner"
        self.browser = Browser(port)
        self.account_id: int = self.browser.request(
            "POST", "/signup", {"slug": slug, "username": self.username, "password": "first"})["id"]
        self.members = [self.username]
        self.tickets: dict[int, dict[str, Any]] = {}
        self.ratings: list[tuple[int, int]] = []
        self.actions: list[str] = []
        self.nightly_run_count = 0
        self.has_second_release = False
        self._random = random.Random(slug)
        self._lock = threading.Lock()
        self._change("labels", {"name": "custom"})

    def invite(self, username: str, password: str) -> None:
        self._change("members", {"username": username, "password": password})
        self.members.append(username)

    def change_password(self, old: str, new: str) -> None:
        with self._lock:  # the session's key changes
            self.browser.request("POST", "/password", {"old": old, "new": new})

    def work_on_ticket(self) -> Iterator[None]:
        """Yields after each request."""
        labels = ["praise"] if self.has_second_release else []
        title = f"{self.slug} ticket {len(self.tickets)}".ljust(150 if labels else 0, "!")
        fields = {"title": title, "label": self._random.choice(["bug", "custom", *labels])}
        ticket_id = self._change("tickets", fields)["id"]
        path = f"tickets/{ticket_id}"
        ticket: dict[str, Any] = {**fields, "author": self.username, "is_closed": False,
                                  "comments": [], "attachments": []}
        self.tickets[ticket_id] = ticket
        yield
        content = self._random.randbytes(20_000)
        attachment_path = f"attachments/{self._change(f'{path}/attachments', content)['id']}"
        attachment = {"sha256": hashlib.sha256(content).hexdigest(), "comments": []}
        ticket["attachments"].append(attachment)
        yield
        for subject_path, subject in ((path, ticket), (attachment_path, attachment)):
            self._change(f"{subject_path}/comments", {"body": f"about {subject_path}"})
            subject["comments"].append(f"about {subject_path}")
            yield
        if self._random.random() < 0.3:
            self._change(attachment_path, method="DELETE")
            ticket["attachments"].clear()
        earlier_id = self._random.choice(list(self.tickets))
        is_closed = not self.tickets[earlier_id]["is_closed"]
        self._change(f"tickets/{earlier_id}", {"state": "closed" if is_closed else "open"})
        self.tickets[earlier_id]["is_closed"] = is_closed
        yield
        if self.has_second_release:
            stars = self._random.randint(1, 5)
            self._change(f"tickets/{earlier_id}/ratings", {"stars": stars})
            self.ratings.append((earlier_id, stars))
        for each_id in (ticket_id, earlier_id):
            with self._lock:
                actual = self.browser.request("GET", f"/accounts/{self.slug}/tickets/{each_id}")
            self._require_equal(f"ticket {each_id}", actual, self.tickets[each_id])
        yield

    def require_intact(self, shard: Database) -> None:
        """Precondition: no request of this customer is in progress."""
        def select_column(query: str) -> list[Any]:
            return [row[0] for row in shard.rows(query)]

        is_own = f"account_id = {self.account_id}"
        tickets = shard.rows(SELECT_TICKETS.format(account_id=self.account_id))
        self._require_equal("tickets", {row[0]: row[1] for row in tickets}, self.tickets)
        self._require_equal("members", select_column(
            "SELECT username FROM helpdesk_membership m JOIN auth_user u ON u.id = user_id "
            f"WHERE {is_own} ORDER BY m.id"), self.members)
        actions = select_column(f"SELECT action FROM helpdesk_activity WHERE {is_own} ORDER BY id")
        requests = [action for action in actions if not action.startswith("nightly")]
        self._require_equal("log", requests, self.actions)
        self._require_equal("nightly runs", len(actions) - len(requests), self.nightly_run_count)
        if self.has_second_release:
            self._require_equal("ratings", shard.rows(
                "SELECT ticket_id, stars FROM helpdesk_rating r JOIN helpdesk_ticket t "
                f"ON t.id = ticket_id WHERE {is_own} ORDER BY r.id"), self.ratings)

    def _change(self, path: str, body: bytes | Mapping[str, object] = b"",
                method: str = "POST") -> Any:
        path = f"/accounts/{self.slug}/{path}"
        with self._lock:
            result = self.browser.request(method, path, body)
            self.actions.append(f"{method} {path}")
        return result

    def _require_equal(self, subject: str, actual: object, expected: object) -> None:
        if actual != expected:
            raise Failure(f"{self.slug}, {subject}: got {actual}; expected {expected}")


class Traffic:
    """A thread for each customer."""

    def __init__(self, executor: ThreadPoolExecutor, stop: threading.Event) -> None:
        self._executor = executor
        self._stop = stop
        self._futures: dict[Customer, Future[None]] = {}

    def add_customer(self, customer: Customer) -> None:
        self._futures[customer] = self._executor.submit(self._work, customer)

    def wait_for_requests(self) -> None:
        """Returns once each customer has made two more changes, or raises its failure."""
        goals = {customer: len(customer.actions) + 2 for customer in self._futures}
        for customer, future in self._futures.items():
            wait_until(lambda: len(customer.actions) >= goals[customer] or future.done(),
                       f"requests of {customer.slug}")
        self.raise_failures()

    def raise_failures(self) -> None:
        for future in self._futures.values():
            if future.done():
                future.result()

    def _work(self, customer: Customer) -> None:
        for _ in itertools.chain.from_iterable(iter(customer.work_on_ticket, None)):
            if self._stop.wait(0.2):
                return


@contextmanager
def run_traffic(customers: list[Customer]) -> Iterator[Traffic]:
    stop = threading.Event()
    with ThreadPoolExecutor(32) as executor:
        traffic = Traffic(executor, stop)
        try:
            for customer in customers:
                traffic.add_customer(customer)
            yield traffic
            traffic.wait_for_requests()
        finally:
            stop.set()
    traffic.raise_failures()
