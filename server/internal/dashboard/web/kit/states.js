// What is shown while there is nothing, not yet, or not at all.
/** @import { Child } from "./dom.js" */
import { button, fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { icon } from "./icons.js";

/** @param {string} title @param {string} text @param {Child[]} actions */
export const blank = (title, text, ...actions) => h("div", "blank", h("h2", "", title), text && h("p", "", text), h("div", "actions", ...actions));

export const loading = (text = "Loading…") => h("div", { class: "blank loading", role: "status" }, icon("busy"), text);

/** @param {"failed" | "warned"} tone @param {Child[]} content */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}`, role: "alert" }, icon(tone), h("div", "", ...content));

/**
 * Fills an element with what `build` gives, or with its error and a way to try again.
 * @param {HTMLElement} element @param {AbortSignal} signal @param {(signal: AbortSignal) => Child | Promise<Child>} build
 */
export async function load(element, signal, build) {
  fill(element, loading());
  try {
    const content = await build(signal);
    if (signal.aborted) return;
    fill(element, content);
    /** @type {HTMLElement | null} */ (element.querySelector("[data-focus]"))?.focus();
  } catch (error) {
    if (!signal.aborted) fill(element, blank("This could not be loaded", messageOf(error), button("Try again", () => load(element, signal, build))));
  }
}

/** Shows items of uneven height a hundred at a time. @template T @param {T[]} items @param {(item: T) => Node} render */
export function inBatches(items, render) {
  const size = 100;
  const list = h("div", "entries");
  let shown = 0;
  const more = button("", () => {
    more.before(...items.slice(shown, (shown += size)).map(render));
    more.textContent = `Show more (${items.length - shown} left)`;
    more.hidden = shown >= items.length;
  }, "quiet");
  list.append(more);
  more.click();
  return list;
}
