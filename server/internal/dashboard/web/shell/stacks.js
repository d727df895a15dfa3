// The first page: the project's stacks.
/** @import { StackSummary } from "../api/contract.js" */
import { inProject, list } from "../api/client.js";
import { fill, h } from "../kit/dom.js";
import { ago, count, messageOf, number } from "../kit/format.js";
import { paced, untilVisible } from "../kit/pace.js";
import { Rows, matching } from "../kit/rows.js";
import { blank, notice } from "../kit/states.js";
import { statusBadge, statusText } from "../kit/status.js";
import { stackHref } from "./routes.js";

/** @param {AbortSignal} signal @returns {Promise<StackSummary[]>} */
const readStacks = async (signal) => /** @type {{stacks: StackSummary[]}} */ (await list(inProject("/stacks"), signal)).stacks;

/** @param {StackSummary} stack */
const labelsOf = (stack) => [...(stack.project ? [`project ${stack.project}`] : []), ...(stack.tags ?? [])];

/** @param {StackSummary} stack */
const textOf = (stack) => [stack.stack_name, stack.id, stack.description, stack.stack_status, statusText(stack.stack_status), ...labelsOf(stack)].join(" ");

const welcome = () =>
  blank("Build your first stack",
    "A stack is a set of cloud resources, made from one template and changed as one. You see the plan before anything is built.",
    h("a", { class: "button primary", href: "#/new/starter" }, "Start from an example"),
    h("a", { class: "button", href: "#/new" }, "Paste a template"));

/** @param {AbortSignal} signal */
export async function stacksPage(signal) {
  document.title = "Stacks · Kiln";
  let stacks = await readStacks(signal);
  /** @type {Rows<StackSummary>} */
  const rows = new Rows({
    label: "Stacks", columns: "stack-columns", height: 60, heading: ["Name", "Status", "Tags", "Changed"],
    cells: (stack) => [
      h("span", "two-lines", h("strong", "", stack.stack_name), h("span", "muted", stack.description)),
      statusBadge(stack.stack_status),
      h("span", "", ...labelsOf(stack).slice(0, 8).map((tag) => h("span", "tag", tag))),
      h("span", "muted", ago(stack.updated_time ?? stack.creation_time)),
    ],
    open: (stack) => location.assign(stackHref({ name: stack.stack_name, id: stack.id })),
  });
  const search = rows.searchBox("Search by name, status or tag", draw);
  const total = h("span", { class: "muted", role: "status" });
  const toolbar = h("div", "toolbar", search, total);
  const problem = h("div");
  const firstSteps = welcome();

  function draw() {
    const found = matching(stacks, search.value, textOf);
    toolbar.hidden = rows.heading.hidden = stacks.length === 0;
    total.textContent = (search.value && `${number(found.length)} of `) + count(stacks.length, "stack");
    rows.show(found, stacks.length ? blank("No stack matches", "Try fewer words.") : firstSteps);
  }

  const refresh = paced(2000, signal, async () => {
    await untilVisible();
    try {
      const earlier = stacks.length;
      stacks = await readStacks(signal);
      fill(problem);
      if (earlier || stacks.length) draw();
    } catch (error) {
      if (!problem.firstChild) fill(problem, notice("warned", `This list may be out of date. ${messageOf(error)}`));
    }
    refresh();
  });
  draw();
  setTimeout(refresh, 2000);
  return h("div", "page narrow",
    h("div", "title", h("h1", "", "Stacks"), h("span", "spacer"), h("a", { class: "button primary", href: "#/new", "data-key": "n" }, "New stack")),
    problem, h("section", "panel", toolbar, rows.element));
}
