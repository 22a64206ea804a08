import { setTimeout as sleep } from "node:timers/promises";

import { DatabaseError } from "pg";

import { computeRetryDelay, Deadline } from "./deadline.ts";
import { PgreshardError, PinTimeoutError, UnknownShardError } from "./errors.ts";
import type { Redirect, RouteCache, Target } from "./route-cache.ts";
import type { ShardPool } from "./shard-pool.ts";
import { PIN_TIMEOUT_MILLIS } from "./statements.ts";
import type { OpenTransaction } from "./transaction.ts";

const MIN_RETRY_DELAY_MILLIS = 1;
const MAX_RETRY_DELAY_MILLIS = 100;
// Leaves the server time to report its own timeout, before the connection counts as dead.
const MAX_ATTEMPT_MILLIS = 2 * PIN_TIMEOUT_MILLIS;
// A cutover, a snapshot from before it, a failed connection, a server that is full or restarting.
const TRANSIENT_SQLSTATE = /^(RS002|40001|08...|53300|57P0[1235])$/u;

function parseRedirect(error: unknown): Redirect | undefined {
  return error instanceof DatabaseError && error.code === "RS001"
    ? JSON.parse(error.detail ?? "")
    : undefined;
}

// pg has no error class for a failed connection.
function isTransient(error: unknown): boolean {
  return error instanceof DatabaseError
    ? TRANSIENT_SQLSTATE.test(error.code ?? "")
    : !(error instanceof PgreshardError);
}

/** Begins transactions. It follows redirects and retries, which is safe as nothing else has run. */
export class Router {
  readonly #cache: RouteCache;
  readonly #pools: ReadonlyMap<string, ShardPool>;
  readonly #timeoutMillis: number;

  constructor(cache: RouteCache, pools: ReadonlyMap<string, ShardPool>, timeoutMillis: number) {
    this.#cache = cache;
    this.#pools = pools;
    this.#timeoutMillis = timeoutMillis;
  }

  getPool(shard: string, pools = this.#pools): ShardPool {
    const pool = pools.get(shard);
    if (pool === undefined) {
      throw new UnknownShardError(`shard "${shard}" is not configured: add it to "shards"`);
    }
    return pool;
  }

  /** Throws rather than let a job skip the tenants of a shard that is not configured. */
  listPools(): ShardPool[] {
    const shards = new Set(this.#pools.keys()).union(this.#cache.listShards());
    return Array.from(shards, (shard) => this.getPool(shard));
  }

  /** Runs `sql`, which pins `target`, on the shard that accepts it. */
  pinTenant(target: Target, access: "read" | "write", sql: string): Promise<OpenTransaction> {
    return this.#retry(`tenant ${target.tenant}`, async (deadline, isRetry) => {
      // The destination of a flip may be down, and the owner can always serve the read.
      const field = isRetry ? "write" : access;
      const refusingShards = new Set<string>();
      let shard = this.#cache.getRoute(target)[field];
      for (;;) {
        try {
          return { client: await this.getPool(shard).beginTransaction(sql, deadline), shard };
        } catch (error) {
          const redirect = parseRedirect(error);
          if (redirect === undefined) {
            throw error;
          }
          this.#cache.applyRedirect(target, shard, redirect);
          refusingShards.add(shard);
          const next = [redirect.shard, this.#cache.getRoute(target)[field]].find(
            (candidate) => !refusingShards.has(candidate),
          );
          if (next === undefined) {
            throw new Error(`shard ${shard} redirects back to ${redirect.shard}`, { cause: error });
          }
          shard = next;
        }
      }
    });
  }

  /** Runs `sql`, which begins a transaction with no pin, on a connection of `pool`. */
  beginTransaction(pool: ShardPool, sql: string): Promise<OpenTransaction> {
    return this.#retry(`shard ${pool.shard}`, async (deadline) => ({
      client: await pool.beginTransaction(sql, deadline),
      shard: pool.shard,
    }));
  }

  async #retry<T>(
    subject: string,
    attempt: (deadline: Deadline, isRetry: boolean) => Promise<T>,
  ): Promise<T> {
    const deadline = new Deadline(this.#timeoutMillis);
    for (let retryCount = 0; ; retryCount++) {
      try {
        const attemptMillis = Math.min(deadline.remainingMillis, MAX_ATTEMPT_MILLIS);
        return await attempt(new Deadline(attemptMillis), retryCount > 0);
      } catch (error) {
        if (!isTransient(error)) {
          throw error;
        }
        const delay = computeRetryDelay(retryCount, MIN_RETRY_DELAY_MILLIS, MAX_RETRY_DELAY_MILLIS);
        if (delay >= deadline.remainingMillis) {
          throw new PinTimeoutError(
            `no transaction began for ${subject} in ${this.#timeoutMillis} ms (${String(error)}): ` +
              "check `pgreshard status`, the shard and the pool size, and try again",
            { cause: error },
          );
        }
        await sleep(delay);
      }
    }
  }
}
