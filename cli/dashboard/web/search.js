// Keeps the search field and the URL's fragment equal. The fragment is the source of truth.

import {createElement, getElement} from "./dom.js";

/** @type {() => string} */
function readFragment() {
  const fragment = location.hash.slice(1);
  try {
    return decodeURIComponent(fragment);
  } catch {
    // A URL that was typed, such as /#50%, need not be percent-encoded.
    return fragment;
  }
}

/** @type {(name: string) => HTMLElement} A link that searches for tenant `name`. */
export function createTenantLink(name) {
  const link = createElement("a", name);
  link.setAttribute("href", `#${encodeURIComponent(name)}`);
  return link;
}

/**
 * Calls `onSearch` now, and after each search or navigation. An empty `name` ends the search.
 * @type {(onSearch: (name: string) => void) => void}
 */
export function bindSearchField(onSearch) {
  const field = /** @type {HTMLInputElement} */ (getElement("search-field"));

  /** @type {() => void} */
  function applyFragment() {
    const name = readFragment();
    field.value = name;
    onSearch(name);
    if (name !== "") window.scrollTo(0, 0);
  }

  /** @type {(name: string) => void} */
  function navigateTo(name) {
    if (name !== readFragment()) {
      const url = new URL(location.href);
      url.hash = encodeURIComponent(name.toWellFormed());
      history.pushState(null, "", url);
    }
    applyFragment();
  }

  getElement("search").addEventListener("submit", (event) => {
    event.preventDefault();
    navigateTo(field.value);
  });
  field.addEventListener("input", () => {
    if (field.value === "") navigateTo("");
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing) navigateTo("");
  });
  window.addEventListener("popstate", applyFragment);
  applyFragment();
}
