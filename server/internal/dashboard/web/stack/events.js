// The events of a stack and its nested stacks, newest first.
/** @import { Entry } from "./history.js" */
/** @import { LiveStack } from "./live.js" */
import { ask } from "../kit/dialog.js";
import { facts, h } from "../kit/dom.js";
import { count, moment } from "../kit/format.js";
import { Rows, matching } from "../kit/rows.js";
import { blank, loading } from "../kit/states.js";
import { statusBadge } from "../kit/status.js";
import { stackHref } from "../shell/routes.js";
import { ofStack } from "./history.js";

/** Shows the whole of an event, which its row may cut short. @param {Entry} entry */
export function showEvent(entry) {
  const href = stackHref({ name: entry.stack_name, id: entry.stack_id }, "graph", ...(ofStack(entry) ? [] : [entry.resource_name]));
  const content = facts([
    ["Status", statusBadge(entry.resource_status)],
    ["Reason", h("p", "reason", entry.resource_status_reason)],
    ["Time", entry.event_time],
    ["Type", entry.resource_type],
    ["ID", h("code", "", entry.physical_resource_id)],
    ["Stack", h("a", { href }, entry.stack_name)],
  ]);
  ask({ title: entry.path, content: [content] });
}

/** @param {LiveStack} live @param {AbortSignal} signal */
export function eventsTab(live, signal) {
  /** @type {Rows<Entry>} */
  const rows = new Rows({
    label: "Events", columns: "event-columns", height: 36, heading: ["Time", "Resource", "Status", "Reason"],
    cells: (entry) => [
      h("span", "muted figures", moment(entry.time)),
      h("span", "", entry.path, ofStack(entry) && h("span", "tag", "stack")),
      statusBadge(entry.resource_status),
      h("span", "muted", entry.resource_status_reason),
    ],
    open: showEvent,
  });
  const search = rows.searchBox("Filter events", draw);
  const total = h("span", "muted");

  function draw() {
    const { entries } = live.history;
    const found = matching(entries, search.value, (entry) => `${entry.path} ${entry.resource_status} ${entry.resource_status_reason}`);
    total.textContent = count(found.length, "event");
    rows.show(found.toReversed(), entries.length ? blank("No event matches", "") : loading());
  }

  live.watch(signal, draw);
  return h("div", "column", h("div", "toolbar", search, total), rows.element);
}
