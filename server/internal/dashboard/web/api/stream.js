// Follows a stack's server-sent events. EventSource would do, if it could send a token.
/** @import { StackRef, StreamedEvent } from "./contract.js" */
import { sleep, untilVisible } from "../kit/pace.js";
import { ApiError, inStack, send } from "./client.js";

/**
 * Reports each event once, in order, until the stack is gone or the signal aborts.
 * @param {StackRef} stack
 * @param {AbortSignal} signal
 * @param {{events(batch: StreamedEvent[]): void, connected(yes: boolean): void}} report
 */
export async function follow(stack, signal, report) {
  let last = "0";
  while (!signal.aborted) {
    // A browser allows six connections to a host, so a hidden tab gives its own up.
    await untilVisible();
    const connection = new AbortController();
    const either = AbortSignal.any([signal, connection.signal]);
    document.addEventListener("visibilitychange", () => connection.abort(), { signal: either });
    try {
      const response = await send("GET", inStack(stack, `/events/stream?after=${last}`), { signal: either });
      report.connected(true);
      if (response.status === 204 || !response.body) return;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let partial = "";
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const messages = (partial + chunk.value).split("\n\n");
        partial = messages.pop() ?? "";
        const batch = [];
        for (const message of messages) {
          const [, id, data] = /^id: (\d+)\ndata: (.*)$/s.exec(message) ?? [];
          if (id && data) {
            last = id;
            batch.push(JSON.parse(data));
          }
        }
        if (batch.length) report.events(batch);
      }
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return;
      if (!either.aborted) report.connected(false);
    }
    if (!either.aborted) await sleep(1000);
    connection.abort();
  }
}
