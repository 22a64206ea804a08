// The Node part of benchmarks/clients.py. Tenant 0 is on home, and tenant 1 has a route.
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "pg";
import { Fleet } from "pgreshard";

const { shards, query, transaction_count: transactionCount } = JSON.parse(process.argv[2]);

async function measureMicroseconds(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) * 1000;
}

function computeMedian(values) {
  return values.toSorted((first, second) => first - second)[values.length >> 1];
}

const plain = new Client(shards.main);
await plain.connect();
const residentBytes = process.memoryUsage.rss();
const started = performance.now();
await using fleet = new Fleet({ directory: shards.main, shards });
while (fleet.getRoute(1).write !== "s1") {
  await sleep(2);
}
const cache = {
  load_ms: performance.now() - started,
  cache_mb: (process.memoryUsage.rss() - residentBytes) / 2 ** 20,
};

const runPinned = () => fleet.transaction(0, (client) => client.query(query));
async function runPlain() {
  await plain.query("BEGIN");
  await plain.query(query);
  await plain.query("COMMIT");
}

const pinnedTimes = [];
const plainTimes = [];
for (let index = 0; index < transactionCount; index++) {
  pinnedTimes.push(await measureMicroseconds(runPinned));
  plainTimes.push(await measureMicroseconds(runPlain));
}
await plain.end();
const medians = { pinned_us: computeMedian(pinnedTimes), plain_us: computeMedian(plainTimes) };
console.log(JSON.stringify({ ...cache, ...medians }));
