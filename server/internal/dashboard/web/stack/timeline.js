// Where an operation's time went: a bar for each step, and the chain of steps that it had to wait for.
/** @import { Operation, Step } from "./history.js" */
/** @import { LiveStack } from "./live.js" */
import { fill, h, region } from "../kit/dom.js";
import { duration, moment, sentence } from "../kit/format.js";
import { Rows } from "../kit/rows.js";
import { blank, loading } from "../kit/states.js";
import { actionOf, isFailed } from "../kit/status.js";
import { showEvent } from "./events.js";

/** @param {Step | Operation} span @param {number} now */
const endOf = (span, now) => span.end?.time ?? span.cutOff ?? now;

/**
 * Goes back from the step that ended last, each time to the neighbour in the graph that ended last before it began.
 * @param {LiveStack} live @param {Operation} operation @param {number} now
 */
function longestChain(live, operation, now) {
  const own = operation.steps.filter((step) => step.start.stack_id === operation.start.stack_id);
  const byName = Map.groupBy(own, (step) => step.start.resource_name);
  /** @param {Step[]} steps */
  const latest = (steps) => steps.reduce((a, b) => (endOf(b, now) >= endOf(a, now) ? b : a), steps[0]);
  /** @type {Set<Step>} */
  const chain = new Set();
  for (let step = latest(own); step; ) {
    chain.add(step);
    const { resource_name: name, resource_status: status, time } = step.start;
    const part = live.now.parts.get(name);
    const awaited = (["DELETE", "SUSPEND"].includes(actionOf(status)) ? part?.required_by : part?.needs) ?? [];
    step = latest(awaited.flatMap((other) => byName.get(other) ?? []).filter((other) => !chain.has(other) && endOf(other, now) <= time));
  }
  return chain;
}

/** @param {Step[]} steps */
const underTheirParents = (steps) => [...Map.groupBy(steps, (step) => step.start.path.split("/")[0]).values()].flat();

/** @param {LiveStack} live @param {Operation} operation */
function titleOf(live, { start }) {
  const of = start.stack_id === live.ref.id ? "" : ` of ${start.path}`;
  return `${sentence(actionOf(start.resource_status))}${of}, ${moment(start.time)}`;
}

/** @param {LiveStack} live @param {AbortSignal} signal */
export function timelineTab(live, signal) {
  let scale = { began: 0, length: 1, now: 0, chain: /** @type {Set<Step>} */ (new Set()) };

  /** @param {Step} step */
  function cells(step) {
    const took = endOf(step, scale.now) - step.start.time;
    const tone = step.end ? (isFailed(step.end.resource_status) ? "failed" : "done") : step.cutOff ? "idle" : "busy";
    const bar = h("span", `span ${tone} ${scale.chain.has(step) ? "awaited" : ""}`);
    bar.style.left = `${(100 * (step.start.time - scale.began)) / scale.length}%`;
    bar.style.width = `${(100 * took) / scale.length}%`;
    const action = actionOf(step.start.resource_status).toLowerCase();
    return [
      h(scale.chain.has(step) ? "strong" : "span", "", step.start.path),
      h("span", "muted", tone === "failed" ? `${action} failed` : action),
      h("span", "track", bar),
      h("span", "figures end", duration(took)),
    ];
  }

  const axis = h("span", "axis");
  /** @type {Rows<Step>} */
  const rows = new Rows({
    label: "Steps", columns: "step-columns", height: 32, heading: ["Resource", "Action", axis, "Took"],
    cells, open: (step) => showEvent(step.end ?? step.start),
  });
  const choice = h("select", { "aria-label": "Operation", onchange: draw });
  const order = h("select", { "aria-label": "Order", onchange: draw }, h("option", "", "In order of start"), h("option", "", "Slowest first"));
  const summary = h("span", "muted summary");
  const showChoices = region(choice);

  function draw() {
    const { operations, entries } = live.history;
    const picked = choice.selectedIndex > 0 ? choice.value : ""; // the first choice follows whatever is newest
    showChoices(operations.length, () => operations.map((operation, index) => h("option", { value: index, selected: String(index) === picked }, titleOf(live, operation))).slice(-500).reverse());
    const operation = operations[Number(choice.value)];
    if (!operation) return rows.show([], entries.length ? blank("No operation is on record", "") : loading());

    const now = Math.max(Date.now(), entries[entries.length - 1].time);
    const began = operation.start.time;
    const length = operation.steps.reduce((last, step) => Math.max(last, endOf(step, now)), endOf(operation, now)) - began || 1;
    scale = { began, length, now, chain: longestChain(live, operation, now) };
    const names = [...scale.chain].reverse().map((step) => step.start.path);
    const chain = (names.length > 6 ? [...names.slice(0, 3), "…", ...names.slice(-2)] : names).join(" → ");
    fill(summary, h("strong", "", duration(length)), chain && ` · longest chain: ${chain}`);
    fill(axis, ...[0, 0.25, 0.5, 0.75].map((share) => h("span", "", share ? duration(share * length) : "0")));
    /** @param {Step} step */
    const took = (step) => endOf(step, now) - step.start.time;
    const steps = order.selectedIndex ? operation.steps.toSorted((a, b) => took(b) - took(a)) : underTheirParents(operation.steps);
    rows.show(steps, blank("This operation has changed no resource", ""));
  }

  live.watch(signal, draw);
  const ticker = setInterval(() => live.history.operations.at(-1)?.end || draw(), 250);
  signal.addEventListener("abort", () => clearInterval(ticker));
  return h("div", "column", h("div", "toolbar", choice, order, summary), rows.element);
}
