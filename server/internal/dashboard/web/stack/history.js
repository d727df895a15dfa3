// What a stack's events add up to: operations, the steps in each, and the first cause of a failure.
/** @import { StreamedEvent } from "../api/contract.js" */
import { actionOf, isBusy, isFailed } from "../kit/status.js";

/** @typedef {StreamedEvent & {time: number, path: string}} Entry `path` leads through nested stacks, as in "web/0". */

/**
 * @typedef {object} Step What one resource did in an operation.
 * @property {Entry} start
 * @property {Entry} [end]
 * @property {number} [cutOff] When its operation ended, if it had not.
 */

/**
 * @typedef {object} Operation An action on the stack; or on a nested stack alone, as when a group scales.
 * @property {Entry} start
 * @property {Entry} [end]
 * @property {number} [cutOff] When another took over.
 * @property {Step[]} steps
 * @property {Entry} [failure] The first resource to fail. Those above it in the nesting only pass that on.
 */

/** Whether an event is about a stack itself. @param {StreamedEvent} event */
export const ofStack = (event) => event.physical_resource_id === event.stack_id;

export class History {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Operation[]} */
  operations = [];
  /** @type {Map<string, Step>} */
  #running = new Map();
  /** The path of each resource, by its physical id. Until it has one, that is the name which its nested stack takes.
   * @type {Map<string, string>} */
  #paths = new Map();
  #stackID;

  /** @param {string} stackID */
  constructor(stackID) {
    this.#stackID = stackID;
  }

  /** @param {StreamedEvent} event */
  add(event) {
    const entry = { ...event, time: Date.parse(event.event_time), path: this.#pathOf(event) };
    this.entries.push(entry);
    if (["REVIEW", "SIGNAL"].includes(actionOf(entry.resource_status))) return;
    if (ofStack(entry)) this.#stackChanged(entry);
    else this.#resourceChanged(entry);
  }

  /** The failure that led to the stack's status, if the events have got that far. @param {string} status */
  firstCause(status) {
    const own = this.operations.filter((operation) => operation.start.stack_id === this.#stackID);
    const [last, before] = [own.at(-1), own.at(-2)];
    if (!last || (last.end ?? last.start).resource_status !== status) return undefined;
    const undone = actionOf(status) === "ROLLBACK" ? before : undefined;
    return (undone && causeOf(undone)) ?? causeOf(last);
  }

  /** @param {StreamedEvent} event */
  #pathOf(event) {
    const above = event.stack_id === this.#stackID ? "" : (this.#paths.get(event.stack_id) ?? this.#paths.get(event.stack_name) ?? event.stack_name);
    if (ofStack(event)) {
      this.#paths.set(event.stack_id, above);
      return above || event.stack_name;
    }
    const path = above ? `${above}/${event.resource_name}` : event.resource_name;
    this.#paths.set(event.physical_resource_id, path);
    return path;
  }

  #open() {
    const last = this.operations.at(-1);
    return last?.end ? undefined : last;
  }

  /** @param {Entry} entry */
  #stackChanged(entry) {
    const open = this.#open();
    if (!isBusy(entry.resource_status)) {
      if (open?.start.stack_id !== entry.stack_id) return;
      open.end = entry;
      for (const step of this.#running.values()) step.cutOff = entry.time;
      this.#running.clear();
    } else if (!open || entry.stack_id === this.#stackID) {
      if (open) open.cutOff = entry.time;
      this.operations.push({ start: entry, steps: [] });
    }
  }

  /** @param {Entry} entry */
  #resourceChanged(entry) {
    const open = this.#open();
    if (!open) return;
    const action = actionOf(entry.resource_status);
    // Clean-up may delete several rows of one name at once.
    const key = [entry.stack_id, entry.resource_name, action === "DELETE" ? entry.physical_resource_id : ""].join("\0");
    const step = this.#running.get(key);
    if (isFailed(entry.resource_status)) open.failure ??= entry;
    if (step && isBusy(entry.resource_status)) return;
    /** @type {Step} */
    const begun = step ?? { start: entry };
    if (!step) open.steps.push(begun);
    if (isBusy(entry.resource_status)) {
      this.#running.set(key, begun);
    } else {
      begun.end = entry;
      this.#running.delete(key);
    }
  }
}

/** @param {Operation} operation */
const causeOf = ({ failure, end }) => (end && !isFailed(end.resource_status) ? undefined : (failure ?? end));
