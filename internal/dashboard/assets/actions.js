// The commands that can be given from a job's page.

import { call, fitsInPath, jobPath } from "./client.js";
import { byId, h } from "./dom.js";
import { number } from "./format.js";
import { place } from "./verify.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {(status: Status) => Promise<string>} run gives what to tell the viewer, if anything
 */

/** @type {Record<string, Action>} */
export const actions = {
  pause: { label: "Pause", run: ({ name }) => call("POST", `${jobPath(name)}/pause`).then(() => `Paused ${name}.`) },
  resume: { label: "Resume", run: ({ name }) => call("POST", `${jobPath(name)}/resume`).then(() => `Resumed ${name}.`) },
  verify: { label: "Verify", run: ({ name }) => call("POST", `${jobPath(name)}/verify`).then(() => `Started a verify of ${name}.`) },
  cancel: { label: "Cancel verify", run: ({ name }) => call("DELETE", `${jobPath(name)}/verify`).then(() => "Cancelled the verify.") },
  repair: { label: "Repair…", run: repair },
};

/**
 * @param {Status} status
 * @param {string} barred why the viewer can give no command, if so
 */
export function actionBar(status, barred) {
  const never = barred || (fitsInPath(status.name) ? "" : "A browser cannot address this name; use the command line");
  // A button's key is its action, so that a refresh cannot put another under the viewer's finger.
  const button = (/** @type {string} */ action, unless = "") => {
    const why = never || unless;
    return h("button", { type: "button", "data-key": action, "data-do": action, disabled: !!why, title: why }, actions[action]?.label);
  };
  return h(
    "div.actions",
    {},
    button(status.state === "paused" ? "resume" : "pause", status.state === "stopped" ? "The job is stopped" : ""),
    button(status.verified?.phase ? "cancel" : "verify"),
    button("repair", status.state === "running" ? "" : "Only a job that runs can repair"),
  );
}

/**
 * Repairs no more tables than the viewer has agreed to.
 * @param {Status} status
 */
async function repair({ name, verified, stream }) {
  const listed = 8;
  const known = verified?.differences ?? [];
  const items = known.slice(0, listed).map((d) => h("li", {}, h("span.name", {}, place(d)), `: ${d.detail}`));
  if (known.length > listed) items.push(h("li", {}, `and ${number(known.length - listed)} more`));
  const agreed = await confirm(
    `Repair ${name}?`,
    "Repair",
    h("p", {}, `${known.length ? "These tables are" : "Every table is"} compared, and what differs is copied again from the source.`),
    known.length > 0 && h("ul", {}, items),
    h(
      "p",
      {},
      !stream && "A partition cannot be read while it is restored. ",
      "A table that is replaced is kept in the recycler for a time.",
    ),
  );
  if (!agreed) return "";
  const patterns = new Set(known.map((d) => d.table.replace(/[\\*?[]/g, "\\$&")));
  await call("POST", `${jobPath(name)}/repair`, { tables: patterns.has("") ? [] : [...patterns] });
  return `Started a repair of ${name}.`;
}

/**
 * @param {string} title
 * @param {string} verb
 * @param {import("./dom.js").Child[]} content
 * @returns {Promise<boolean>}
 */
function confirm(title, verb, ...content) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const answers = [h("button", { value: "", autofocus: true }, "Cancel"), h("button.grave", { value: "yes" }, verb)];
  dialog.replaceChildren(
    h("form", { method: "dialog" }, h("h2", { id: "question-title" }, title), ...content, h("div.actions", {}, answers)),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
