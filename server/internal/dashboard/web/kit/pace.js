// Keeps repeated work from crowding out the user.

/** @param {number} ms @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function untilVisible() {
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/**
 * Returns a function that asks for the task to be run. Requests that come during a run count as one. After each run
 * there is a rest of `least` ms or three times the run's length, so a huge stack is refreshed less often than a small one.
 * @param {number} least @param {AbortSignal} signal @param {() => void | Promise<void>} task
 */
export function paced(least, signal, task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted && !signal.aborted) {
        wanted = false;
        const began = performance.now();
        await task();
        await sleep(Math.max(least, Math.min(3 * (performance.now() - began), 10_000)));
      }
    } finally {
      running = false;
    }
  };
}
