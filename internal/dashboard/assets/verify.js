// What a job's verifies have found.

import { h } from "./dom.js";
import { count, number } from "./format.js";
import { age, badge, card, nothing, progress, table } from "./parts.js";

/** @param {{table: string, part?: string}} found */
export const place = (found) => [found.table || "the job", found.part].filter(Boolean).join(", ");

/**
 * @param {Verified | undefined} verified
 * @param {Verification | undefined} latest
 */
export function verifyCard(verified, latest) {
  if (!verified) return card("Verify", null, nothing("The target has not been compared with the source yet."));
  const { phase, done = 0, total = 0, differences } = verified;
  /** @type {{level: Level, word: string, where: string, what: string}[]} */
  const findings = [];
  for (const d of differences) findings.push({ level: "bad", word: "differs", where: place(d), what: describe(d) });
  for (const o of latest?.not_verified ?? []) findings.push({ level: "warning", word: "not verified", where: place(o), what: o.reason });
  for (const d of latest?.repaired ?? []) findings.push({ level: "idle", word: "copied again", where: place(d), what: d.detail });
  return card(
    "Verify",
    h("p", {}, outcome(verified)),
    phase && progress(total ? `${phase}: ${number(done)} of ${number(total)}` : phase, done, total),
    latest?.phase === "cancelled" && nothing("The latest verify was cancelled."),
    latest?.error && nothing(`The latest verify ended early: ${latest.error}`),
    findings.length > 0 &&
      table(
        "Findings",
        findings,
        [
          { title: "Place", cell: (f) => h("span.name", {}, f.where) },
          { title: "Finding", style: "fit", cell: (f) => badge(f.level, f.word) },
          { title: "Detail", style: "wide", cell: (f) => f.what },
        ],
        { first: 10 },
      ),
  );
}

/** @param {Difference} difference */
function describe({ detail, samples = [] }) {
  return [detail, ...samples.map((sample) => `${sample.key} is ${sample.problem}`)].join("; ");
}

/** @param {Verified} verified */
function outcome({ verdict, depth, at, equal_at, differences }) {
  const lastEqual = equal_at ? [" · all last equal ", age(equal_at)] : [];
  if (differences.length > 0) return [badge("bad", count(differences.length, "difference")), ...lastEqual];
  if (!at) return [h("span.quiet", {}, "No verify of the rows has ended yet")];
  const when = [` by ${depth}, `, age(at)];
  if (verdict === "equal") return [badge("good", "equal"), ...when];
  return [badge("warning", verdict === "different" ? "differed, and copied again since" : "could not tell"), ...when, ...lastEqual];
}
