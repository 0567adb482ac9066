// The view of what jobs have made or displaced on the clusters.

import { h } from "./dom.js";
import { bytes, count, duration, secondsSince, words } from "./format.js";
import { badge, card, command, filterBox, jobLink, nothing, passesFilter, table, verdict } from "./parts.js";

/** @param {Entry} entry */
function stateOf(entry) {
  if (entry.failure) return badge("bad", "not removed");
  if (entry.state === "live") return entry.owned ? badge("good", "in use") : badge("idle", "kept");
  return badge("busy", entry.state);
}

/** @param {Entry} entry */
function removal(entry) {
  const left = -secondsSince(entry.due);
  if (entry.owned && entry.state === "live") return "";
  return left > 0 ? `in ${duration(left)}` : "due";
}

/** @type {import("./parts.js").Column<Entry>[]} */
const columns = [
  { title: "What", cell: (e) => [h("span.quiet", {}, `${words(e.kind)} `), h("span.name", {}, e.name)] },
  { title: "State", style: "fit", cell: stateOf },
  { title: "Size", style: "figure", cell: (e) => e.bytes > 0 && bytes(e.bytes) },
  { title: "Job and cause", style: "wide", cell: (e) => [jobLink(e.job), " ", e.failure ?? e.cause] },
  { title: "Removal", style: "fit", cell: removal },
  { title: "Id", style: "fit", cell: (e) => h("code", {}, e.id) },
];

/** @param {Held} held */
export function recyclerView(held) {
  const entries = held.entries ?? [];
  if (entries.length === 0) return [verdict("good", "The recycler holds nothing")];
  const failed = entries.filter((e) => e.failure).length;
  const chosen = entries.filter((e) => passesFilter(e.name, e.job, words(e.kind), e.id, e.cause, e.failure));
  chosen.sort((a, b) => Number(!a.failure) - Number(!b.failure) || Number(a.owned) - Number(b.owned));
  const title = failed
    ? `${count(failed, "entry", "entries")} could not be removed`
    : `The recycler holds ${bytes(held.bytes)} in ${count(held.count, "entry", "entries")}`;
  const restore = command({ command: "dorisync recycle restore ID", does: "brings a table back" });
  return [
    verdict(failed ? "warning" : "good", title, entries.some((e) => e.kind === "table") && restore),
    card(
      "Entries",
      filterBox("Filter entries"),
      chosen.length ? table("Entries", chosen, columns, { key: (e) => e.id }) : nothing("No entry matches."),
    ),
  ];
}
