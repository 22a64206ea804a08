// Builds and updates elements. Strings enter the page only as text nodes.

import {formatTime} from "./format.js";

/** @typedef {Node | string} Child */

/** @type {(selector: string, ...children: Child[]) => HTMLElement} `selector` is "div.card.bad". */
export function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/** @type {(id: string) => HTMLElement} */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces the children of element `id` only if they differ, which preserves a text selection.
 * @type {(id: string, ...children: Child[]) => void}
 */
export function updateChildren(id, ...children) {
  const current = getElement(id);
  const updated = /** @type {HTMLElement} */ (current.cloneNode());
  updated.append(...children);
  if (!updated.isEqualNode(current)) current.replaceChildren(...updated.childNodes);
}

/** @type {(fraction: number) => HTMLElement} */
export function createBar(fraction) {
  const filled = createElement("div");
  filled.style.width = `${Math.min(fraction, 1) * 100}%`;
  return createElement("div.bar", filled);
}

/** @type {(selector: string, headings: string[], rows: Child[][]) => HTMLElement} */
export function createTable(selector, headings, rows) {
  const header = createElement("tr", ...headings.map((heading) => createElement("th", heading)));
  const body = rows.map((row) =>
    createElement("tr", ...row.map((cell) => createElement("td", cell))));
  return createElement(selector, createElement("thead", header), createElement("tbody", ...body));
}

/** @type {(time: string | number) => HTMLElement} */
export function createTime(time) {
  return createElement("time", formatTime(time));
}

/**
 * Marks up the ISO 8601 timestamps and the `commands` in a message of the server's.
 * @type {(message: string) => Child[]}
 */
export function createMessage(message) {
  const parts = message.split(/(`pgreshard [^`]*`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/);
  return parts.map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("`")) return createElement("code", part.slice(1, -1));
    return Number.isNaN(Date.parse(part)) ? part : createTime(part);
  });
}
