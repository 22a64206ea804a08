// The cards of the moves.

import {createBar, createElement, createMessage, getElement, updateChildren} from "./dom.js";
import {formatCount, formatDuration, formatNumber, formatStage} from "./format.js";

/** @import {Move, MoveLists} from "./types.js" */

const STAGES = ["planned", "backfill", "replay", "verify", "flip", "cutover", "hold", "cleanup"];
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
// Further cards are in a collapsed <details> element.
const VISIBLE_CARD_COUNT = 10;

/** @type {(lags: number[]) => Element[]} */
function createLagChart(lags) {
  const maxLag = Math.max(...lags, 0.001);
  const step = 100 / Math.max(lags.length - 1, 1);
  const line = lags.map((lag, index) => `${index * step},${1 - lag / maxLag}`).join(" ");
  const chart = document.createElementNS(SVG_NAMESPACE, "svg");
  chart.setAttribute("viewBox", "0 0 100 1");
  chart.setAttribute("preserveAspectRatio", "none");
  for (const [shape, points] of [["polygon", `0,1 ${line} 100,1`], ["polyline", line]]) {
    const element = document.createElementNS(SVG_NAMESPACE, shape);
    element.setAttribute("points", points);
    chart.append(element);
  }
  const caption = createElement("div.row",
    createElement("span", `Lag ${formatDuration(lags[lags.length - 1])}`),
    createElement("span.quiet", `max ${formatDuration(maxLag)}`));
  return lags.length > 1 ? [caption, chart] : [caption];
}

/** @type {(move: Move, stage: string) => string} Adds a count if the tenants' stages differ. */
function formatStageLabel({tenant_counts: counts}, stage) {
  const hasCount = stage in counts && Object.keys(counts).length > 1;
  return formatStage(stage) + (hasCount ? ` (${formatNumber(counts[stage])})` : "");
}

/** @type {(move: Move) => HTMLElement} */
function createStageList(move) {
  const currentIndex = STAGES.indexOf(move.stage);
  return createElement("ol.stages", ...STAGES.map((stage, index) => {
    const item = createElement("li", formatStageLabel(move, stage));
    item.classList.toggle("current", stage in move.tenant_counts);
    item.classList.toggle("passed", index < currentIndex);
    return item;
  }));
}

/** @type {(move: Move) => HTMLElement} */
function createProgress(move) {
  const endBadges = Object.keys(move.tenant_counts)
    .filter((stage) => !STAGES.includes(stage))
    .map((stage) => createElement(stage === "done" ? "span.badge.good" : "span.badge.quiet",
      formatStageLabel(move, stage)));
  return createElement("div",
    STAGES.includes(move.stage) ? createStageList(move) : "",
    move.fraction === undefined ? "" : createBar(move.fraction),
    createElement(move.is_waiting ? "p.warn" : "p.quiet", ...createMessage(move.state)),
    ...endBadges);
}

/** @type {(move: Move) => HTMLElement} */
export function createMoveCard(move) {
  const figures = createElement("div", ...(move.lags ? createLagChart(move.lags) : []));
  if (move.pause_ms !== undefined) {
    figures.append(createElement("p", "Writes paused for ",
      createElement("strong", formatDuration(move.pause_ms / 1000))));
  }
  const reversal = move.reverses === undefined ? "" : ` · reverses move\u00a0${move.reverses}`;
  return createElement("div.card.move",
    createElement("div", createElement("h3", `Move ${move.id} · ${move.from} → ${move.to}`),
      createElement("p.quiet", move.title + reversal)),
    createProgress(move),
    figures);
}

/** @type {(moves: MoveLists) => void} */
export function renderMoves({unfinished, ended, move_counts: counts}) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const stageCounts = STAGES.filter((stage) => stage in counts)
    .map((stage) => `${stage}\u00a0${formatNumber(counts[stage])}`);
  updateChildren("move-counts",
    total > 1 ? `${formatNumber(total)} unfinished: ${stageCounts.join(", ")}` : "");

  const cards = unfinished.map(createMoveCard);
  if (total === 0) cards.push(createElement("p.card.quiet", "No move is in progress."));
  if (total > unfinished.length) {
    const omitted = formatNumber(total - unfinished.length);
    const message = `${omitted} more; search for a tenant, or run \`pgreshard status\`.`;
    cards.push(createElement("p.quiet", ...createMessage(message)));
  }
  updateChildren("moves", ...cards.slice(0, VISIBLE_CARD_COUNT));
  updateChildren("overflow-moves", ...cards.slice(VISIBLE_CARD_COUNT));
  updateChildren("overflow-summary", formatCount(total - VISIBLE_CARD_COUNT, "more move"));
  getElement("overflow").hidden = total <= VISIBLE_CARD_COUNT;

  updateChildren("ended-moves", ...ended.map(createMoveCard));
  getElement("ended").hidden = ended.length === 0;
}
