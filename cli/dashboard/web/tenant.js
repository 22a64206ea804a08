// The card of the tenant that the operator searched for.

import {createElement, createTable, getElement, updateChildren} from "./dom.js";
import {formatAge, formatNumber, formatRanges, formatSize} from "./format.js";
import {createMoveCard} from "./moves.js";
import {pollJson} from "./polling.js";
import {createHistoryTable} from "./tables.js";

/** @import {Child} from "./dom.js" */
/** @import {FoundTenant, Lookup, Route, Split} from "./types.js" */

let activeSearch = new AbortController();

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
function createTenantCard(title, ...children) {
  return createElement("div.card.stack", createElement("h3", title), ...children);
}

/** @type {(title: string, text: string) => HTMLElement} */
function createNotice(title, text) {
  return createTenantCard(title, createElement("p.quiet", text));
}

/** @type {(route: Route) => string} */
function formatRoute({read, write}) {
  return read === write ? `reads and writes on ${write}` : `reads on ${read}, writes on ${write}`;
}

/** @type {(split: Split) => HTMLElement} */
function createBucketTable({routes}) {
  return createTable("table.buckets", ["Shard", "Count", "Buckets"], routes.map((route) => [
    route.read === route.write ? route.write : formatRoute(route),
    formatNumber(route.buckets.length),
    formatRanges(route.buckets),
  ]));
}

/** @type {(found: FoundTenant) => HTMLElement} */
function createFoundCard(found) {
  const {tenant, split, size, moves, history} = found;
  const route = createElement("strong", formatRoute(found));
  const placement = split
    ? [
      createElement("p", "Split by ", createElement("code", split.by)),
      createBucketTable(split),
      createElement("p", "Rows in no bucket: ", route),
    ]
    : [
      createElement("div.row", createElement("p", "Route: ", route),
        size ? createElement("p.quiet", `Size: ${formatSize(size)}`) : ""),
    ];
  return createTenantCard(`Tenant ${tenant}`, ...placement, ...moves.map(createMoveCard),
    history.length > 0 ? createHistoryTable(history) : "");
}

/** @type {(name: string, lookup: Exclude<Lookup, {result: "failed"}>) => HTMLElement} */
function createResultCard(name, lookup) {
  switch (lookup.result) {
    case "found":
      return createFoundCard(lookup);
    case "not_found":
      return createNotice(`No tenant ${lookup.tenant}`,
        `It has never moved, and had no rows on ${lookup.home}, the home shard, ` +
        `${formatAge(lookup.measurement.age_seconds ?? 0)}.`);
    case "unmeasured":
      return createNotice(`Tenant ${lookup.tenant} has never moved`,
        `If it exists, it is on ${lookup.home}, the home shard, which has not been measured yet.`);
    case "invalid":
      return createNotice(`“${name}” is not a tenant id`, lookup.tenant_type
        ? `Tenant ids are values of type ${lookup.tenant_type}.`
        : "Tenant ids are values of the tenant column's type.");
    case "unknown_bucket":
      return createNotice(`No bucket ${name}`, "Search for the tenant to list its buckets.");
  }
}

/**
 * Shows tenant `name`, and updates it until the next call. An empty `name` removes the card.
 * @type {(name: string) => void}
 */
export function watchTenant(name) {
  activeSearch.abort();
  activeSearch = new AbortController();
  getElement("tenant").classList.remove("stale");
  if (name === "") return updateChildren("tenant");
  updateChildren("tenant", createNotice(name, "Searching…"));

  /** @type {Exclude<Lookup, {result: "failed"}> | null} */
  let lastResult = null;

  /** @type {(response: Lookup | null) => void} */
  function renderResponse(response) {
    const lookup = response ?? {result: "failed", error: "the dashboard does not answer"};
    if (lookup.result !== "failed") lastResult = lookup;
    const card = lastResult ? createResultCard(name, lastResult) : createTenantCard(name);
    if (lookup.result === "failed") {
      const prefix = lastResult ? "Stale" : "Cannot search";
      const warning = createElement("p.bad", `${prefix}: ${lookup.error}. Retrying…`);
      card.firstElementChild?.after(warning);
    }
    getElement("tenant").classList.toggle("stale", lookup.result === "failed");
    updateChildren("tenant", card);
  }

  pollJson(`tenant?${new URLSearchParams({name})}`, renderResponse, activeSearch.signal);
}
