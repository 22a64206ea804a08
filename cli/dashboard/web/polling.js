// Repeats a request to the dashboard's server.

const REQUEST_TIMEOUT_MS = 10_000;
const MIN_INTERVAL_MS = 1000;
const MAX_INTERVAL_MS = 10_000;
// The delay after a response, as a multiple of the time that the response took.
const BACKOFF_FACTOR = 4;

/** @type {(path: string, signal: AbortSignal) => Promise<unknown>} Null if the request fails. */
async function fetchJson(path, signal) {
  try {
    const response = await fetch(path, {
      signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]),
    });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

/**
 * Calls `onResponse` with each response to `path`, or with null for each failed request. Never
 * calls it after `signal` has aborted.
 * @template Body
 * @param {string} path
 * @param {(body: Body | null) => void} onResponse
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export async function pollJson(path, onResponse, signal = new AbortController().signal) {
  const startTime = performance.now();
  const body = /** @type {Body | null} */ (await fetchJson(path, signal));
  if (signal.aborted) return;
  const backoff = body === null ? 0 : BACKOFF_FACTOR * (performance.now() - startTime);
  const delay = Math.min(Math.max(backoff, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
  setTimeout(() => pollJson(path, onResponse, signal), delay);
  onResponse(body);
}
