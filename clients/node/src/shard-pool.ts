import { DatabaseError, Pool, type PoolClient, type PoolConfig } from "pg";

import { type Deadline, DeadlineError } from "./deadline.ts";

/** The connections to one shard. */
export class ShardPool {
  readonly shard: string;
  readonly #pool: Pool;

  constructor(shard: string, config: PoolConfig) {
    this.shard = shard;
    this.#pool = new Pool(config);
    // An unhandled "error" event ends the process. The pool removes a dead idle connection, and
    // one that is in use fails its next query.
    this.#pool.on("error", () => {});
    this.#pool.on("connect", (client) => client.on("error", () => {}));
  }

  /** Opens a connection if there is none, so that a redirect does not wait for one. */
  async warmUp(): Promise<void> {
    if (this.#pool.totalCount === 0) {
      (await this.#pool.connect()).release();
    }
  }

  /** Returns a connection on which `sql` has begun a transaction. The caller releases it. */
  async beginTransaction(sql: string, deadline: Deadline): Promise<PoolClient> {
    const client = await this.#acquireClient(deadline);
    try {
      await deadline.race(client.query(sql));
      return client;
    } catch (error) {
      if (error instanceof DatabaseError) {
        // The redirect need not wait for this round trip.
        void rollBackAndRelease(client);
      } else {
        client.release(true);
      }
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.#pool.end();
  }

  async #acquireClient(deadline: Deadline): Promise<PoolClient> {
    const pending = this.#pool.connect();
    try {
      return await deadline.race(pending);
    } catch (error) {
      if (error instanceof DeadlineError) {
        pending.then((client) => client.release()).catch(() => {});
      }
      throw error;
    }
  }
}

export async function rollBackAndRelease(client: PoolClient): Promise<void> {
  const isBroken = await client.query("ROLLBACK").then(
    () => false,
    () => true,
  );
  client.release(isBroken);
}
