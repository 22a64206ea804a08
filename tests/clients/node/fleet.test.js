// What the conformance suite cannot express.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "pg";
import { Fleet, PgreshardError, TransactionError, UnknownShardError } from "pgreshard";

const SETTINGS = JSON.parse(process.env.TEST_FLEET);

function createFleet(options = {}) {
  const shards = Object.fromEntries(
    Object.entries(SETTINGS.shards).map(([name, url]) => [name, { connectionString: url, max: 1 }]),
  );
  return new Fleet({ ...SETTINGS, shards, timeoutMillis: 120_000, ...options });
}

async function fetchValue(client, text) {
  return (await client.query({ text, rowMode: "array" })).rows[0][0];
}

const selectShard = (client) => fetchValue(client, "SELECT current_database()");
const takeLock = (client) => client.query("SELECT pg_advisory_xact_lock(1)");

test("concurrent transactions share a pool of one connection", async () => {
  await using fleet = createFleet();
  const tenants = Array.from({ length: 40 }, (_, index) => (index % 2 === 0 ? 1 : 2n));
  const runNested = async (client, shard) =>
    shard === "main" ? fleet.referenceTransaction(selectShard) : selectShard(client);
  assert.deepEqual(
    await Promise.all(tenants.map((tenant) => fleet.transaction(tenant, runNested))),
    tenants.map((tenant) => (tenant === 1 ? "main" : "s1")),
  );
});

test("a transaction that failed or ended inside its callback is reported", async () => {
  await using fleet = createFleet();
  for (const lastStatement of ["SELECT 1 / 0", "ROLLBACK"]) {
    const outcome = fleet.transaction(2, async (client) => {
      await client.query("INSERT INTO notes VALUES (2, 'uncommitted')");
      await Promise.allSettled([client.query(lastStatement)]);
    });
    await assert.rejects(outcome, TransactionError);
  }
  assert.equal(await fleet.read(2, (client) => fetchValue(client, "SELECT count(*) FROM notes")), "0");
});

test("a reference transaction does not wait forever for the enclosing one", async () => {
  await using fleet = createFleet({ referenceTimeoutMillis: 50 });
  await fleet.transaction(1, async (client) => {
    await takeLock(client);
    await assert.rejects(fleet.referenceTransaction(takeLock), { code: "55P03" });
  });
});

test("a read goes to the owner if the destination of its flip is down", async () => {
  // This directory has no server's socket.
  await using fleet = createFleet({
    shards: { ...SETTINGS.shards, down: { host: import.meta.dirname } },
  });
  const directory = new Client(SETTINGS.directory);
  await directory.connect();
  const flip = JSON.stringify({ tenant: "1", read: "down", write: "main", epoch: 0 });
  while (fleet.getRoute(1).read !== "down") {
    await directory.query("SELECT pg_notify('pgreshard_routes', $1), pg_sleep(0.01)", [flip]);
  }
  await directory.end();
  assert.equal(await fleet.read(1, selectShard), "main");
});

test("close lets an open transaction commit, and rejects new ones", async () => {
  const fleet = createFleet();
  const { closing, shard } = await fleet.transaction(2, async (client) => ({
    closing: fleet.close(),
    shard: await selectShard(client),
  }));
  assert.equal(shard, "s1");
  await closing;
  await assert.rejects(fleet.transaction(2, assert.fail), PgreshardError);
});

test("invalid arguments are rejected", async () => {
  await using fleet = createFleet();
  for (const tenant of [undefined, null, 1.5, 2 ** 53, "a\0b", {}]) {
    await assert.rejects(fleet.transaction(tenant, assert.fail), TypeError);
  }
  await assert.rejects(fleet.transaction(1, assert.fail, { isolation: "none" }), TypeError);
  await assert.rejects(fleet.transaction("text", assert.fail), { code: "22P02" });
  assert.throws(() => createFleet({ timeoutMillis: 0 }), RangeError);
  assert.throws(() => createFleet({ shards: {} }), TypeError);
  assert.throws(() => createFleet({ home: "s9" }), UnknownShardError);
});
