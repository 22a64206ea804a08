// Formats values as text. A no-break space joins each number to its unit.

/** @import {Size} from "./types.js" */

const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

/** @type {(value: number) => string} */
export function formatNumber(value) {
  return Math.round(value).toLocaleString("en");
}

/** @type {(count: number, noun: string) => string} */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {(bytes: number) => string} */
export function formatBytes(bytes) {
  const exponent = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${(bytes / 1024 ** exponent).toFixed(exponent > 0 ? 1 : 0)}\u00a0${BYTE_UNITS[exponent]}`;
}

/** @type {(size: Size) => string} Empty if `size` is exact. */
export function formatMargin(size) {
  return size.bytes_error > 0 ? `±\u00a0${formatBytes(size.bytes_error)}` : "";
}

/** @type {(size: Size) => string} */
export function formatSize(size) {
  return `${formatBytes(size.bytes)} ${formatMargin(size)}`.trim();
}

/** @type {(seconds: number) => string} */
export function formatDuration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)}\u00a0ms`;
  if (seconds < 120) return `${seconds.toFixed(1)}\u00a0s`;
  if (seconds < 7200) return `${formatNumber(seconds / 60)}\u00a0min`;
  return `${(seconds / 3600).toFixed(1)}\u00a0h`;
}

/** @type {(seconds: number) => string} */
export function formatAge(seconds) {
  return `${seconds < 120 ? `${Math.ceil(seconds)}\u00a0s` : formatDuration(seconds)} ago`;
}

/** @type {(time: string | number) => string} Always in UTC, as the commands print times. */
export function formatTime(time) {
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** @type {(sorted: number[]) => string} Returns "0–2, 7" for [0, 1, 2, 7]. */
export function formatRanges(sorted) {
  const starts = sorted.filter((value, index) => sorted[index - 1] !== value - 1);
  const ends = sorted.filter((value, index) => sorted[index + 1] !== value + 1);
  return starts.map((start, index) =>
    start === ends[index] ? start : `${start}–${ends[index]}`).join(", ");
}

/** @type {(stage: string) => string} */
export function formatStage(stage) {
  return stage.replace("_", " ");
}
