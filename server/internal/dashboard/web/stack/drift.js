// How the cloud differs from what the stack recorded.
/** @import { Drift } from "../api/contract.js" */
/** @import { LiveStack } from "./live.js" */
import { call, inStack } from "../api/client.js";
import { comparison, reviewPlan } from "../edit/plan.js";
import { button, fill, h } from "../kit/dom.js";
import { messageOf, number, sentence } from "../kit/format.js";
import { blank, inBatches, load, notice } from "../kit/states.js";
import { badge } from "../kit/status.js";

/** In the order in which they are listed. */
const tones = /** @type {const} */ ({ gone: "failed", changed: "warned", unreadable: "warned", not_checked: "idle", in_step: "done" });

/** @param {Drift} drift */
function showDrift({ path, resource_type: type, status, reason, differences }) {
  return h("div", "entry",
    h("div", "entry-head", badge(tones[status], sentence(status)), h("strong", "", path.join("/")), h("span", "muted", type), reason && h("span", "muted", reason)),
    differences.length > 0 && comparison(["Property", "Expected", "In the cloud"], differences.map((d) => [d.property, JSON.stringify(d.expected), JSON.stringify(d.actual)])));
}

/** @param {LiveStack} live @param {AbortSignal} signal */
export function driftTab(live, signal) {
  const element = h("div", "column");
  const problem = h("div");
  const repair = () =>
    reviewPlan(inStack(live.ref, "/plans?patch=true"), { converge: true }, signal).catch((error) => fill(problem, notice("failed", messageOf(error))));

  async function compare() {
    /** @type {{drifted: boolean, resources: Drift[]}} */
    const { drifted, resources } = await call("GET", inStack(live.ref, "/drift"), { signal });
    const byStatus = Map.groupBy(resources, (drift) => String(drift.status));
    const groups = Object.keys(tones).flatMap((status) => (byStatus.has(status) ? [byStatus.get(status) ?? []] : []));
    const summary = groups.map((group) => `${number(group.length)} ${sentence(group[0].status).toLowerCase()}`).join(", ");
    fill(problem);
    return h("div", "column",
      h("div", "toolbar",
        h("strong", "", drifted ? "The stack has drifted" : "No drift found"),
        h("span", "muted summary", summary),
        button("Compare again", () => load(element, signal, compare)),
        drifted && !live.now.stack.parent && button("Plan a repair", repair, "primary")),
      resources.length ? h("div", "scrolls", h("div", "sheet", problem, inBatches(groups.flat(), showDrift))) : blank("There is nothing to compare", ""));
  }

  load(element, signal, compare);
  return element;
}
