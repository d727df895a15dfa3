// The page of one stack: its heading, what went wrong, and its tabs.
/** @import { StackRef, StackSummary } from "../api/contract.js" */
import { inProject, list } from "../api/client.js";
import { graphTab } from "../graph/tab.js";
import { h, region } from "../kit/dom.js";
import { ago, count, moment } from "../kit/format.js";
import { load } from "../kit/states.js";
import { statusBadge } from "../kit/status.js";
import { place, stackHref, trail } from "../shell/routes.js";
import { actions } from "./actions.js";
import { banners } from "./banners.js";
import { driftTab } from "./drift.js";
import { eventsTab } from "./events.js";
import { LiveStack } from "./live.js";
import { outputsTab } from "./outputs.js";
import { resourcesTab } from "./resources.js";
import { templateTab } from "./template.js";
import { timelineTab } from "./timeline.js";

/** @type {[string, (live: LiveStack, signal: AbortSignal, selected?: string) => Node | Promise<Node>][]} */
const tabs = [
  ["Graph", graphTab], ["Resources", resourcesTab], ["Timeline", timelineTab], ["Events", eventsTab],
  ["Outputs", outputsTab], ["Template", templateTab], ["Drift", driftTab],
];

/** The stacks from the root down to the one with that id. @param {string | null} id @param {AbortSignal} signal @returns {Promise<StackRef[]>} */
async function lineage(id, signal) {
  if (!id) return [];
  /** @type {{stacks: StackSummary[]}} */
  const { stacks: [stack] } = await list(inProject(`/stacks?id=${id}&show_nested=true&show_deleted=true&show_hidden=true`), signal);
  return stack ? [...(await lineage(stack.parent, signal)), { name: stack.stack_name, id }] : [];
}

/** @param {LiveStack} live @param {AbortSignal} signal */
function heading(live, signal) {
  const [status, about] = [h("span", { id: "stack-status", role: "status" }), h("div", "about")];
  const [showStatus, showAbout] = [region(status), region(about)];
  live.watch(signal, () => {
    const { stack, parts } = live.now;
    const changed = stack.deletion_time ?? stack.updated_time ?? stack.creation_time;
    const summary = `${count(parts.size, "resource")} · ${stack.deletion_time ? "deleted" : stack.updated_time ? "changed" : "created"} ${ago(changed)}`;
    showStatus(stack.stack_status, () => [statusBadge(stack.stack_status)]);
    showAbout([summary, stack.description, stack.tags], () => [
      h("p", { class: "description", title: stack.description }, stack.description),
      h("p", { class: "muted", title: moment(changed) }, summary, ...(stack.tags ?? []).slice(0, 20).map((tag) => h("span", "tag", tag))),
    ]);
  });
  return h("div", "", h("div", "title", h("h1", "", live.ref.name), status, h("span", "spacer"), actions(live, signal)), about);
}

/** @param {StackRef} ref @param {AbortSignal} signal */
export async function stackPage(ref, signal) {
  const live = await LiveStack.open(ref, signal);
  const above = await lineage(live.now.stack.parent, signal);
  const links = tabs.map(([name], index) => h("a", { href: stackHref(ref, name.toLowerCase()), "data-key": index + 1 }, name));
  const content = h("div", "tab");
  let tabLife = new AbortController();

  function showTab() {
    const [, , , tab, selected] = place();
    const chosen = Math.max(0, tabs.findIndex(([name]) => name.toLowerCase() === tab));
    links.forEach((link, index) => (link.ariaCurrent = index === chosen ? "page" : null));
    tabLife.abort();
    tabLife = new AbortController();
    load(content, AbortSignal.any([signal, tabLife.signal]), (life) => tabs[chosen][1](live, life, selected));
  }

  addEventListener("hashchange", showTab, { signal });
  showTab();
  return h("div", "page",
    trail(above, ref.name), heading(live, signal), banners(live, signal),
    h("section", "panel", h("nav", { class: "tabs", "aria-label": "Views of the stack" }, ...links), content));
}
