// A stack's resources as a list.
/** @import { LiveStack, Part } from "./live.js" */
import { h } from "../kit/dom.js";
import { count } from "../kit/format.js";
import { Rows, matching } from "../kit/rows.js";
import { blank } from "../kit/states.js";
import { statusBadge, statusText } from "../kit/status.js";
import { Inspector } from "./inspector.js";

/** @param {Part} part */
const textOf = (part) => [part.resource_name, part.resource_type, part.physical_resource_id, part.resource_status, statusText(part.resource_status)].join(" ");

/** @param {LiveStack} live @param {AbortSignal} signal */
export function resourcesTab(live, signal) {
  const inspector = new Inspector(live, signal);
  /** @type {Rows<Part>} */
  const rows = new Rows({
    label: "Resources", columns: "resource-columns", height: 40, heading: ["Name", "Type", "Status", "ID"],
    cells: (part) => [
      h("span", "", h("strong", "", part.resource_name), part.members && h("span", "tag", count(part.members.total, "resource"))),
      h("span", "muted", part.resource_type),
      statusBadge(part.resource_status),
      h("code", "muted", part.physical_resource_id),
    ],
    open: (part) => inspector.show(part.resource_name),
  });
  const search = rows.searchBox("Filter resources", draw);
  const total = h("span", "muted");

  function draw() {
    const found = matching([...live.now.parts.values()], search.value, textOf);
    total.textContent = count(found.length, "resource");
    rows.show(found, blank(search.value ? "No resource matches" : "This stack has no resources", ""));
  }

  live.watch(signal, draw);
  return h("div", "split", h("div", "column", h("div", "toolbar", search, total), rows.element), inspector.element);
}
