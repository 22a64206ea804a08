// The types of the server's JSON responses.

/** The response of /state. */
export interface State {
  directory: Freshness;
  /** The freshness of `load`. */
  measurement: Freshness;
  shard_names: string[];
  /** Connection errors, by shard name. */
  shard_errors: Record<string, string>;
  /** At most 100 of `problem_count`. */
  problems: Problem[];
  problem_count: number;
  /** False while `problems` awaits a probe of the shards. */
  is_check_complete: boolean;
  shared_rows: SharedCopy[];
  /** Null before the first measurement. */
  load: Load | null;
  moves: MoveLists;
  verifications: Verification[];
  history: HistoryEntry[];
}

/** The response of /tenant. */
export type Lookup =
  | FoundTenant
  | {result: "not_found" | "unmeasured"; tenant: string; home: string; measurement: Freshness}
  | {result: "invalid"; tenant_type: string}
  | {result: "unknown_bucket"}
  | {result: "failed"; error: string};

export interface Freshness {
  error: string;
  is_stale: boolean;
  /** Null before the first read. */
  age_seconds: number | null;
}

export interface Finding {
  code: string;
  object: string;
  cause?: string;
  remedy: string;
}

export interface Problem extends Finding {
  /** The first of a failed verification's `finding_count` findings. */
  findings?: Finding[];
  finding_count?: number;
}

export interface SharedCopy {
  rows: string;
  shard: string;
  streaming: boolean;
  lag_seconds: number | null;
}

export interface Verification {
  at: string;
  scope: string;
  seconds: number;
  result: string;
}

export interface HistoryEntry {
  at: string;
  who: string;
  what: string;
}

export interface Size {
  bytes: number;
  /** Two standard errors; 0 if `bytes` is exact. */
  bytes_error: number;
}

export interface TenantLoad extends Size {
  tenant: string;
  shard: string;
}

export interface MeasuredShard extends Size {
  name: string;
  reachable: true;
  disk_bytes: number;
  tenants: number;
  writes_per_second: number;
  has_move_writes: boolean;
  waiting: number;
  probe_ms: {p50: number};
}

export interface Load {
  shards: (MeasuredShard | {name: string; reachable: false; error: string})[];
  largest: TenantLoad[];
  hot_spots: {shard: string; reason: string}[];
}

export interface Move {
  id: number;
  from: string;
  to: string;
  /** Names the tenants. */
  title: string;
  /** The stage of the least advanced tenant. */
  stage: string;
  /** By stage. */
  tenant_counts: Record<string, number>;
  /** What the move is doing, or waiting for. */
  state: string;
  is_waiting: boolean;
  /** The id of the move that this one undoes. */
  reverses?: number;
  /** Of the current activity. */
  fraction?: number;
  pause_ms?: number;
  /** In seconds, oldest first. */
  lags?: number[];
}

export interface MoveLists {
  /** At most 100. */
  unfinished: Move[];
  /** Of all unfinished moves, by stage. */
  move_counts: Record<string, number>;
  ended: Move[];
}

export interface Route {
  read: string;
  write: string;
}

export interface Split {
  by: string;
  routes: (Route & {buckets: number[]})[];
}

export interface FoundTenant extends Route {
  result: "found";
  tenant: string;
  size?: Size;
  split?: Split;
  moves: Move[];
  history: HistoryEntry[];
}
