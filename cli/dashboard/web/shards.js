// The cards of the shards.

import {createBar, createElement, updateChildren} from "./dom.js";
import {formatBytes, formatDuration, formatMargin, formatNumber} from "./format.js";

/** @import {Child} from "./dom.js" */
/** @import {Load, MeasuredShard, SharedCopy, State} from "./types.js" */

/** @type {(name: string, badge: Child, ...children: Child[]) => HTMLElement} */
function createShardCard(name, badge, ...children) {
  const heading = createElement("div.row", createElement("h3", name), badge);
  return createElement("div.card", heading, ...children);
}

/** @type {(copy: SharedCopy) => string[]} */
function describeSharedCopy(copy) {
  const lag = copy.lag_seconds === null ? "unknown" : formatDuration(copy.lag_seconds);
  return [`Lag of ${copy.rows} rows`, copy.streaming ? lag : `${lag}, not streaming`];
}

/** @type {(shard: MeasuredShard, copies: SharedCopy[]) => HTMLElement} */
function createFigureList(shard, copies) {
  const writesLabel = shard.has_move_writes ? "Writes/s, with moves" : "Writes/s";
  const figures = [
    ["Tenants", formatNumber(shard.tenants)],
    [writesLabel, formatNumber(shard.writes_per_second)],
    ["Waiting sessions", formatNumber(shard.waiting)],
    ["Latency", formatDuration(shard.probe_ms.p50 / 1000)],
    ...copies.filter((copy) => copy.shard === shard.name).map(describeSharedCopy),
  ];
  return createElement("dl", ...figures.map(([label, value]) =>
    createElement("div", createElement("dt", label), createElement("dd", value))));
}

/** @type {(shard: MeasuredShard, load: Load, copies: SharedCopy[]) => HTMLElement} */
function createMeasuredCard(shard, load, copies) {
  const maxBytes = Math.max(...load.shards.map((each) => each.reachable ? each.bytes : 0), 1);
  const hotSpots = load.hot_spots.filter((spot) => spot.shard === shard.name);
  return createShardCard(shard.name,
    hotSpots.length > 0 ? createElement("span.badge.warn", "hot") : "",
    createElement("div.row",
      createElement("p", createElement("span.size", formatBytes(shard.bytes)), " ",
        createElement("span.quiet", formatMargin(shard))),
      createElement("span.quiet", `${formatBytes(shard.disk_bytes)} on disk`)),
    createBar(shard.bytes / maxBytes),
    createFigureList(shard, copies),
    ...hotSpots.map((spot) => createElement("p.note.warn", spot.reason)));
}

/** @type {(name: string, state: State) => HTMLElement} */
function createCardByName(name, {load, shard_errors: errors, shared_rows: copies}) {
  if (Object.hasOwn(errors, name)) {
    return createShardCard(name, createElement("span.badge.bad", "down"),
      createElement("p.note.quiet", errors[name]));
  }
  const shard = load?.shards.find((each) => each.name === name);
  if (!load || !shard) {
    return createShardCard(name, "", createElement("p.note.quiet", "Measuring…"));
  }
  if (shard.reachable) return createMeasuredCard(shard, load, copies);
  return createShardCard(name, createElement("span.badge.warn", "not measured"),
    createElement("p.note.quiet", shard.error));
}

/** @type {(state: State) => void} */
export function renderShards(state) {
  const measuredNames = state.load?.shards.map((shard) => shard.name) ?? [];
  const names = new Set([...state.shard_names, ...measuredNames]);
  const cards = [...names].map((name) => createCardByName(name, state));
  if (state.measurement.error) {
    cards.push(createElement("p.card.wide.bad", `Cannot measure: ${state.measurement.error}`));
  }
  updateChildren("shards", ...cards);
}
