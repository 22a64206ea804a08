import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, type ClientConfig } from "pg";

import { computeRetryDelay } from "./deadline.ts";
import type { Route, RouteCache } from "./route-cache.ts";

const HEARTBEAT_INTERVAL_MILLIS = 5000;
const RESPONSE_TIMEOUT_MILLIS = 10_000;
const MIN_RECONNECT_DELAY_MILLIS = 50;
const MAX_RECONNECT_DELAY_MILLIS = 5000;

// A tenant that has no route is on home.
const SELECT_HOME = "SELECT write_shard FROM pgreshard.route(gen_random_uuid()::text)";
const SELECT_SPLITS = `
  SELECT tenant, buckets, definition ->> 'key_type' AS "keyType" FROM pgreshard.splits`;
// Two JSON arrays for each pair of shards decode far faster than a row for each tenant.
const SELECT_ROUTES = `
  SELECT read_shard AS read, write_shard AS write,
         to_json(array_agg(tenant))::text AS names, to_json(array_agg(epoch))::text AS epochs
  FROM pgreshard.routes WHERE epoch > 0 OR read_shard <> write_shard GROUP BY 1, 2`;

type RouteGroup = Record<"read" | "write" | "names" | "epochs", string>;

/** Returns undefined if `payload` is no route: any role may notify on any channel. */
function parseNotification(payload: string): [name: string, route: Route] | undefined {
  try {
    const { tenant, read, write, epoch } = JSON.parse(payload);
    const isValid =
      [tenant, read, write].every((field) => typeof field === "string") && Number.isInteger(epoch);
    return isValid ? [tenant, { read, write, epoch }] : undefined;
  } catch {
    return undefined;
  }
}

/** Keeps a RouteCache current, and reconnects and reloads it after each failure. */
export class DirectoryListener {
  readonly #config: ClientConfig;
  readonly #cache: RouteCache;
  readonly #reportError: (error: unknown) => void;
  readonly #stop = new AbortController();
  readonly #events = new EventEmitter();
  #client: Client | undefined;
  #retryCount = 0;

  constructor(config: ClientConfig, cache: RouteCache, reportError: (error: unknown) => void) {
    this.#config = {
      connectionTimeoutMillis: RESPONSE_TIMEOUT_MILLIS,
      query_timeout: RESPONSE_TIMEOUT_MILLIS,
      ...config,
    };
    this.#cache = cache;
    this.#reportError = reportError;
    void this.#run();
  }

  close(): void {
    this.#stop.abort();
    this.#client?.connection.stream.destroy();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      try {
        await this.#listen();
      } catch (error) {
        if (!signal.aborted) {
          this.#reportError(error);
        }
      }
      this.#client?.connection.stream.destroy();
      const delay = computeRetryDelay(
        this.#retryCount++,
        MIN_RECONNECT_DELAY_MILLIS,
        MAX_RECONNECT_DELAY_MILLIS,
      );
      await sleep(delay, undefined, { signal }).catch(() => {});
    }
  }

  async #listen(): Promise<never> {
    const client = new Client(this.#config);
    this.#client = client;
    // pg emits a notification before it resolves the query that preceded it. The queue restores
    // the server's order, without which the load could undo a flip.
    const payloads: string[] = [];
    const wake = (): void => void this.#events.emit("wake");
    client.on("notification", ({ payload }) => {
      payloads.push(payload ?? "");
      wake();
    });
    client.on("error", wake);
    await client.connect();
    await client.query("LISTEN pgreshard_routes");
    await this.#loadRoutes(client);
    this.#retryCount = 0;
    for (;;) {
      if (payloads.length === 0) {
        const heartbeat = setTimeout(wake, HEARTBEAT_INTERVAL_MILLIS);
        await once(this.#events, "wake");
        clearTimeout(heartbeat);
      }
      const changes = payloads.splice(0).map((payload) => parseNotification(payload));
      let hasBucket = false;
      for (const [name, route] of changes.filter((change) => change !== undefined)) {
        this.#cache.applyRoute(name, route);
        hasBucket ||= /#\d+$/v.test(name);
      }
      // A new split is announced only by the routes of its buckets, and its end not at all. This
      // query is also the heartbeat.
      if (hasBucket || changes.length === 0) {
        await this.#loadSplits(client);
      }
    }
  }

  async #loadRoutes(client: Client): Promise<void> {
    const home = await client.query<{ write_shard: string }>(SELECT_HOME);
    await this.#loadSplits(client);
    const groups = await client.query<RouteGroup>(SELECT_ROUTES);
    this.#cache.home = home.rows[0]?.write_shard ?? this.#cache.home;
    this.#cache.clearFlips();
    for (const { read, write, ...group } of groups.rows) {
      const names: string[] = JSON.parse(group.names);
      const epochs: number[] = JSON.parse(group.epochs);
      names.forEach((name, index) => {
        this.#cache.applyRoute(name, { read, write, epoch: epochs[index] ?? 0 });
      });
    }
  }

  async #loadSplits(client: Client): Promise<void> {
    this.#cache.replaceSplits((await client.query(SELECT_SPLITS)).rows);
  }
}
