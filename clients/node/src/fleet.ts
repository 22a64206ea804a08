import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";

import type { ClientBase, ClientConfig, PoolConfig } from "pg";

import { DirectoryListener } from "./directory-listener.ts";
import { PgreshardError, ReferenceTimeoutError } from "./errors.ts";
import { type Route, RouteCache, type Target } from "./route-cache.ts";
import { Router } from "./router.ts";
import { ShardPool } from "./shard-pool.ts";
import {
  formatPin,
  type Identifier,
  makeTarget,
  SELECT_COMMIT_LSN,
  type TenantOptions,
  type TransactionOptions,
} from "./statements.ts";
import {
  type Callback,
  fetchColumn,
  type OpenTransaction,
  rejectSplitTenant,
  runTransaction,
} from "./transaction.ts";

const WARM_UP_INTERVAL_MILLIS = 1000;
const MAX_TIMER_MILLIS = 2 ** 31 - 1;

export interface FleetOptions {
  /** A URL or `pg` settings. LISTEN does not work through a transaction-mode pooler. */
  readonly directory: string | ClientConfig;
  /** A URL or `pg.Pool` settings for each shard's name. */
  readonly shards: Readonly<Record<string, string | PoolConfig>>;
  /** The home shard until the directory has answered. Default: the first of `shards`. */
  readonly home?: string | undefined;
  /** The limit for connecting and pinning, with all retries. Default: 10 s. */
  readonly timeoutMillis?: number | undefined;
  /** The limit for reference rows to reach a shard. Default: 5 s. */
  readonly referenceTimeoutMillis?: number | undefined;
  /** Receives the errors of the directory's connection. Default: a process warning. */
  readonly onDirectoryError?: ((error: unknown) => void) | undefined;
}

interface PinnedTransaction extends OpenTransaction {
  readonly target: Target;
  // A task that the callback started inherits this object, and can outlive the transaction.
  isOpen: boolean;
}

function parseConfig<T>(config: string | T): T | { connectionString: string } {
  return typeof config === "string" ? { connectionString: config } : config;
}

function checkTimeout(option: string, millis: number): number {
  if (!(millis > 0 && millis <= MAX_TIMER_MILLIS)) {
    throw new RangeError(`${option} must be above 0 and at most ${MAX_TIMER_MILLIS}, not ${millis}`);
  }
  return millis;
}

function warnOfDirectoryError(error: unknown): void {
  process.emitWarning(`reconnecting to the directory: ${String(error)}`, "PgreshardWarning");
}

/** The shards of one application. It connects in the background; make one for each process. */
export class Fleet implements AsyncDisposable {
  readonly #cache: RouteCache;
  readonly #pools: ReadonlyMap<string, ShardPool>;
  // A reference transaction runs inside a tenant's. With one pool for both, they could deadlock.
  readonly #referencePools: ReadonlyMap<string, ShardPool>;
  readonly #router: Router;
  readonly #listener: DirectoryListener;
  readonly #warmUpTimer: NodeJS.Timeout;
  readonly #referenceTimeoutMillis: number;
  readonly #enclosing = new AsyncLocalStorage<PinnedTransaction>();
  #closing: Promise<unknown> | undefined;

  constructor(options: FleetOptions) {
    const { shards, timeoutMillis = 10_000, referenceTimeoutMillis = 5000 } = options;
    const home = options.home ?? Object.keys(shards)[0];
    if (home === undefined) {
      throw new TypeError("shards must have at least one entry");
    }
    const defaults = {
      connectionTimeoutMillis: checkTimeout("timeoutMillis", timeoutMillis),
      keepAlive: true,
      min: 1,
    };
    const makePools = (): Map<string, ShardPool> =>
      new Map(
        Object.entries(shards).map(([shard, config]) => [
          shard,
          new ShardPool(shard, { ...defaults, ...parseConfig(config) }),
        ]),
      );
    this.#referenceTimeoutMillis = checkTimeout("referenceTimeoutMillis", referenceTimeoutMillis);
    this.#cache = new RouteCache(home);
    this.#pools = makePools();
    this.#referencePools = makePools();
    this.#router = new Router(this.#cache, this.#pools, timeoutMillis);
    this.#router.getPool(home);
    this.#listener = new DirectoryListener(
      parseConfig(options.directory),
      this.#cache,
      options.onDirectoryError ?? warnOfDirectoryError,
    );
    this.#warmUpTimer = setInterval(() => this.#warmUpPools(), WARM_UP_INTERVAL_MILLIS);
    this.#warmUpPools();
  }

  /** The cached route, which can be stale. It sends no query. */
  getRoute(tenant: Identifier, key?: Identifier): Route {
    return this.#cache.getRoute(makeTarget(tenant, key));
  }

  /** Runs `callback` on the shard of `tenant`, which cannot cut over until the transaction ends. */
  async transaction<T>(
    tenant: Identifier,
    callback: Callback<T>,
    options: TransactionOptions = {},
  ): Promise<T> {
    const target = makeTarget(tenant, options.key);
    return this.#runPinned(target, "write", formatPin("pin_tenant", target, options), callback);
  }

  /** A read-only transaction that follows a flip, and so can lag behind the tenant's writes. */
  async read<T>(tenant: Identifier, callback: Callback<T>, options: TenantOptions = {}): Promise<T> {
    const target = makeTarget(tenant, options.key);
    const sql = formatPin("pin_reads", target, { ...options, readOnly: true });
    return this.#runPinned(target, "read", sql, callback);
  }

  /**
   * Commits `callback` on home, independently of any enclosing transaction. It then waits until
   * the rows have reached the shard of `options.tenant`, or that of the enclosing transaction.
   */
  async referenceTransaction<T>(
    callback: Callback<T>,
    options: { readonly tenant?: Identifier | undefined; readonly key?: Identifier | undefined } = {},
  ): Promise<T> {
    this.#requireOpen();
    const store = this.#enclosing.getStore();
    const enclosing = store?.isOpen === true ? store : undefined;
    const target =
      options.tenant === undefined ? enclosing?.target : makeTarget(options.tenant, options.key);
    // The server cannot detect that a lock is held by the transaction that encloses this one.
    const sql = enclosing
      ? `BEGIN; SET LOCAL lock_timeout = ${Math.ceil(this.#referenceTimeoutMillis)}`
      : "BEGIN";
    const pool = this.#router.getPool(this.#cache.home, this.#referencePools);
    let lsn = "";
    const transaction = await this.#router.beginTransaction(pool, sql);
    const result = await runTransaction(transaction, callback, async (client) => {
      lsn = (await client.query(SELECT_COMMIT_LSN)).rows[0].lsn;
    });
    const wait: Callback<void> = (client, shard) => this.#waitForReference(client, shard, lsn);
    if (target === undefined) {
      return result;
    }
    if (enclosing?.isOpen === true && isDeepStrictEqual(target, enclosing.target)) {
      await wait(enclosing.client, enclosing.shard);
    } else {
      await this.transaction(target.tenant, wait, { key: target.key, isolation: "read committed" });
    }
    return result;
  }

  /**
   * Runs `callback` on each shard in turn, with no pin. A shard can hold old or partial copies, so
   * filter on `pgreshard.owns(tenant_id::text)`.
   */
  async forEachShard<T>(callback: Callback<T>): Promise<Map<string, T>> {
    this.#requireOpen();
    const results = new Map<string, T>();
    for (const pool of this.#router.listPools()) {
      results.set(pool.shard, await this.#runUnpinned(pool, callback));
    }
    return results;
  }

  /**
   * Runs `query`, which selects tenants, on every shard. It then runs `callback` in one pinned
   * transaction for each distinct tenant, also for one that moves meanwhile. It throws
   * SplitTenantError at a split tenant, unless `options.baseOnly` accepts a pin of its base alone.
   */
  async forEachTenant<T>(
    query: string,
    callback: (client: ClientBase, tenant: string) => T | Promise<T>,
    options: { readonly baseOnly?: boolean | undefined } = {},
  ): Promise<Map<string, T>> {
    this.#requireOpen();
    const tenants = new Set<string>();
    const pools = this.#router.listPools();
    // A tenant could leave a shard that is read late for one that was read early. The second pass,
    // in reverse order, finds it there.
    for (const pool of [...pools, ...pools.toReversed().slice(1)]) {
      for (const tenant of await this.#runUnpinned(pool, (client) => fetchColumn(client, query))) {
        tenants.add(tenant);
      }
    }
    const results = new Map<string, T>();
    for (const tenant of tenants) {
      const result = await this.transaction(tenant, async (client) => {
        if (options.baseOnly !== true) {
          await rejectSplitTenant(client, tenant);
        }
        return callback(client, tenant);
      });
      results.set(tenant, result);
    }
    return results;
  }

  /** Waits for the open transactions, and closes every connection. */
  async close(): Promise<void> {
    clearInterval(this.#warmUpTimer);
    this.#listener.close();
    const pools = [...this.#pools.values(), ...this.#referencePools.values()];
    await (this.#closing ??= Promise.all(pools.map((pool) => pool.close())));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #requireOpen(): void {
    if (this.#closing !== undefined) {
      throw new PgreshardError("the Fleet is closed");
    }
  }

  #warmUpPools(): void {
    for (const pool of this.#pools.values()) {
      // A transaction that needs the shard reports the error.
      pool.warmUp().catch(() => {});
    }
  }

  async #runPinned<T>(
    target: Target,
    access: "read" | "write",
    sql: string,
    callback: Callback<T>,
  ): Promise<T> {
    this.#requireOpen();
    const pinned = { ...(await this.#router.pinTenant(target, access, sql)), target, isOpen: true };
    return runTransaction(pinned, async (client, shard) => {
      try {
        return await this.#enclosing.run(pinned, callback, client, shard);
      } finally {
        pinned.isOpen = false;
      }
    });
  }

  async #runUnpinned<T>(pool: ShardPool, callback: Callback<T>): Promise<T> {
    return runTransaction(await this.#router.beginTransaction(pool, "BEGIN"), callback);
  }

  async #waitForReference(client: ClientBase, shard: string, lsn: string): Promise<void> {
    const { rows } = await client.query<{ arrived: boolean }>(
      "SELECT pgreshard.wait_for_reference($1, $2) AS arrived",
      [lsn, `${this.#referenceTimeoutMillis} ms`],
    );
    if (rows[0]?.arrived !== true) {
      throw new ReferenceTimeoutError(
        `reference rows are committed on home, but did not reach shard ${shard} in ` +
          `${this.#referenceTimeoutMillis} ms: run \`pgreshard worker\`, and check \`pgreshard status\``,
      );
    }
  }
}
