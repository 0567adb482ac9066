// The pieces that several views share.

import { h } from "./dom.js";
import { ago, duration, number } from "./format.js";

/** @import { Child } from "./dom.js" */

const pageSize = 100;
const defaultServer = "http://127.0.0.1:9190";

/** What the viewer has chosen in this view: filters, and how far each list is unfolded. */
export const choices = { filter: "", level: "", /** @type {Map<string, number>} */ pages: new Map() };

/** @param {(string | undefined)[]} texts */
export function passesFilter(...texts) {
  const all = texts.join(" ").toLowerCase();
  const terms = choices.filter.toLowerCase().split(/\s+/);
  return terms.every((term) => all.includes(term));
}

/** @param {string} label */
export const filterBox = (label) =>
  h("input", { id: "filter", type: "search", placeholder: `${label}  ( / )`, "aria-label": label, autocomplete: "off" });

/**
 * @param {Level} level
 * @param {string} text
 */
export const badge = (level, text) => h(`span.badge.${level}`, {}, text);

/** @param {string} name */
export const jobLink = (name) => h("a.name", { href: `#/jobs/${encodeURIComponent(name)}` }, name);

/** @param {string} time */
export const age = (time) => h("time", { datetime: time, title: time }, ago(time));

/** @param {string} text */
export const nothing = (text) => h("p.nothing", {}, text);

/** @param {Line} line */
export function lag(line) {
  if (!line.lag_at) return h("span.quiet", {}, line.level === "unknown" ? "measuring" : "–");
  const title = `Measured ${ago(line.lag_at)}`;
  if (line.lag_seconds === null) return h("span", { title }, "unknown");
  // The lag is that of the tables which stream. The others are further behind.
  const { halted, gone, awaiting_approval, copying, repairing } = line.tables ?? {};
  const partial = halted || gone || awaiting_approval || copying || repairing;
  if (partial)
    return h("span", { title: `${title}, of the tables that stream` }, duration(line.lag_seconds), h("span.quiet", {}, " in part"));
  return h("span", { title }, duration(line.lag_seconds));
}

/**
 * The answer of a view, in one glance.
 * @param {Level} level
 * @param {string} title
 * @param {Child[]} more
 */
export const verdict = (level, title, ...more) => h(`section.verdict.${level}`, {}, h("h1", {}, title), ...more);

/**
 * @param {string} title
 * @param {Child} tools
 * @param {Child[]} content
 */
export const card = (title, tools, ...content) =>
  h("section.card", { "data-key": title, "aria-label": title }, h("header", {}, h("h2", {}, title), tools), ...content);

/**
 * A command to copy. It names this daemon, unless the command would find that by itself.
 * @param {Step} step
 */
export function command(step) {
  const here = new URL(".", location.href).href.replace(/\/$/, "");
  const server = /^[\w.:/-]+$/.test(here) ? here : `'${here.replaceAll("'", "%27")}'`;
  // The flag goes last, unless a "--" may have ended the flags.
  const before = /^\S+ \S+ -/.test(step.command) ? /^\S+ \S+/ : /$/;
  const text = here === defaultServer ? step.command : step.command.replace(before, (start) => `${start} --server ${server}`);
  return h(
    "div.command",
    {},
    h("code", {}, text),
    h("button", { type: "button", "data-do": "copy", "aria-label": `Copy ${text}` }, "Copy"),
    h("span.quiet", {}, step.does),
  );
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {"wide" | "figure" | "minor" | "fit"} [style] a narrow screen leaves the minor ones out
 */

/**
 * A table that shows its first rows, and more on request.
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {{key?: (row: Row) => string, first?: number}} [options]
 */
export function table(name, rows, columns, { key, first = pageSize } = {}) {
  const shown = rows.slice(0, first + pageSize * (choices.pages.get(name) ?? 0));
  const left = rows.length - shown.length;
  const titles = columns.map((c) => h("th", { scope: "col", class: c.style ?? "lead" }, c.title));
  const cells = (/** @type {Row} */ row) =>
    columns.map((c) => (c.style ? h(`td.${c.style}`, {}, c.cell(row)) : h("td.lead", {}, h("div", {}, c.cell(row)))));
  const body = shown.map((row) => h("tr", { "data-key": key?.(row) }, cells(row)));
  return [
    h("table", { "aria-label": name, "data-key": name }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
    left > 0 && h("button.more", { type: "button", "data-do": "more", value: name }, `Show more (${number(left)} left)`),
  ];
}

/**
 * @param {string} label
 * @param {number} done
 * @param {number} total
 */
export const progress = (label, done, total) =>
  h("label.progress", {}, h("progress", { value: total ? Math.min(done, total) : undefined, max: total || 1 }), label);
