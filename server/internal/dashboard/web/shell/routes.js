// The page's own addresses, which all lie behind the "#".
/** @import { StackRef } from "../api/contract.js" */
import { h } from "../kit/dom.js";

/** The segments of the present address. */
export function place() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [location.hash]; // a mangled escape, which no route matches
  }
}

/** @param {StackRef} stack @param {string[]} more A tab, and a resource to select in it. */
export const stackHref = (stack, ...more) => `#/stacks/${[stack.name, stack.id, ...more].map(encodeURIComponent).join("/")}`;

/** The way down to a page, whose name also goes into the browser's tab. @param {StackRef[]} above @param {string} here */
export function trail(above, here) {
  document.title = `${here} · Kiln`;
  return h("nav", { class: "trail", "aria-label": "Breadcrumb" },
    h("a", { href: "#/" }, "Stacks"), ...above.map((stack) => h("a", { href: stackHref(stack) }, stack.name)));
}
