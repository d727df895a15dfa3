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

/** @param {Parameter} parameter @param {string} value */
function control(parameter, value) {
  if (parameter.NoEcho === "true") return h("input", { type: "password", autocomplete: "new-password" });
  const choices = parameter.Type === "Boolean" ? ["true", "false"] : parameter.AllowedValues?.map((choice) => valueText(choice, 0));
  if (choices && parameter.Type !== "CommaDelimitedList") {
    return h("select", "", h("option", { value: "" }), ...[...new Set([...choices, value])].map((choice) => choice && h("option", { value: choice }, choice)));
  }
  // An input would drop the line ends of a pasted key or certificate.
  const area = h("textarea", { rows: 1, spellcheck: "false", autocapitalize: "off" });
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
  /** @type {Map<string, {input: ReturnType<typeof control>, error: HTMLElement}>} */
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
    this.show(undefined, {});
  }

  /** @param {Validation | undefined} validation @param {Record<string, string>} sent The form's own values, which it echoes. */
  show(validation, sent) {
    const parameters = Object.entries(validation?.Parameters ?? {});
    // A field is rebuilt only when the template changes it, and not as it is typed in.
    const fixed = parameters.map(([name, parameter]) => [name, { ...parameter, Value: undefined }]);
    this.#show([Boolean(validation), fixed, validation?.ParameterGroups], () => {
      this.#fields.clear();
      const left = new Map(parameters);
      if (!left.size) return [h("p", "muted", validation ? "This template has no parameters." : "The template's parameters appear here.")];
      /** @param {string} name */
      const take = (name) => {
        const parameter = left.get(name);
        left.delete(name);
        return parameter && this.#field(name, parameter);
      };
      const whole = (validation?.ParameterGroups ?? []).filter((group) => Array.isArray(group?.parameters)); // one may be half typed
      const groups = whole.map(({ label, description, parameters: names = [] }) =>
        h("fieldset", "", label && h("legend", "", String(label)), description && h("p", "hint", String(description)), ...names.map(take)));
      return [...groups, ...[...left.keys()].map(take)];
    });
    for (const [name, parameter] of parameters) {
      const input = this.#fields.get(name)?.input;
      const placeholder = this.#placeholder(name, parameter, (Object.hasOwn(sent, name) ? undefined : parameter.Value) ?? parameter.Default);
      if (input instanceof HTMLSelectElement) input.options[0].text = placeholder;
      else input?.setAttribute("placeholder", placeholder);
    }
  }

  /** The fields that are filled in. */
  values() {
    return Object.fromEntries([...this.#fields].flatMap(([name, { input }]) => (input.value ? [[name, input.value]] : [])));
  }

  focusOnMistake() {
    [...this.#fields.values()].find(({ input }) => input.ariaInvalid === "true")?.input.focus();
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
    return byField.get(undefined) ?? [];
  }

  /** @param {string} name */
  #shownAtFirst(name) {
    const value = this.#present.get(name) ?? "";
    return value === masked ? "" : value;
  }

  /** @param {string} name @param {Parameter} parameter @param {unknown} fallback What an empty field stands for. */
  #placeholder(name, parameter, fallback) {
    if (this.#present.get(name) === masked) return "Unchanged";
    if (fallback === undefined) return "Required";
    return `Default: ${parameter.NoEcho === "true" ? masked : typed(parameter, fallback) || "empty"}`;
  }

  /** @param {string} name @param {Parameter} parameter */
  #field(name, parameter) {
    const value = this.#edits.get(name) ?? this.#shownAtFirst(name);
    const input = control(parameter, value);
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
