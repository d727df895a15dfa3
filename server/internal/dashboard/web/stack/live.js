// A stack that keeps itself up to date. Events say that something has changed; the API is then asked what is so.
/** @import { Lock, Resource, Stack, StackRef } from "../api/contract.js" */
/** @import { Tally } from "../kit/status.js" */
import { ApiError, call, inStack, linkedStack, list } from "../api/client.js";
import { follow } from "../api/stream.js";
import { messageOf } from "../kit/format.js";
import { paced } from "../kit/pace.js";
import { tally } from "../kit/status.js";
import { History } from "./history.js";

/**
 * @typedef {Resource & {needs: string[], nested?: StackRef, members?: Tally}} Part
 * A resource, with those that it depends on, and the states of those in its nested stack.
 */
/** @typedef {{stack: Stack, lock: Lock | null, parts: Map<string, Part>}} Snapshot */

/** @param {StackRef} ref @param {AbortSignal} signal @returns {Promise<Snapshot>} */
async function read(ref, signal) {
  /** @type {[{stack: Stack}, {lock: Lock | null}, {resources: Resource[]}]} */
  const [{ stack }, { lock }, { resources }] = await Promise.all([
    call("GET", inStack(ref, "?resolve_outputs=false"), { signal }),
    call("GET", inStack(ref, "/lock"), { signal }),
    list(inStack(ref, "/resources?nested_depth=1"), signal),
  ]);
  const byStack = Map.groupBy(resources, (resource) => linkedStack(resource.links, "stack")?.id);
  /** @type {Map<string, Part>} */
  const parts = new Map();
  for (const resource of byStack.get(ref.id) ?? []) {
    const nested = linkedStack(resource.links, "nested");
    const members = nested && tally((byStack.get(nested.id) ?? []).map((member) => member.resource_status));
    parts.set(resource.resource_name, { ...resource, needs: [], nested, members });
  }
  for (const [name, part] of parts) {
    for (const dependent of part.required_by) parts.get(dependent)?.needs.push(name);
  }
  return { stack, lock, parts };
}

export class LiveStack {
  /** Why what is shown may be out of date, or "". */
  trouble = "";
  #changes = new EventTarget();

  /** @param {StackRef} ref @param {AbortSignal} signal Ends the updates. */
  static async open(ref, signal) {
    return new LiveStack(ref, await read(ref, signal), signal);
  }

  /** @param {StackRef} ref @param {Snapshot} snapshot @param {AbortSignal} signal */
  constructor(ref, snapshot, signal) {
    this.ref = ref;
    /** Is replaced whole, so a view can tell by its identity whether it is new. */
    this.now = snapshot;
    this.history = new History(ref.id);
    const announce = paced(80, signal, () => void this.#changes.dispatchEvent(new Event("change")));
    /** Reads the stack again soon. */
    this.refresh = paced(200, signal, async () => {
      try {
        this.now = await read(ref, signal);
        this.trouble = "";
      } catch (error) {
        this.trouble = messageOf(error);
        if (!(error instanceof ApiError && error.status === 404)) setTimeout(this.refresh, 2000);
      }
      announce();
    });
    // A lock that someone else sets makes no event.
    const timer = setInterval(() => document.hidden || this.refresh(), 30_000);
    signal.addEventListener("abort", () => clearInterval(timer));
    follow(ref, signal, {
      events: (batch) => {
        for (const event of batch) this.history.add(event);
        announce();
        this.refresh();
      },
      connected: (yes) => {
        if (!yes || this.trouble) this.refresh();
      },
    });
  }

  /** Draws now, and after each change until the signal aborts. @param {AbortSignal} signal @param {() => void} draw */
  watch(signal, draw) {
    this.#changes.addEventListener("change", draw, { signal });
    draw();
  }
}
