// The side panel that describes one resource, or lists those that the graph has folded together.
/** @import { Resource } from "../api/contract.js" */
/** @import { LiveStack, Part } from "./live.js" */
import { call, inStack } from "../api/client.js";
import { button, facts, fill, h } from "../kit/dom.js";
import { count, number, valueText } from "../kit/format.js";
import { iconButton } from "../kit/icons.js";
import { Rows } from "../kit/rows.js";
import { load } from "../kit/states.js";
import { isBusy, isFailed, statusBadge } from "../kit/status.js";
import { stackHref } from "../shell/routes.js";

const mostNeighbours = 20;

export class Inspector {
  element = h("aside", { class: "inspector", "aria-label": "Details", hidden: true, tabindex: -1 });
  #update = () => {};
  #reading = new AbortController();
  /** @type {Element | null} */
  #opener = null;
  #live;
  #selected;

  /** @param {LiveStack} live @param {AbortSignal} signal @param {(name?: string) => void} [selected] Told what is being shown. */
  constructor(live, signal, selected) {
    this.#live = live;
    this.#selected = selected;
    live.watch(signal, () => this.#update());
    addEventListener("keydown", (event) => event.key === "Escape" && !document.querySelector("dialog[open]") && this.#close(), { signal });
  }

  /** @param {string} name */
  show(name) {
    const body = this.#open(name, name);
    let shown = "";
    this.#update = () => {
      const part = this.#live.now.parts.get(name);
      const key = JSON.stringify(part ?? null);
      if (key !== shown) fill(body, ...(part ? this.#describe(part) : [h("p", "muted", "This resource is no longer in the stack.")]));
      shown = key;
    };
    this.#update();
  }

  /** @param {string} title @param {string[]} names */
  showAll(title, names) {
    /** @type {Rows<Part>} */
    const rows = new Rows({
      label: title, columns: "member-columns", height: 36,
      cells: (part) => [h("span", "", part.resource_name), statusBadge(part.resource_status)],
      open: (part) => this.show(part.resource_name),
    });
    this.#open(title, names[0]).replaceWith(rows.element);
    /** @param {Part} part */
    const rank = (part) => (isFailed(part.resource_status) ? 0 : 1);
    this.#update = () => rows.show(names.flatMap((name) => this.#live.now.parts.get(name) ?? []).sort((a, b) => rank(a) - rank(b)));
    this.#update();
    rows.scroller.focus();
  }

  /** @param {string} title @param {string} name */
  #open(title, name) {
    const inside = this.element.contains(document.activeElement);
    if (!inside) this.#opener = document.activeElement;
    const body = h("div", "inspector-body");
    fill(this.element, h("header", "", h("h2", "", title), iconButton("close", "Close the details", () => this.#close())), body);
    this.element.hidden = false;
    if (inside) this.element.focus();
    this.#selected?.(name);
    return body;
  }

  #close() {
    if (this.element.contains(document.activeElement) && this.#opener instanceof HTMLElement) this.#opener.focus();
    this.element.hidden = true;
    this.#update = () => {};
    this.#selected?.();
  }

  /** @param {Part} part */
  #describe(part) {
    const attributes = h("div");
    this.#reading.abort();
    this.#reading = new AbortController();
    if (part.physical_resource_id && !isBusy(part.resource_status)) load(attributes, this.#reading.signal, (signal) => this.#attributes(part, signal));
    return [
      statusBadge(part.resource_status),
      isFailed(part.resource_status) && h("p", "reason", part.resource_status_reason),
      part.nested && h("a", { class: "button", href: stackHref(part.nested) }, `Open the nested stack (${count(part.members?.total ?? 0, "resource")})`),
      facts([
        ["Type", part.resource_type],
        ["ID", part.physical_resource_id && h("code", "", part.physical_resource_id)],
        ["Needs", this.#neighbours(part.needs)],
        ["Needed by", this.#neighbours(part.required_by)],
      ]),
      attributes,
    ];
  }

  /** @param {string[]} names */
  #neighbours(names) {
    if (names.length > mostNeighbours) return button(`${number(names.length)} resources`, () => this.showAll(count(names.length, "resource"), names), "chip");
    return names.length > 0 && h("span", "chips", ...names.map((name) => button(name, () => this.show(name), "chip")));
  }

  /** @param {Part} part @param {AbortSignal} signal */
  async #attributes(part, signal) {
    /** @type {{resource: Resource}} */
    const { resource } = await call("GET", inStack(this.#live.ref, `/resources/${encodeURIComponent(part.resource_name)}`), { signal });
    const known = Object.entries(resource.attributes ?? {}).filter(([, value]) => value !== null && value !== "");
    return known.length > 0 && h("div", "attributes", h("h3", "", "Attributes"), facts(known.map(([name, value]) => [name, h("pre", "", valueText(value))])));
  }
}
