// What the user has written, and the requests that it makes.
/** @import { Environment, Stack, StackRef } from "../api/contract.js" */
import { call, inProject, inStack, masked } from "../api/client.js";
import { readSources } from "../api/sources.js";

/** The name under which the stack's environment is sent for validation, beneath the user's. */
const presentEnvironment = "(the stack's environment)";

export class Draft {
  name = "";
  rollBack = false;
  /** The template, the environment, and then other files. */
  texts = new Map([["template", ""], ["environment", ""]]);
  /** The parameters that the user has typed. @type {Map<string, string>} */
  edits = new Map();
  /** The parameters that the stack was given. @type {Map<string, string>} */
  present = new Map();
  /** The stack to update, if this is no create. @type {{ref: StackRef, environment: Environment} | undefined} */
  base;

  /** @param {StackRef} ref @param {AbortSignal} signal */
  static async of(ref, signal) {
    /** @type {Promise<{stack: Stack}>} */
    const showing = call("GET", inStack(ref, "?resolve_outputs=false"), { signal });
    const [{ stack }, { template, environment, files }] = await Promise.all([showing, readSources(ref, signal)]);
    const draft = new Draft();
    draft.name = ref.name;
    draft.rollBack = !stack.disable_rollback;
    draft.texts = new Map([...draft.texts, ...Object.entries(files), ["template", template], ["environment", ""]]);
    draft.present = new Map(Object.entries(stack.parameters).filter(([name]) => Object.hasOwn(environment.parameters ?? {}, name)));
    // Only the registry and the defaults shape the form. A masked value would fail its constraints.
    const defaults = Object.entries(environment.parameter_defaults ?? {}).filter(([, value]) => value !== masked);
    draft.base = { ref, environment: { ...environment, parameters: {}, parameter_defaults: Object.fromEntries(defaults) } };
    return draft;
  }

  #documents() {
    const { template, environment, ...files } = Object.fromEntries(this.texts);
    return { template, environment, files };
  }

  /** The body for the inspect route. @param {Record<string, string>} parameters */
  inspection(parameters) {
    const { template, environment, files } = this.#documents();
    if (!this.base) return { template, environment, files, parameters };
    const layers = { [presentEnvironment]: JSON.stringify(this.base.environment), ...(environment.trim() && { environment }) };
    return { template, parameters, files: { ...files, ...layers }, environment_files: Object.keys(layers) };
  }

  /** An update is a patch, so that hidden values, tags and the environment stay unless they are given anew.
   * @param {{parameters: Record<string, string>, cleared: string[]}} changes */
  plan({ parameters, cleared }) {
    const body = { ...this.#documents(), parameters, disable_rollback: !this.rollBack };
    if (this.base) return { url: inStack(this.base.ref, "/plans?patch=true"), body: { ...body, clear_parameters: cleared } };
    return { url: inProject("/plans"), body: { ...body, stack_name: this.name.trim() } };
  }
}
