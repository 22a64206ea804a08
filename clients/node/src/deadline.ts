export class DeadlineError extends Error {
  constructor() {
    super("no response before the deadline");
  }
}

/** A point in monotonic time, `millis` after its construction. */
export class Deadline {
  readonly #expiresAt: number;

  constructor(millis: number) {
    this.#expiresAt = performance.now() + millis;
  }

  get remainingMillis(): number {
    return Math.max(0, this.#expiresAt - performance.now());
  }

  /** Settles like `operation`, or rejects with a DeadlineError. It does not cancel `operation`. */
  async race<T>(operation: Promise<T>): Promise<T> {
    const expiry = Promise.withResolvers<never>();
    const timer = setTimeout(() => expiry.reject(new DeadlineError()), this.remainingMillis);
    try {
      return await Promise.race([operation, expiry.promise]);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** An exponential back-off from `minMillis` to `maxMillis`, with jitter of up to half. */
export function computeRetryDelay(retryCount: number, minMillis: number, maxMillis: number): number {
  return Math.min(minMillis * 2 ** retryCount, maxMillis) * (1 - Math.random() / 2);
}
