// Reads the message of a refused template, which has a line for each mistake.

/**
 * @typedef {object} Problem
 * @property {string} message
 * @property {string} [path] As in "resources.web.properties".
 * @property {{file: string, line: number, column: number}} [at]
 */

const pattern = /^(?:(.+?):(\d+):(\d+): )?(?:([\w-]+[.[]\S*): )?(.*)$/s;

/** @param {string} text @returns {Problem[]} */
export function parseProblems(text) {
  const problems = text.split("\n").filter(Boolean).map((line) => {
    const [, file, row, column, path, message] = pattern.exec(line) ?? [];
    return { message, path, at: file ? { file, line: Number(row), column: Number(column) } : undefined };
  });
  return problems.sort((a, b) => (a.at?.file ?? "").localeCompare(b.at?.file ?? "") || (a.at?.line ?? 0) - (b.at?.line ?? 0));
}
