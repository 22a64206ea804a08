"""The Python library behind the driver protocol of tests/clients/README.md."""

import json
import sys
from typing import Any

import psycopg

import pgreshard
from pgreshard import Connection, Fleet


class ApplicationError(Exception):
    """Raised for the request field `fail`."""


ERROR_NAMES: dict[type[Exception], str] = {
    pgreshard.PinTimeoutError: "timeout", pgreshard.UnknownShardError: "unknown_shard",
    pgreshard.ReferenceTimeoutError: "reference_timeout",
    pgreshard.SplitTenantError: "split_tenant", ApplicationError: "application"}


def run_statements(connection: Connection, statements: list[str]) -> list[Any]:
    cursors = (connection.execute(statement.encode()) for statement in statements)
    return [cursor.fetchall() if cursor.description else [] for cursor in cursors]


class Request:
    def __init__(self, fleet: Fleet, fields: dict[str, Any]) -> None:
        self._fleet = fleet
        self._fields = fields
        self._call_count = 0

    def respond(self) -> dict[str, Any]:
        try:
            return {"result": self._dispatch(), "calls": self._call_count}
        except Exception as error:
            sqlstate = error.sqlstate if isinstance(error, psycopg.Error) else None
            return {"error": ERROR_NAMES.get(type(error), sqlstate or "other"),
                    "message": str(error), "calls": self._call_count}

    def _dispatch(self) -> object:
        fleet, fields = self._fleet, self._fields
        target: tuple[Any, Any] = fields.get("tenant"), fields.get("key")
        match fields["op"]:
            case "route":
                route = fleet.get_route(*target)
                return {"read": route.read_shard, "write": route.write_shard}
            case "for_each_shard":
                return fleet.for_each_shard(lambda _, connection: self._run_callback(connection))
            case "for_each_tenant":
                return list(fleet.for_each_tenant(
                    fields["query"],
                    lambda tenant, connection: self._run_callback(connection, tenant),
                    base_only=fields.get("base_only", False)).items())
            case "read":
                block = fleet.read(*target)
            case "reference":
                block = fleet.reference_transaction(*target)
            case _:
                block = fleet.transaction(*target, isolation=fields.get("isolation"),
                                          read_only=fields.get("read_only", False))
        with block as connection:
            return self._run_callback(connection)

    def _run_callback(self, connection: Connection, tenant: str = "{tenant}") -> list[Any]:
        self._call_count += 1
        if "reference" in self._fields:
            with self._fleet.reference_transaction() as home:
                run_statements(home, self._fields["reference"])
        results = run_statements(connection, [statement.replace("{tenant}", tenant)
                                              for statement in self._fields["statements"]])
        if self._fields.get("fail"):
            raise ApplicationError
        return results


def main() -> None:
    with Fleet(**json.loads(sys.argv[1])) as fleet:
        for line in sys.stdin:
            print(json.dumps(Request(fleet, json.loads(line)).respond()), flush=True)


if __name__ == "__main__":
    main()
