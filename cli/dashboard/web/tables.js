// The tables of the largest tenants, the verifications and the history.

import {createElement, createMessage, createTable, createTime, updateChildren} from "./dom.js";
import {formatDuration, formatSize} from "./format.js";
import {createTenantLink} from "./search.js";

/** @import {HistoryEntry, State, TenantLoad, Verification} from "./types.js" */

/** @type {Record<string, string>} */
const RESULT_CLASSES = {clean: "good", problems: "bad", incomplete: "warn"};

/** @type {(message: string) => HTMLElement} */
function createPlaceholder(message) {
  return createElement("p.quiet", ...createMessage(message));
}

/** @type {(tenants: TenantLoad[]) => HTMLElement} */
function createLargestTable(tenants) {
  if (tenants.length === 0) return createPlaceholder("No tenant has been measured.");
  return createTable("table", ["Tenant", "Shard", "Size"], tenants.map((each) =>
    [createTenantLink(each.tenant), each.shard, createElement("span.nowrap", formatSize(each))]));
}

/** @type {(runs: Verification[]) => HTMLElement} */
function createVerificationTable(runs) {
  if (runs.length === 0) return createPlaceholder("`pgreshard verify` has not run yet.");
  return createTable("table.log", ["Finished", "Scope", "Duration", "Result"], runs.map((run) => [
    createTime(run.at),
    run.scope,
    formatDuration(run.seconds),
    createElement(`span.badge.${RESULT_CLASSES[run.result]}`, run.result),
  ]));
}

/** @type {(entries: HistoryEntry[]) => HTMLElement} */
export function createHistoryTable(entries) {
  if (entries.length === 0) return createPlaceholder("The history has no entry.");
  return createTable("table.log", ["When", "What", "Who"], entries.map(({at, what, who}) =>
    [createTime(at), what, createElement("span.quiet", who)]));
}

/** @type {(state: State) => void} */
export function renderTables(state) {
  updateChildren("largest", createLargestTable(state.load?.largest ?? []));
  updateChildren("verifications", createVerificationTable(state.verifications));
  updateChildren("history", createHistoryTable(state.history));
}
