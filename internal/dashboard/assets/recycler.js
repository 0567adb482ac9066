// The view of what jobs have made or displaced on the clusters.

import { h } from "./dom.js";
import { bytes, count, duration, secondsSince, words } from "./format.js";
import { badge, card, command, filterBox, jobLink, nothing, passesFilter, table, verdict } from "./parts.js";

/** @param {Entry} entry */
function stateOf(entry) {
  if (entry.failure) return badge("bad", "not removed");
  if (entry.state === "live") return entry.owned ? badge("good", "in use") : badge("idle", "kept");
  return badge(entry.state === "marked" ? "idle" : "busy", entry.state);
}

/** @param {Entry} entry */
function removal(entry) {
  const left = -secondsSince(entry.due);
  if (entry.owned && entry.state === "live") return "";
  return left > 0 ? `in ${duration(left)}` : "due";
}

const restorable = (/** @type {Entry} */ entry) => entry.kind === "table" && entry.state !== "removing";

/**
 * A table's own name is often taken, by the copy that replaced it.
 * @param {Entry} entry
 * @returns {Step}
 */
function restore({ id, name }) {
  const stem = /^\w{1,40}$/.test(name) ? name : "restored";
  return { command: `dorisync recycle restore ${id} --as ${stem}_${id.slice(0, 4)}`, does: "" };
}

/** @param {Entry} entry */
const story = (entry) => [jobLink(entry.job), " ", entry.failure ?? entry.cause, restorable(entry) && command(restore(entry))];

/** @type {import("./parts.js").Column<Entry>[]} */
const columns = [
  { title: "What", cell: (e) => h("span.name", {}, e.name) },
  { title: "Kind", style: "fit", cell: (e) => words(e.kind) },
  { title: "State", style: "fit", cell: stateOf },
  { title: "Size", style: "figure", cell: (e) => e.bytes > 0 && bytes(e.bytes) },
  { title: "Job and cause", style: "wide", cell: story },
  { title: "Removal", style: "fit", cell: removal },
];

/** @param {Held} held */
export function recyclerView(held) {
  const entries = held.entries ?? [];
  if (entries.length === 0) return [verdict("good", "The recycler holds nothing")];
  const failed = entries.filter((e) => e.failure).length;
  const chosen = entries.filter((e) => passesFilter(e.name, e.job, words(e.kind), e.id, e.cause, e.failure));
  chosen.sort((a, b) => Number(!a.failure) - Number(!b.failure) || Number(a.owned) - Number(b.owned));
  const kept = entries.filter(restorable).length;
  const title = failed
    ? `${count(failed, "entry", "entries")} could not be removed`
    : kept
      ? `${count(kept, "table")} can be brought back`
      : "No table has been set aside";
  return [
    verdict(
      failed ? "warning" : "good",
      title,
      h("p", {}, `The recycler holds ${bytes(held.bytes)} in ${count(held.count, "entry", "entries")}.`),
    ),
    card(
      "Entries",
      filterBox("Filter entries"),
      chosen.length ? table("Entries", chosen, columns, { key: (e) => e.id }) : nothing("No entry matches."),
    ),
  ];
}
