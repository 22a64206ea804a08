// The status in the header, and the indicators of how old the page's data is.

import {createElement, createTime, getElement, updateChildren} from "./dom.js";
import {formatAge, formatCount} from "./format.js";

/** @import {State} from "./types.js" */

/** @typedef {{state: State, receivedAt: number}} Snapshot `receivedAt` is from Date.now(). */

/** @type {(state: State) => number} Includes shards that accept connections but fail to measure. */
function countProblems(state) {
  const unmeasured = (state.load?.shards ?? []).filter((shard) =>
    !shard.reachable && !Object.hasOwn(state.shard_errors, shard.name));
  return state.problem_count + unmeasured.length + (state.measurement.error ? 1 : 0);
}

/** @type {(className: string, text: string, titlePrefix?: string) => void} */
function setStatus(className, text, titlePrefix = "") {
  getElement("status").className = className;
  updateChildren("status", text);
  document.title = `${titlePrefix} pgreshard`;
}

/** @type {(component: string, error: string, snapshot: Snapshot | null) => void} */
function renderOutage(component, error, snapshot) {
  setStatus("bad", `The ${component} does not answer`, "(stale)");
  const ageMs = 1000 * (snapshot?.state.directory.age_seconds ?? 0);
  const summary = snapshot
    ? ["The data below is stale: it is from ", createTime(snapshot.receivedAt - ageMs), ". "]
    : [];
  updateChildren("outage", createElement("div.card.alarm",
    createElement("p", ...summary, `The page will update when the ${component} answers.`),
    createElement("p.quiet", error)));
}

/**
 * `snapshot` is the last response; `isConnected` is false if a later request failed.
 * @type {(snapshot: Snapshot | null, isConnected: boolean) => void}
 */
export function renderStatus(snapshot, isConnected) {
  const state = isConnected ? snapshot?.state : undefined;
  document.body.classList.toggle("outage", !state || state.directory.is_stale);
  if (!state) return renderOutage("dashboard", "", snapshot);
  if (state.directory.is_stale) return renderOutage("directory", state.directory.error, snapshot);

  updateChildren("outage");
  const problemCount = countProblems(state);
  if (problemCount > 0) setStatus("bad", formatCount(problemCount, "problem"), `(${problemCount})`);
  else if (state.is_check_complete) setStatus("good", "No problems");
  else setStatus("quiet", "Checking the shards…");
}

/** @type {(snapshot: Snapshot) => void} */
export function renderMeasurementAge({state: {measurement}, receivedAt}) {
  const elapsedSeconds = (Date.now() - receivedAt) / 1000;
  const text = measurement.age_seconds === null
    ? ""
    : `Measured ${formatAge(measurement.age_seconds + elapsedSeconds)}`;
  for (const id of ["shards", "largest"]) {
    updateChildren(`${id}-age`, text);
    getElement(id).classList.toggle("stale", measurement.is_stale);
  }
}
