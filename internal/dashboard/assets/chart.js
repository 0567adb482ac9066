// A job's lag and throughput over time.

import { h } from "./dom.js";
import { clock, compact, duration } from "./format.js";
import { card, nothing } from "./parts.js";

/** @typedef {{time: number, value: number | null}} Point a value of null breaks the line */

const width = 600;
const height = 100;
/** The charts show this much time at most. */
const span = 3600_000;
/** Nobody was looking between two samples that are further apart, so no line joins them. */
const longestStep = 300_000;

/**
 * @param {Sample[]} history
 * @param {string} unit what the samples count
 */
export function charts(history, unit) {
  const all = history.map((sample) => ({ ...sample, time: Date.parse(sample.time) }));
  const samples = all.filter((sample) => sample.time >= (all.at(-1)?.time ?? 0) - span);
  /** @type {Point[]} */
  const lags = [];
  /** @type {Point[]} */
  const rates = [];
  samples.forEach(({ time, lag_seconds, applied }, i) => {
    const last = samples[i - 1];
    const joined = last && time - last.time <= longestStep;
    if (last && !joined) lags.push({ time, value: null });
    lags.push({ time, value: lag_seconds });
    rates.push({ time, value: joined && applied >= last.applied ? (1000 * (applied - last.applied)) / (time - last.time) : null });
  });
  return h(
    "div.pair",
    {},
    chart("Lag", lags, duration),
    chart("Throughput", rates, (n) => `${compact(n)} ${unit}/s`),
  );
}

/**
 * @param {string} title
 * @param {Point[]} points
 * @param {(value: number) => string} spell
 */
function chart(title, points, spell) {
  const [start, end] = [points[0]?.time ?? 0, points.at(-1)?.time ?? 0];
  const values = points.flatMap((point) => point.value ?? []);
  if (start === end || values.length === 0) {
    return card(title, null, nothing(points.length > 2 ? "Not known for this time." : "Too few samples yet."));
  }
  const peak = Math.max(...values);
  const top = roundUp(peak);
  const x = (/** @type {Point} */ point) => ((point.time - start) / (end - start)) * width;
  const y = (/** @type {Point} */ point) => height - ((point.value ?? 0) / top) * height;
  const say = (/** @type {Point | undefined} */ point) => (typeof point?.value === "number" ? spell(point.value) : "unknown");

  const strokes = runs(points).map((run) => ({ xs: run.map(x), path: run.map((p) => `${x(p).toFixed(1)},${y(p).toFixed(1)}`).join("L") }));
  const slot = width / (points.length - 1);
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title}: at most ${spell(peak)}` },
    h("path.grid", { d: [0, height / 2, height].map((level) => `M0,${level}H${width}`).join("") }),
    h("path.area", { d: strokes.map(({ xs, path }) => `M${xs[0]},${height}L${path}V${height}Z`).join("") }),
    h("path.line", { d: strokes.map(({ path }) => `M${path}h0`).join("") }),
    points.map((p) => h("rect", { x: x(p) - slot / 2, width: slot, height }, h("title", {}, `${clock(p.time)}  ${say(p)}`))),
  );
  return card(
    title,
    h("b", {}, say(points.at(-1))),
    h("div.chart", {}, h("div.axis", {}, spell(top)), drawing, h("div.axis", {}, h("span", {}, clock(start)), h("span", {}, clock(end)))),
  );
}

/**
 * Splits points at those that have no value.
 * @param {Point[]} points
 */
function runs(points) {
  /** @type {Point[][]} */
  const all = [[]];
  for (const point of points) {
    if (point.value === null) all.push([]);
    else all.at(-1)?.push(point);
  }
  return all.filter((run) => run.length > 0);
}

/**
 * The top of an axis: 1, 2 or 5 times a power of ten, and at least 1.
 * @param {number} peak
 */
function roundUp(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= peak) ?? 10);
}
