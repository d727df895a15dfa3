// What must be seen first on a stack's page: a failure's first cause, a lock, a lost connection.
/** @import { Lock } from "../api/contract.js" */
/** @import { Entry } from "./history.js" */
/** @import { LiveStack } from "./live.js" */
import { h, region } from "../kit/dom.js";
import { moment } from "../kit/format.js";
import { icon } from "../kit/icons.js";
import { notice } from "../kit/states.js";
import { actionOf, isFailed, statusText } from "../kit/status.js";
import { stackHref } from "../shell/routes.js";
import { ofStack } from "./history.js";

/** @param {Entry} cause */
function resourceFailure(cause) {
  const href = stackHref({ name: cause.stack_name, id: cause.stack_id }, "graph", cause.resource_name);
  return notice("failed",
    h("strong", "", "First cause: ", h("a", { href }, cause.path), ` failed to ${actionOf(cause.resource_status).toLowerCase()}`),
    h("span", "muted", ` ${cause.resource_type} · ${moment(cause.time)}`),
    h("p", "reason", cause.resource_status_reason));
}

/** @param {string} status @param {string} reason */
const stackFailure = (status, reason) => notice("failed", h("strong", "", statusText(status)), h("p", "reason", reason));

/** @param {Lock} lock */
function locked(lock) {
  const against = lock.level === "all" ? "all changes" : "deletion";
  return h("div", "notice", icon("lock"), h("div", "", h("strong", "", `Locked against ${against}`), ` by ${lock.locked_by}`, lock.reason && `: ${lock.reason}`));
}

/** @param {LiveStack} live @param {AbortSignal} signal */
export function banners(live, signal) {
  const element = h("div", "banners");
  const show = region(element);
  live.watch(signal, () => {
    const { stack: { stack_status: status, stack_status_reason: reason }, lock } = live.now;
    const cause = live.history.firstCause(status);
    show([cause, status, reason, lock, live.trouble], () => [
      cause && (ofStack(cause) ? stackFailure(cause.resource_status, cause.resource_status_reason) : resourceFailure(cause)),
      // A rollback that fails has a reason of its own, besides the failure that it was undoing.
      isFailed(status) && (!cause || actionOf(status) === "ROLLBACK") && stackFailure(status, reason),
      lock && locked(lock),
      live.trouble && notice("warned", `This page may be out of date. ${live.trouble}`),
    ]);
  });
  return element;
}
