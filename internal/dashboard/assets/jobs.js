// The view of all jobs.

import { h } from "./dom.js";
import { count, number, sourceName } from "./format.js";
import { age, badge, card, choices, command, filterBox, jobLink, lag, nothing, passesFilter, table, verdict } from "./parts.js";

/** @type {[Level, string][]} */
const levelNames = [
  ["bad", "Failing"],
  ["warning", "At risk"],
  ["busy", "Busy"],
  ["unknown", "Measuring"],
  ["good", "In step"],
  ["idle", "Stopped"],
];

/** How many jobs the verdict explains. */
const explained = 3;

const needsOperator = (/** @type {Line} */ line) => line.level === "bad" || line.level === "warning";
const nameOf = (/** @type {Line} */ line) => (line.stranded ? h("span.name", {}, line.name) : jobLink(line.name));

/**
 * Sums up lines that are sorted with the worst first.
 * @param {Line[]} lines
 * @returns {{level: Level, title: string}}
 */
export function headline(lines) {
  const level = lines[0]?.level ?? "idle";
  const alike = lines.filter((line) => line.level === level).length;
  const some = (/** @type {number} */ n) => `${number(n)} of ${count(lines.length, "job")}`;
  const are = alike === 1 ? "is" : "are";
  switch (level) {
    case "bad":
    case "warning": {
      const n = lines.filter(needsOperator).length;
      return { level, title: `${some(n)} ${n === 1 ? "needs" : "need"} attention` };
    }
    case "busy":
      return { level, title: `${some(alike)} ${are} not in step yet` };
    case "unknown":
      return { level, title: `No job is failing; measuring the lag of ${number(alike)}` };
    case "good":
      if (alike < lines.length) return { level, title: `${some(alike)} ${are} in step, and the rest stopped` };
      return { level, title: alike === 1 ? "The job is in step" : `All ${number(alike)} jobs are in step` };
    default:
      return { level, title: lines.length ? "No job is replicating" : "There are no jobs yet" };
  }
}

/** @param {Line} line */
function problem(line) {
  return h(
    "div.problem",
    { "data-key": line.name },
    h("p.clamped", {}, nameOf(line), " ", badge(line.level, line.word), " ", line.why),
    line.steps?.slice(0, 1).map(command),
  );
}

/** @param {Line[]} lines */
function chips(lines) {
  const byLevel = Map.groupBy(lines, (line) => line.level);
  /** @type {(level: string, name: string, n: number) => Element} */
  const chip = (level, name, n) =>
    h(
      "button.chip",
      { type: "button", "data-key": name, "data-do": "level", value: level, "aria-pressed": String(choices.level === level) },
      `${name} `,
      h("b", {}, number(n)),
    );
  const present = levelNames.filter(([level]) => byLevel.has(level) || level === choices.level);
  return [chip("", "All", lines.length), ...present.map(([level, name]) => chip(level, name, byLevel.get(level)?.length ?? 0))];
}

/** @type {import("./parts.js").Column<Line>[]} */
const columns = [
  { title: "Job", cell: nameOf },
  { title: "Health", style: "fit", cell: (line) => badge(line.level, line.word) },
  { title: "Lag", style: "figure", cell: lag },
  { title: "Why", style: "wide", cell: (line) => line.why && h("span.clamped", {}, line.why) },
  { title: "Last change", style: "minor", cell: (line) => line.source_time && age(line.source_time) },
  { title: "Proved equal", style: "minor", cell: (line) => (line.equal_at ? age(line.equal_at) : "–") },
  { title: "Source", style: "minor", cell: (line) => sourceName(line.kind) },
  { title: "Node", style: "minor", cell: (line) => line.node },
];

/** @param {Line[]} lines */
export function jobsView(lines) {
  const { level, title } = headline(lines);
  if (lines.length === 0) {
    return [verdict(level, title, command({ command: "dorisync create --help", does: "tells how to start one" }))];
  }
  const chosen = lines.filter(
    (l) => (!choices.level || l.level === choices.level) && passesFilter(l.name, l.word, l.why, l.node, sourceName(l.kind)),
  );
  const key = (/** @type {Line} */ line) => `${line.stranded} ${line.name}`;
  const needy = lines.filter(needsOperator);
  const more = needy.length > explained && h("p.quiet", {}, `And ${number(needy.length - explained)} more, below.`);
  return [
    verdict(level, title, needy.slice(0, explained).map(problem), more),
    card(
      "Jobs",
      [h("div.chips", {}, chips(lines)), filterBox("Filter jobs")],
      chosen.length ? table("Jobs", chosen, columns, { key }) : nothing("No job matches."),
    ),
  ];
}
