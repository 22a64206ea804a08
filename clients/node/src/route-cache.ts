import { hash } from "node:crypto";

/** The names of the shards that serve a tenant's reads and writes. */
export interface Route {
  readonly read: string;
  readonly write: string;
  readonly epoch: number;
}

/** The DETAIL of RS001. For a bucket, `tenant` is its name, such as "42#25". */
export interface Redirect {
  readonly tenant: string;
  readonly shard: string;
  readonly epoch: number | null;
}

/** A tenant and, if it may be split, the key that selects its bucket. */
export interface Target {
  readonly tenant: string;
  readonly key: string | undefined;
}

const HASH_VALUE_COUNT = 256;

/** A redirect gives one of `names`, but neither the bucket count nor the key's type. */
interface Split {
  /** The routes' names by the hash of the key. */
  readonly names: string[];
  readonly keyType?: string;
}

/** The key as PostgreSQL prints it. The shard reports an invalid key. */
function normalizeKey(key: string, keyType: string | undefined): string {
  if (keyType === "uuid") {
    const digits = key.toLowerCase().replaceAll(/[\-\{\}]/gv, "");
    return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/v, "$1-$2-$3-$4-");
  }
  return keyType === "bigint" && /^\s*[+\-]?\d+\s*$/v.test(key) ? String(BigInt(key)) : key;
}

function hashKey(key: string, { keyType }: Split): number {
  return hash("sha256", normalizeKey(key, keyType), "buffer").readUInt8(0);
}

/** The known routes of tenants and buckets. No update lowers the epoch of a route. */
export class RouteCache {
  home: string;
  // A route back to home stays here: its epoch is what rejects a late, older update.
  readonly #routes = new Map<string, Route>();
  #splits = new Map<string, Split>();

  constructor(home: string) {
    this.home = home;
  }

  getRoute({ tenant, key }: Target): Route {
    const split = this.#splits.get(tenant);
    const bucket = key === undefined ? undefined : split?.names[hashKey(key, split)];
    return (
      this.#routes.get(bucket ?? tenant) ??
      this.#routes.get(tenant) ?? { read: this.home, write: this.home, epoch: 0 }
    );
  }

  listShards(): Set<string> {
    return new Set(this.#routes.values().map(({ write }) => write)).add(this.home);
  }

  /** Applies a route from the directory. A flip keeps the epoch, so an equal epoch is applied. */
  applyRoute(name: string, route: Route): void {
    if (route.epoch >= this.#getEpoch(name)) {
      this.#routes.set(name, route);
    }
  }

  /** Applies the redirect with which `refusingShard` answered a pin of `target`. */
  applyRedirect(target: Target, refusingShard: string, redirect: Redirect): void {
    const { tenant: name, shard } = redirect;
    const epoch = redirect.epoch ?? 0;
    const cached = this.#routes.get(name);
    if (epoch > this.#getEpoch(name)) {
      this.#routes.set(name, { read: shard, write: shard, epoch });
    } else if (cached?.read === refusingShard) {
      // The expiry of a flip has no notification.
      this.#routes.set(name, { ...cached, read: cached.write });
    }
    // After a merge, `name` is the tenant itself.
    if (target.key !== undefined && (name !== target.tenant || this.#splits.has(name))) {
      const split = this.#splits.getOrInsert(target.tenant, { names: [] });
      split.names[hashKey(target.key, split)] = name;
    }
  }

  /** Call before a reload, which omits a tenant at epoch 0 whose flip has ended. */
  clearFlips(): void {
    for (const [name, route] of this.#routes) {
      if (route.read !== route.write) {
        this.#routes.set(name, { ...route, read: route.write });
      }
    }
  }

  replaceSplits(splits: readonly { tenant: string; buckets: number; keyType: string }[]): void {
    const length = HASH_VALUE_COUNT;
    this.#splits = new Map(
      splits.map(({ tenant, buckets, keyType }) => [
        tenant,
        { names: Array.from({ length }, (_, value) => `${tenant}#${value % buckets}`), keyType },
      ]),
    );
  }

  #getEpoch(name: string): number {
    return this.#routes.get(name)?.epoch ?? -1;
  }
}
