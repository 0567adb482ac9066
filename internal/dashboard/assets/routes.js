// Which view an address names, and what that view asks the daemon for.

import { call, Failure, fitsInPath, jobPath } from "./client.js";
import { h } from "./dom.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { nodesView } from "./nodes.js";
import { verdict } from "./parts.js";
import { recyclerView } from "./recycler.js";

/**
 * @typedef {object} View
 * @property {(overview: Overview, barred: string) => import("./dom.js").Child[]} draw
 * @property {Status} [status] of the job that it shows
 */

/** The address of each tab, and its name. */
export const tabs = { "#/": "Jobs", "#/nodes": "Nodes", "#/recycler": "Recycler" };

/**
 * @param {string} hash
 * @returns {Promise<View>}
 */
export async function loadView(hash) {
  if (hash.startsWith("#/jobs/")) return loadJob(decode(hash.slice("#/jobs/".length)));
  if (hash === "#/nodes") {
    /** @type {{nodes: Daemon[]}} */
    const { nodes } = await call("GET", "nodes");
    return { draw: (overview) => nodesView(nodes, overview.node) };
  }
  if (hash === "#/recycler") {
    /** @type {Held} */
    const held = await call("GET", "recycler");
    return { draw: () => recyclerView(held) };
  }
  return { draw: (overview) => jobsView(overview.jobs) };
}

/**
 * @param {string} name
 * @returns {Promise<View>}
 */
async function loadJob(name) {
  /** @type {Detail | undefined} */
  const detail = await find(`overview/job?name=${encodeURIComponent(name)}`);
  if (!detail) return { draw: () => [verdict("idle", `There is no job ${name}`, h("p", {}, h("a", { href: "#/" }, "See all jobs")))] };
  /** @type {[Settings?, Verification?]} */
  const [settings, latest] = fitsInPath(name)
    ? await Promise.all([find(`${jobPath(name)}/settings`), detail.status.verified && find(`${jobPath(name)}/verify`)])
    : [];
  return { status: detail.status, draw: (_, barred) => jobView(detail, settings, latest, barred) };
}

/**
 * Reads what may not exist.
 * @template Reply
 * @param {string} path
 * @returns {Promise<Reply | undefined>}
 */
async function find(path) {
  try {
    return await call("GET", path);
  } catch (error) {
    if (error instanceof Failure && error.status === 404) return undefined;
    throw error;
  }
}

/**
 * An address that someone typed may hold a bare percent sign.
 * @param {string} text
 */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
