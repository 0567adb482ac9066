// Calls to the daemon. Paths are relative, so a proxy may serve the page below a prefix.

const readPatience = 15_000;
const commandPatience = 120_000;
const tokenKey = "dorisync token";

/** A call that failed. Its status is 0 if the daemon did not answer. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey) ?? "",
  set: (/** @type {string} */ text) => sessionStorage.setItem(tokenKey, text),
};

/**
 * @template Reply
 * @param {string} method
 * @param {string} path below /api/v1
 * @param {object} [body]
 * @returns {Promise<Reply>}
 */
export async function call(method, path, body) {
  const headers = new Headers({ "X-Requested-With": "dashboard" }); // or a 401 brings up the browser's own prompt
  if (token.get()) headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.get()))}`);
  const patience = method === "GET" ? readPatience : commandPatience;
  const signal = AbortSignal.timeout(patience);
  const response = await fetch(`api/v1/${path}`, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Failure(0, signal.aborted ? `no answer within ${patience / 1000} s` : "the connection failed");
  });
  const reply = await response.json().catch(() => undefined);
  if (response.ok && reply) return reply;
  if (reply?.error) throw new Failure(response.status, String(reply.error));
  throw new Failure(0, `the answer, with status ${response.status}, is cut short or not the daemon's`);
}

/** @param {string} name */
export const jobPath = (name) => `jobs/${encodeURIComponent(name)}`;

/**
 * A browser resolves the names "." and ".." in a path, however they are escaped.
 * @param {string} name
 */
export const fitsInPath = (name) => name !== "." && name !== "..";
