// Shows what a change would do, and applies it if the user agrees.
/** @import { Change, Plan, PropertyChange } from "../api/contract.js" */
/** @import { Child } from "../kit/dom.js" */
import { call, inStack } from "../api/client.js";
import { ask } from "../kit/dialog.js";
import { h } from "../kit/dom.js";
import { count, number, sentence } from "../kit/format.js";
import { inBatches, notice } from "../kit/states.js";
import { stackHref } from "../shell/routes.js";

const tones = { create: "done", update: "busy", replace: "warned", delete: "failed" };

/** A table whose first column names things, and whose others hold their values. @param {string[]} heading @param {Child[][]} rows */
export const comparison = (heading, rows) =>
  h("table", "comparison",
    h("thead", "", h("tr", "", ...heading.map((text) => h("th", "", text)))),
    h("tbody", "", ...rows.map(([name, ...values]) => h("tr", "", h("th", "", name), ...values.map((value) => h("td", "", value))))));

/** @param {PropertyChange} property @param {boolean} isNew */
function propertyRow(property, isNew) {
  const causes = property.caused_by.map((cause) => (cause.parameter ? `parameter ${cause.parameter}` : `resource ${cause.resource}`)).join(", ");
  const name = h("span", "", property.name, property.forces_replacement && h("small", "warned", "forces replacement"), causes && h("small", "muted", `through ${causes}`));
  const known = !(property.unknown && property.new === null) && JSON.stringify(property.new);
  const after = h("span", "", known, property.unknown && h("small", "muted", known ? "partly known after Apply" : "known after Apply"));
  return isNew ? [name, after] : [name, JSON.stringify(property.old), after];
}

/** @param {Change} change */
function showChange(change) {
  const isNew = change.action === "create";
  const rows = change.properties.filter((p) => !isNew || p.unknown || p.new !== null).map((p) => propertyRow(p, isNew));
  return h("details", { class: "entry", open: !isNew || Boolean(change.error) },
    h("summary", "entry-head",
      h("span", `verb ${tones[change.action]}`, change.uncertain ? `May ${change.action}` : sentence(change.action)),
      h("strong", "", change.path.join("/")), h("span", "muted", change.resource_type)),
    change.error && h("p", "reason failed", `Would fail: ${change.error}`),
    change.data_loss && h("p", "reason failed", `Data loss: ${change.data_loss}`),
    change.reason && h("p", "muted", `Because ${change.reason}.`),
    rows.length > 0 && comparison(isNew ? ["Property", "Value"] : ["Property", "Now", "After"], rows));
}

/** @param {Change[]} changes */
function summary(changes) {
  const byAction = Map.groupBy(changes, (change) => String(change.action));
  const counts = Object.entries(tones).map(([action, tone]) => byAction.has(action) && h("span", `verb ${tone}`, `${number(byAction.get(action)?.length ?? 0)} to ${action}`));
  return h("p", "plan-summary", ...counts, !changes.length && "No resource changes. Apply only records the template and parameters.");
}

/**
 * Asks for a plan and shows it. After Apply it goes to the stack, and resolves to true.
 * @param {string} url @param {object} body @param {AbortSignal} signal Aborts when the user leaves the page.
 */
export async function reviewPlan(url, body, signal) {
  /** @type {{plan: Plan}} */
  const { plan } = await call("POST", url, { body, signal });
  const stack = { name: plan.stack_name, id: plan.stack_id };
  const address = inStack(stack, `/plans/${plan.id}`);
  const { grave = [], plain = [] } = Object.groupBy(plan.changes, (change) => (change.data_loss || change.error ? "grave" : "plain"));
  const allowLoss = h("input", { type: "checkbox", name: "allow_data_loss", required: true });
  const losses = count(plan.changes.filter((change) => change.data_loss).length, "resource");
  const applied = await ask({
    title: `Plan for ${stack.name}`,
    wide: true,
    confirm: "Apply",
    danger: plan.loses_data,
    content: [
      summary(plan.changes),
      plan.loses_data && notice("failed", h("strong", "", `The data of ${losses} may be lost.`), h("label", "check", allowLoss, "I accept the loss")),
      inBatches([...grave, ...plain], showChange),
    ],
    act: () => call("POST", `${address}/apply`, { body: { allow_data_loss: allowLoss.checked } }),
  });
  if (applied) location.assign(stackHref(stack));
  else call("DELETE", address).catch(() => {}); // if this fails, newer plans displace it
  return applied;
}
