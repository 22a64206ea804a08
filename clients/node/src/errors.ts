/** The base of this library's errors. Errors of `pg` and of callbacks pass through unchanged. */
export class PgreshardError extends Error {
  override readonly name: string = this.constructor.name;
}

/** The transaction did not begin within `timeoutMillis`. The callback has not run. */
export class PinTimeoutError extends PgreshardError {}

/** A route or a redirect names a shard that is missing from `shards`. */
export class UnknownShardError extends PgreshardError {}

/** A reference transaction has committed on home, but its rows have not reached the shard. */
export class ReferenceTimeoutError extends PgreshardError {}

/** The callback caught a failed statement's error, or ended the transaction itself. */
export class TransactionError extends PgreshardError {}

/** `forEachTenant` has reached a split tenant, whose buckets its pin does not cover. */
export class SplitTenantError extends PgreshardError {}
