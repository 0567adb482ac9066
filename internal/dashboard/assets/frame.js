// What stands around every view: the tabs, the token prompt, and the word on how fresh it all is.

import { token } from "./client.js";
import { h } from "./dom.js";
import { ago, clock, secondsSince } from "./format.js";
import { tabs } from "./routes.js";

/** @import { Failure } from "./client.js" */

/** In seconds. The daemon's overview is younger than this unless its store is very slow. */
const staleAfter = 45;

/** @param {Overview | undefined} overview */
export function topBar(overview) {
  const current = Object.hasOwn(tabs, location.hash) ? location.hash : "#/";
  const links = Object.entries(tabs).map(([href, name]) => h("a", { href, "aria-current": href === current && "page" }, name));
  return [
    h("span.brand", {}, h("img", { src: "assets/icon.svg", alt: "" }), "dorisync"),
    h("nav", {}, links),
    overview && h("span.quiet", { title: `dorisync ${overview.version}` }, `${overview.node} · as of ${clock(overview.as_of)}`),
    overview?.read_only && h("span.badge.idle", {}, "read-only"),
    overview && token.get() && h("button", { type: "button", "data-do": "forget" }, "Forget token"),
  ];
}

/**
 * Says why the page cannot be trusted, if so.
 * @param {Overview | undefined} overview
 * @param {Failure | undefined} failure
 * @returns {{title: string, text: string} | undefined}
 */
export function troubleOf(overview, failure) {
  const shown = overview ? `What you see is as of ${clock(overview.as_of)}, and may no longer be true.` : "Nothing is known of its jobs.";
  if (failure) {
    const title = failure.status === 0 ? "The daemon cannot be reached" : "The daemon cannot tell how its jobs are";
    return { title, text: `(${failure.message}). ${shown} Trying again.` };
  }
  if (overview && secondsSince(overview.as_of) > staleAfter) {
    return { title: "This data is stale", text: `(the jobs were last read ${ago(overview.as_of)}). ${shown}` };
  }
  return undefined;
}

export function tokenPrompt() {
  return h(
    "form.card.prompt",
    { id: "login" },
    h("h1", {}, "This daemon needs a token"),
    h("label", { for: "token" }, "An admin or a read-only token. It is kept until this tab closes."),
    h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" }),
    token.get() && h("p.refusal", { role: "alert" }, "The daemon does not know that token."),
    h("button.primary", {}, "Open"),
  );
}
