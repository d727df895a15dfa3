// A list of any length, of which only the rows in view exist.
/** @import { Child } from "./dom.js" */
import { fill, h } from "./dom.js";

const spare = 8;
let lists = 0;

/** @template T */
export class Rows {
  /** @type {T[]} */
  #items = [];
  #active = 0;
  #id = `rows-${lists++}`;
  #body = h("div", "rows-body");
  #empty = h("div", "rows-empty");
  /** Rows stay in place while their cells are redrawn, or an update between press and release would swallow a click.
   * @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  #options;

  /**
   * @param {object} options
   * @param {string} options.label
   * @param {string} options.columns The class that gives rows their grid.
   * @param {Child[]} [options.heading]
   * @param {number} options.height Of each row, in pixels.
   * @param {(item: T) => Child[]} options.cells
   * @param {(item: T) => void} options.open Called on a click or Enter.
   */
  constructor(options) {
    this.#options = options;
    this.scroller = h("div", { class: "rows-scroller", role: "listbox", "aria-label": options.label, tabindex: 0, onscroll: () => this.#draw() }, this.#body);
    this.scroller.addEventListener("keydown", (event) => this.#press(event));
    this.heading = h("div", { class: `row heading ${options.columns}`, "aria-hidden": "true", hidden: !options.heading }, ...(options.heading ?? []).map((cell) => h("span", "", cell)));
    this.element = h("div", "rows", this.heading, this.scroller, this.#empty);
    new ResizeObserver(() => this.#draw()).observe(this.scroller);
  }

  /** @param {T[]} items @param {Child} [empty] Shown if there are none. */
  show(items, empty) {
    // If rows are added above a reader who has scrolled, what they are reading stays put.
    const { height } = this.#options;
    const top = Math.floor(this.scroller.scrollTop / height);
    const moved = top > 0 ? items.indexOf(this.#items[top]) - top : 0;
    this.#items = items;
    this.#body.style.height = `${items.length * height}px`;
    if (moved > 0) this.scroller.scrollTop += moved * height;
    this.#active = Math.max(0, Math.min(this.#active + Math.max(moved, 0), items.length - 1));
    this.scroller.hidden = items.length === 0;
    fill(this.#empty, items.length === 0 && empty);
    this.#draw(true);
  }

  /** Returns a box that narrows the list, and from which Down and Enter lead into it. @param {string} label @param {() => void} changed */
  searchBox(label, changed) {
    const input = h("input", { type: "search", placeholder: label, "aria-label": label, "data-key": "/", oninput: () => (this.#activate(0), changed()) });
    input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#press(event);
      if (event.key === "ArrowDown") {
        event.preventDefault();
        this.scroller.focus();
      }
    });
    return input;
  }

  #draw(anew = false) {
    const { height, cells } = this.#options;
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / height) - spare);
    const end = Math.min(this.#items.length, first + Math.ceil(this.scroller.clientHeight / height) + 2 * spare);
    for (const [index, row] of this.#drawn) {
      if (index < first || index >= end) {
        row.remove();
        this.#drawn.delete(index);
      }
    }
    for (let index = first; index < end; index++) {
      const known = this.#drawn.get(index);
      const row = known ?? this.#addRow(index);
      if (anew || !known) fill(row, ...cells(this.#items[index]));
      row.ariaSelected = String(index === this.#active);
      row.ariaSetSize = String(this.#items.length);
    }
    this.scroller.setAttribute("aria-activedescendant", `${this.#id}-${this.#active}`);
  }

  /** @param {number} index */
  #addRow(index) {
    const { height, columns, open } = this.#options;
    const onclick = () => {
      this.#activate(index);
      open(this.#items[index]);
    };
    const row = h("div", { class: `row ${columns}`, id: `${this.#id}-${index}`, role: "option", "aria-posinset": index + 1, onclick });
    row.style.top = `${index * height}px`;
    row.style.height = `${height}px`;
    this.#body.append(row);
    this.#drawn.set(index, row);
    return row;
  }

  /** @param {number} index */
  #activate(index) {
    const { height } = this.#options;
    this.#active = Math.max(0, Math.min(index, this.#items.length - 1));
    const top = this.#active * height;
    this.scroller.scrollTop = Math.min(top, Math.max(this.scroller.scrollTop, top + height - this.scroller.clientHeight));
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const page = Math.floor(this.scroller.clientHeight / this.#options.height);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (step) this.#activate(this.#active + step);
    else if (event.key === "Enter" && this.#items.length) this.#options.open(this.#items[this.#active]);
    else return;
    event.preventDefault();
  }
}

/** Keeps the items whose text has every word of a query. @template T @param {T[]} items @param {string} query @param {(item: T) => string} textOf */
export function matching(items, query, textOf) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return items;
  return items.filter((item) => {
    const text = textOf(item).toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
