import { type ClientBase, DatabaseError, type PoolClient } from "pg";

import { SplitTenantError, TransactionError } from "./errors.ts";
import { rollBackAndRelease } from "./shard-pool.ts";

/** Runs once, in a transaction that commits when it resolves and rolls back when it rejects. */
export type Callback<T> = (client: ClientBase, shard: string) => T | Promise<T>;

export interface OpenTransaction {
  readonly client: PoolClient;
  readonly shard: string;
}

/** Runs `callback`, ends the transaction, and releases its connection. */
export async function runTransaction<T>(
  { client, shard }: OpenTransaction,
  callback: Callback<T>,
  afterCommit?: (client: ClientBase) => Promise<void>,
): Promise<T> {
  try {
    const result = await callback(client, shard);
    // COMMIT reports no error outside a transaction, or in one that has failed.
    const isOpen = client.getTransactionStatus() !== "I";
    if (!isOpen || (await client.query("COMMIT")).command !== "COMMIT") {
      throw new TransactionError(
        `the transaction on shard ${shard} failed or ended inside its callback: ` +
          "rethrow a statement's error or use a savepoint, and send no COMMIT or ROLLBACK",
      );
    }
    await afterCommit?.(client);
    client.release();
    return result;
  } catch (error) {
    await rollBackAndRelease(client);
    throw error;
  }
}

/** The first column of `query` as PostgreSQL prints it, without NULLs. */
export async function fetchColumn(client: ClientBase, query: string): Promise<string[]> {
  const types = { getTypeParser: () => String };
  const { rows } = await client.query<[string | null]>({ text: query, rowMode: "array", types });
  return rows.flatMap(([value]) => value ?? []);
}

/** Precondition: `client` has pinned `tenant`, so that no split can begin. */
export async function rejectSplitTenant(client: ClientBase, tenant: string): Promise<void> {
  try {
    await client.query("SELECT pgreshard.owns($1)", [tenant]);
  } catch (error) {
    if (error instanceof DatabaseError && error.code === "22023") {
      throw new SplitTenantError(
        `tenant ${tenant} is split, and a pin with no key does not cover its buckets: omit it ` +
          "from the query and pin it by key, or pass baseOnly if the job uses no bucketed table",
        { cause: error },
      );
    }
    throw error;
  }
}
