// The template, environment and files that a stack was made from.
/** @import { LiveStack } from "./live.js" */
import { readSources } from "../api/sources.js";
import { CodeBox } from "../kit/code.js";
import { h } from "../kit/dom.js";
import { valueText } from "../kit/format.js";

/** @param {LiveStack} live @param {AbortSignal} signal */
export async function templateTab(live, signal) {
  const { template, environment, files } = await readSources(live.ref, signal);
  const documents = [["Template", template], ["Environment", valueText(environment)], ...Object.entries(files)];
  const code = new CodeBox("Source");
  const choice = h("select", { "aria-label": "File" }, ...documents.map(([name]) => h("option", "", name)));
  choice.addEventListener("change", () => code.show(documents[choice.selectedIndex][1]));
  code.show(template);
  return h("div", "column", h("div", "toolbar", choice), code.element);
}
