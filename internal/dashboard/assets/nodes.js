// The view of the daemons that share the store.

import { h } from "./dom.js";
import { count, number } from "./format.js";
import { age, badge, card, jobLink, table, verdict } from "./parts.js";

/** @param {string[]} names */
function someJobs(names) {
  const listed = 8;
  const links = names.slice(0, listed).flatMap((name, i) => [i > 0 && ", ", jobLink(name)]);
  return [...links, names.length > listed && ` and ${number(names.length - listed)} more`];
}

/**
 * @param {Daemon[]} nodes
 * @param {string} self
 */
export function nodesView(nodes, self) {
  const dead = nodes.filter((node) => !node.alive).length;
  const sorted = nodes.toSorted((a, b) => Number(a.alive) - Number(b.alive));
  return [
    dead > 0
      ? verdict(
          "warning",
          `${number(dead)} of ${count(nodes.length, "node")} ${dead === 1 ? "is" : "are"} dead`,
          h("p", {}, "The live nodes take over a dead one's jobs. It gets its share back when it is started again."),
        )
      : verdict("good", nodes.length === 1 ? "The node is alive" : `All ${number(nodes.length)} nodes are alive`),
    card(
      "Nodes",
      null,
      table("Nodes", sorted, [
        { title: "Node", cell: (node) => [h("span.name", {}, node.name), node.name === self && h("span.quiet", {}, " (this one)")] },
        { title: "State", style: "fit", cell: (node) => (node.alive ? badge("good", "alive") : badge("bad", "dead")) },
        { title: "Jobs", style: "figure", cell: (node) => number(node.jobs.length) },
        { title: "Running", style: "wide", cell: (node) => someJobs(node.jobs) },
        { title: "Address", style: "minor", cell: (node) => node.address },
        { title: "Version", style: "minor", cell: (node) => node.version },
        { title: "Started", style: "minor", cell: (node) => age(node.started) },
      ]),
    ),
  ];
}
