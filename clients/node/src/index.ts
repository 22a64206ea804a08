export {
  PgreshardError,
  PinTimeoutError,
  ReferenceTimeoutError,
  SplitTenantError,
  TransactionError,
  UnknownShardError,
} from "./errors.ts";
export { Fleet, type FleetOptions } from "./fleet.ts";
export type { Route } from "./route-cache.ts";
export type { Identifier, Isolation, TenantOptions, TransactionOptions } from "./statements.ts";
export type { Callback } from "./transaction.ts";
