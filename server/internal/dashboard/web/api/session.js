// Who is using the page. The token lasts only as long as the browser's tab.
/** @import { Login } from "./contract.js" */

const key = "kiln.login";

export const session = {
  /** @type {Login | null} */
  login: JSON.parse(sessionStorage.getItem(key) ?? "null"),

  /** The project in the API's URLs. Without authentication, the page's own address may name it. */
  get project() {
    return this.login?.project_id ?? (new URLSearchParams(location.search).get("project") || "demo");
  },

  /** @param {Login} login */
  keep(login) {
    this.login = login;
    sessionStorage.setItem(key, JSON.stringify(login));
  },

  forget() {
    this.login = null;
    sessionStorage.removeItem(key);
  },
};
