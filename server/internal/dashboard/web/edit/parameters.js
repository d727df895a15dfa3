// The form that a template's parameters make. The server judges the values, so the form only hints at the rules.
/** @import { Parameter, Validation } from "../api/contract.js" */
/** @import { Problem } from "./problems.js" */
import { masked } from "../api/client.js";
import { field, fill, h, region } from "../kit/dom.js";
import { valueText } from "../kit/format.js";

/** A value as it would be typed. @param {Parameter} parameter @param {unknown} value */
const typed = (parameter, value) =>
  parameter.Type === "CommaDelimitedList" && Array.isArray(value) ? value.map((item) => valueText(item, 0)).join(",") : valueText(value, 0);

/** @param {Parameter} parameter */
function hintOf({ Description, ConstraintDescription, MinValue, MaxValue, Type }) {
  const bounds = [MinValue !== undefined && `at least ${valueText(MinValue)}`, MaxValue !== undefined && `at most ${valueText(MaxValue)}`].filter(Boolean).join(" and ");
  const rule = ConstraintDescription ?? (bounds && `Must be ${bounds}.`);
  return [Description, rule, Type === "CommaDelimitedList" && "Separate items with commas.", Type === "Json" && "As JSON."].filter(Boolean).join(" ");
}

/** @param {Parameter} parameter @param {string} placeholder @param {string} value */
function control(parameter, placeholder, value) {
  if (parameter.NoEcho === "true") return h("input", { type: "password", autocomplete: "new-password", placeholder });
  const choices = parameter.Type === "Boolean" ? ["true", "false"] : parameter.AllowedValues?.map((choice) => valueText(choice, 0));
  if (choices && parameter.Type !== "CommaDelimitedList") {
    return h("select", "", h("option", { value: "" }, placeholder), ...[...new Set([...choices, value])].map((choice) => choice && h("option", { value: choice }, choice)));
  }
  // An input would drop the line ends of a pasted key or certificate.
  const area = h("textarea", { rows: 1, spellcheck: "false", autocapitalize: "off", placeholder });
  area.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || parameter.Type === "Json" || area.value.includes("\n")) return;
    event.preventDefault(); // it looks like an input, so it submits like one
    area.form?.requestSubmit();
  });
  return area;
}

export class ParameterForm {
  element = h("div", "parameters");
  #show = region(this.element);
  /** @type {Map<string, {input: HTMLElement, error: HTMLElement}>} */
  #fields = new Map();
  #edits;
  #present;

  /**
   * @param {Map<string, string>} edits What the user has typed, by name; the form writes into it.
   * @param {Map<string, string>} present The values that an existing stack was given.
   */
  constructor(edits, present) {
    this.#edits = edits;
    this.#present = present;
    this.show(undefined);
  }

  /** @param {Validation | undefined} validation */
  show(validation) {
    this.#show([validation?.Parameters, validation?.ParameterGroups], () => {
      this.#fields.clear();
      const left = new Map(Object.entries(validation?.Parameters ?? {}));
      if (!left.size) return [h("p", "muted", validation ? "This template has no parameters." : "Its parameters appear here once the template is valid.")];
      /** @param {string} name */
      const take = (name) => {
        const parameter = left.get(name);
        left.delete(name);
        return parameter && this.#field(name, parameter);
      };
      const groups = (validation?.ParameterGroups ?? []).map(({ label, description, parameters = [] }) =>
        h("fieldset", "", label && h("legend", "", String(label)), description && h("p", "hint", String(description)), ...parameters.map(take)));
      return [...groups, ...[...left.keys()].map(take)];
    });
  }

  /** What to send. A field that is as it was keeps the stack's value, and one that was emptied returns to its default. */
  changes() {
    const changed = [...this.#edits].filter(([name, text]) => this.#fields.has(name) && text !== this.#shownAtFirst(name));
    return {
      parameters: Object.fromEntries(changed.filter(([, text]) => text)),
      cleared: changed.filter(([, text]) => !text).map(([name]) => name),
    };
  }

  /** Shows the problems that are about values at their fields, and returns the others. @param {Problem[]} problems */
  report(problems) {
    const byField = Map.groupBy(problems, ({ path }) => this.#fields.get(path?.match(/^parameters\.(.*)/i)?.[1] ?? ""));
    for (const entry of this.#fields.values()) {
      fill(entry.error, byField.get(entry)?.map((problem) => problem.message).join(" "));
      entry.input.ariaInvalid = String(byField.has(entry));
    }
    [...this.#fields.values()].find((entry) => byField.has(entry))?.input.focus();
    return byField.get(undefined) ?? [];
  }

  /** @param {string} name */
  #shownAtFirst(name) {
    const value = this.#present.get(name) ?? "";
    return value === masked ? "" : value;
  }

  /** @param {string} name @param {Parameter} parameter */
  #field(name, parameter) {
    const fallback = parameter.Value ?? parameter.Default;
    const placeholder =
      this.#present.get(name) === masked ? "Unchanged"
      : fallback === undefined ? "Required"
      : `Default: ${parameter.NoEcho === "true" ? masked : typed(parameter, fallback) || "empty"}`;
    const value = this.#edits.get(name) ?? this.#shownAtFirst(name);
    const input = control(parameter, placeholder, value);
    const error = h("p", { class: "hint failed", role: "alert" });
    input.name = `parameter:${name}`;
    input.value = value;
    input.addEventListener("input", () => {
      this.#edits.set(name, input.value);
      input.ariaInvalid = error.textContent = null;
    });
    this.#fields.set(name, { input, error });
    return field(parameter.Label || name, input, error, h("p", "hint", hintOf(parameter)));
  }
}
