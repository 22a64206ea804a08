import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";

// The package does not export this class.
const { RouteCache } = await import(new URL("route-cache.js", import.meta.resolve("pgreshard")));

const SHARDS = ["main", "s1", "s2"];
const TENANTS = ["1", "2", "3"];
const EPOCH_COUNT = 6;

/** Returns a function that gives pseudorandom integers below its argument. */
function createRandom(seed) {
  let counter = 0;
  return (limit) => hash("md5", `${seed} ${counter++}`, "buffer").readUInt32BE(0) % limit;
}

function applyRandomUpdate(cache, random, tenant, write, epoch) {
  const read = SHARDS[random(SHARDS.length)];
  if (random(3) === 0) {
    cache.applyRedirect({ tenant }, read, { tenant, shard: write, epoch });
    return;
  }
  if (random(2) === 0) {
    cache.clearFlips();
  }
  cache.applyRoute(tenant, { read, write, epoch });
}

test("late, repeated and reordered updates never lower an epoch", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = createRandom(seed);
    const cache = new RouteCache("main");
    const histories = TENANTS.map((tenant) => ({
      tenant,
      owners: Array.from({ length: EPOCH_COUNT }, (_, epoch) => SHARDS[epoch && random(3)]),
      maxEpoch: 0,
    }));
    for (let step = 0; step < 30; step++) {
      const history = histories[random(histories.length)];
      const epoch = random(EPOCH_COUNT);
      applyRandomUpdate(cache, random, history.tenant, history.owners[epoch], epoch);
      history.maxEpoch = Math.max(history.maxEpoch, epoch);
      for (const { tenant, owners, maxEpoch } of histories) {
        const route = cache.getRoute({ tenant });
        assert.deepEqual([seed, route.write, route.epoch], [seed, owners[maxEpoch], maxEpoch]);
      }
    }
  }
});

test("a refusal or a reload ends a flip", () => {
  const cache = new RouteCache("main");
  const getReadShards = () => TENANTS.map((tenant) => cache.getRoute({ tenant }).read);
  for (const tenant of TENANTS) {
    cache.applyRoute(tenant, { read: "s1", write: "main", epoch: 0 });
  }
  cache.applyRedirect({ tenant: "1" }, "s1", { tenant: "1", shard: "main", epoch: 0 });
  assert.deepEqual(getReadShards(), ["main", "s1", "s1"]);
  cache.clearFlips();
  assert.deepEqual(getReadShards(), ["main", "main", "main"]);
});

// docs/splitting.md gives the first two buckets, and the formula for the third.
test("keys are hashed as PostgreSQL prints them", () => {
  for (const [keyType, key, bucket] of [
    ["bigint", "007", 25],
    ["text", "é", 10],
    ["uuid", "{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}", 10],
  ]) {
    const cache = new RouteCache("main");
    cache.replaceSplits([{ tenant: "1", buckets: 32, keyType }]);
    cache.applyRoute(`1#${bucket}`, { read: "s1", write: "s1", epoch: 1 });
    assert.equal(cache.getRoute({ tenant: "1", key }).write, "s1", keyType);
  }
});
