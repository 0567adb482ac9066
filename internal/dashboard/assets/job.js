// The view of one job.

import { actionBar } from "./actions.js";
import { charts } from "./chart.js";
import { h } from "./dom.js";
import { bytes, clock, count, duration, number, sourceName, words } from "./format.js";
import { age, badge, card, command, filterBox, lag, nothing, passesFilter, progress, table, verdict } from "./parts.js";
import { verifyCard } from "./verify.js";

/** @import { Child } from "./dom.js" */

/**
 * The states of a table, the worst first.
 * @type {Map<string, Level>}
 */
const tableLevels = new Map([
  ["halted", "bad"],
  ["gone", "bad"],
  ["awaiting_approval", "bad"],
  ["repairing", "busy"],
  ["copying", "busy"],
  ["not_replicated", "idle"],
  ["streaming", "good"],
  ["copied", "good"],
]);
const tableStates = [...tableLevels.keys()];

/**
 * @param {Detail} detail
 * @param {Settings | undefined} settings
 * @param {Verification | undefined} latest
 * @param {string} barred why the viewer can give no command, if so
 */
export function jobView({ line, status, history }, settings, latest, barred) {
  return [
    verdict(
      line.level,
      line.name,
      actionBar(status, barred),
      h("p", {}, badge(line.level, line.word), " ", line.why, line.error && h("span.quiet", {}, " (began ", age(line.error.since), ")")),
      line.steps?.map(command),
      copyProgress(status.tables ?? []),
    ),
    facts(line, status, settings),
    charts(history, status.stream ? "rows" : "records"),
    verifyCard(status.verified, latest),
    tablesCard(status),
    eventsCard(status.events ?? []),
  ];
}

/** @param {Table[]} tables */
function copyProgress(tables) {
  const wanted = tables.filter((t) => t.state !== "not_replicated");
  const copying = wanted.filter((t) => tableLevels.get(t.state) === "busy");
  if (copying.length === 0) return null;
  const whole = wanted.filter((t) => tableLevels.get(t.state) === "good").length;
  const begun = copying.reduce((sum, t) => sum + (t.estimated_rows ? Math.min(0.99, (t.copied_rows ?? 0) / t.estimated_rows) : 0), 0);
  return progress(`${number(whole)} of ${count(wanted.length, "table")} copied`, whole + begun, wanted.length);
}

/**
 * @param {Line} line
 * @param {Status} status
 * @param {Settings | undefined} settings
 */
function facts(line, { binlog_expires_in_seconds: expiresIn, holdback, throttled, stream, held, commit_seq }, settings) {
  const place = (/** @type {string | undefined} */ url) => url && h("span", { title: url }, url.replace(/^\w+:\/\/([^/]*@)?|\?.*/g, ""));
  /** @type {[string, Child][]} */
  const all = [
    ["Lag", lag(line)],
    ["Last change applied", line.source_time && age(line.source_time)],
    ["Delay", holdback?.delay_seconds ? duration(holdback.delay_seconds) : null],
    ["Stops at", holdback?.stop_at],
    ["Throttled", throttled?.message],
    ["Binlog left", expiresIn !== null && duration(expiresIn)],
    ["WAL retained", stream?.retained_bytes !== undefined && bytes(stream.retained_bytes)],
    [`From ${sourceName(line.kind)}`, place(settings?.from)],
    ["To", place(settings?.to)],
    stream ? ["Position", stream.position] : ["Commit seq", String(commit_seq)],
    ["Node", line.node],
    ["In the recycler", held.bytes > 0 && h("a", { href: "#/recycler" }, bytes(held.bytes))],
  ];
  const known = all.filter(([, value]) => value);
  return h(
    "dl.card.facts",
    {},
    known.map(([name, value]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {Table} t */
function tableNotes(t) {
  const [copied, estimate] = [t.copied_rows ?? 0, t.estimated_rows ?? 0];
  const copying = tableLevels.get(t.state) === "busy" && copied + estimate > 0;
  return [
    t.cause && h("div", {}, t.cause),
    copying && progress(estimate ? `${number(copied)} of about ${count(estimate, "row")}` : count(copied, "row"), copied, estimate),
    t.unfit_values ? h("div", {}, `${count(t.unfit_values, "value")} did not fit`) : null,
  ];
}

/** @param {Status} status */
function tablesCard({ tables, state, health, verified }) {
  const differing = new Set(verified?.differences.map((d) => d.table));
  const differs = (/** @type {Table} */ t) => differing.has(t.name) && tableLevels.get(t.state) === "good";
  const rank = (/** @type {Table} */ t) => (differs(t) ? 0 : tableStates.indexOf(t.state));
  const stateOf = (/** @type {Table} */ t) => {
    if (differs(t)) return badge("bad", "differs");
    if (t.state === "streaming" && state !== "running") return badge("idle", state);
    if (t.state === "streaming" && health === "stalled") return badge("warning", "waiting");
    return badge(tableLevels.get(t.state) ?? "unknown", words(t.state));
  };
  const nameOf = (/** @type {Table} */ t) => [
    h("span.name", {}, t.name),
    t.target_name && t.target_name !== t.name && h("span.quiet", {}, ` → ${t.target_name}`),
  ];
  const chosen = (tables ?? []).filter((t) => passesFilter(t.name, t.target_name, words(t.state), t.cause));
  chosen.sort((a, b) => rank(a) - rank(b));
  /** @type {import("./parts.js").Column<Table>[]} */
  const columns = [
    { title: "Table", cell: nameOf },
    { title: "State", style: "fit", cell: stateOf },
    { title: "Cause and progress", style: "wide", cell: tableNotes },
  ];
  const none = nothing(tables?.length ? "No table matches." : "The job has no tables yet.");
  return card("Tables", filterBox("Filter tables"), chosen.length ? table("Tables", chosen, columns, { first: 15 }) : none);
}

/** @param {NonNullable<Status["events"]>} events */
function eventsCard(events) {
  /** @type {Map<string, Level>} */
  const levels = new Map([
    ["error", "bad"],
    ["halted", "bad"],
    ["foreign_change", "bad"],
    ["warning", "warning"],
  ]);
  /** @type {import("./parts.js").Column<typeof events[number]>[]} */
  const columns = [
    { title: "Time", style: "fit", cell: (e) => h("time", { datetime: e.time, title: e.time }, clock(e.time)) },
    { title: "Kind", style: "fit", cell: (e) => badge(levels.get(e.kind) ?? "idle", words(e.kind)) },
    {
      title: "Message",
      style: "wide",
      cell: (e) => [e.table && !e.message.includes(e.table) && h("span.name", {}, `${e.table}: `), e.message],
    },
  ];
  return card("Events", null, events.length ? table("Events", events.toReversed(), columns, { first: 10 }) : nothing("None yet."));
}
