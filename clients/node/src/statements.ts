import { escapeLiteral } from "pg";

import type { Target } from "./route-cache.ts";

/** A tenant, or the key of a split tenant. */
export type Identifier = string | number | bigint;

const ISOLATION_LEVELS = ["read committed", "repeatable read", "serializable"] as const;
export type Isolation = (typeof ISOLATION_LEVELS)[number];

export interface TenantOptions {
  /** Selects the bucket of a split tenant. Without it, the tenant's base is pinned. */
  readonly key?: Identifier | undefined;
  /** Default: the server's `default_transaction_isolation`. */
  readonly isolation?: Isolation | undefined;
}

export interface TransactionOptions extends TenantOptions {
  readonly readOnly?: boolean | undefined;
}

/** The server ends a pin's wait for a cutover after this long, and the route is looked up again. */
export const PIN_TIMEOUT_MILLIS = 1000;

// With synchronous_commit = off, a commit can be ahead of pg_current_wal_lsn().
export const SELECT_COMMIT_LSN = `
  SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN pg_current_wal_insert_lsn()
         ELSE pg_current_wal_lsn() END::text AS lsn`;

function formatIdentifier(parameter: string, value: Identifier): string {
  const isValid =
    typeof value === "string"
      ? !value.includes("\0")
      : typeof value === "bigint" || Number.isSafeInteger(value);
  if (!isValid) {
    throw new TypeError(
      `${parameter} must be a string without NUL, a safe integer or a bigint, not ${value}`,
    );
  }
  return String(value);
}

export function makeTarget(tenant: Identifier, key: Identifier | undefined): Target {
  return {
    tenant: formatIdentifier("tenant", tenant),
    key: key === undefined || key === null ? undefined : formatIdentifier("key", key),
  };
}

/** BEGIN and the pin as one simple query, which takes one round trip but has no parameters. */
export function formatPin(
  pinFunction: "pin_tenant" | "pin_reads",
  { tenant, key }: Target,
  { isolation, readOnly }: TransactionOptions,
): string {
  if (isolation !== undefined && !ISOLATION_LEVELS.includes(isolation)) {
    throw new TypeError(`isolation must be one of ${ISOLATION_LEVELS.join(", ")}, not ${isolation}`);
  }
  const level = isolation === undefined ? "" : ` ISOLATION LEVEL ${isolation}`;
  const keyLiteral = key === undefined ? "NULL" : escapeLiteral(key);
  return (
    `BEGIN${level}${readOnly === true ? " READ ONLY" : ""}; ` +
    `SET LOCAL pgreshard.pin_timeout = '${PIN_TIMEOUT_MILLIS} ms'; ` +
    `SELECT pgreshard.${pinFunction}(${escapeLiteral(tenant)}, ${keyLiteral})`
  );
}
