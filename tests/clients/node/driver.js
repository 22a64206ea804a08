// The Node library behind the driver protocol of tests/clients/README.md.
import { createInterface } from "node:readline";

import { DatabaseError } from "pg";
import {
  Fleet,
  PinTimeoutError,
  ReferenceTimeoutError,
  SplitTenantError,
  UnknownShardError,
} from "pgreshard";

class ApplicationError extends Error {}

const ERROR_NAMES = new Map([
  [PinTimeoutError, "timeout"],
  [UnknownShardError, "unknown_shard"],
  [ReferenceTimeoutError, "reference_timeout"],
  [SplitTenantError, "split_tenant"],
  [ApplicationError, "application"],
]);

const settings = JSON.parse(process.argv[2]);
await using fleet = new Fleet({
  ...settings,
  timeoutMillis: settings.timeout * 1000,
  referenceTimeoutMillis: settings.reference_timeout * 1000,
});

async function runStatements(client, statements) {
  const results = [];
  for (const text of statements) {
    results.push((await client.query({ text, rowMode: "array" })).rows);
  }
  return results;
}

async function runCallback(request, client, tenant = "{tenant}") {
  if (request.reference) {
    await fleet.referenceTransaction((home) => runStatements(home, request.reference));
  }
  const statements = request.statements.map((text) => text.replaceAll("{tenant}", () => tenant));
  const results = await runStatements(client, statements);
  if (request.fail) {
    throw new ApplicationError();
  }
  return results;
}

async function dispatchRequest(request, callback) {
  const { op, tenant, key, isolation, read_only, query, base_only } = request;
  const visit = (client) => callback(client);
  switch (op) {
    case "route": {
      const { read, write } = fleet.getRoute(tenant, key);
      return { read, write };
    }
    case "for_each_shard":
      return Object.fromEntries(await fleet.forEachShard(visit));
    case "for_each_tenant":
      return [...(await fleet.forEachTenant(query, callback, { baseOnly: base_only }))];
    case "read":
      return fleet.read(tenant, visit, { key });
    case "reference":
      return fleet.referenceTransaction(visit, { tenant, key });
    default:
      return fleet.transaction(tenant, visit, { key, isolation, readOnly: read_only });
  }
}

async function handleRequest(request) {
  let calls = 0;
  try {
    const result = await dispatchRequest(request, (client, tenant) => {
      calls++;
      return runCallback(request, client, tenant);
    });
    return { result, calls };
  } catch (error) {
    const name = error instanceof DatabaseError ? error.code : ERROR_NAMES.get(error.constructor);
    return { error: name ?? "other", message: error.message, calls };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await handleRequest(JSON.parse(line))));
}
