// The controllers, and the changes among them that this tab has seen.

import { h } from "./dom.js";
import { clock, NONE, number } from "./format.js";
import { badge } from "./states.js";
import { table } from "./table.js";
import { card, loaded, notice } from "./widgets.js";

function roleOf(controller) {
  if (!controller.reachable) return "unreachable";
  return controller.fenced ? "fenced" : controller.role;
}

function view({ controllers, warnings }) {
  const committed = Math.max(0, ...controllers.map((each) => each.committed_lsn));
  const amount = (title, of) => ({
    title,
    class: "number",
    cell: (each) => (each.reachable ? number(of(each)) : NONE),
  });
  const columns = [
    {
      title: "Name",
      cell: (each) => h("strong", { title: each.address }, each.name ?? each.address),
    },
    {
      title: "Role",
      class: "role",
      cell: (each) => h("span", { title: each.error ?? each.fenced_reason }, badge(roleOf(each))),
    },
    amount("Term", (each) => each.term),
    amount("Applied", (each) => each.applied_lsn),
    amount("Lag", (each) => committed - each.applied_lsn),
  ];
  const troubles = controllers
    .filter((each) => each.error ?? each.fenced_reason)
    .map((each) => `${each.name ?? each.address}: ${each.error ?? each.fenced_reason}`);
  return [
    table("Controllers", columns, controllers, (each) => each.address),
    [...troubles, ...warnings].map((text) => notice("wait", text)),
  ];
}

export function controllersCard({ status, changes }) {
  const change = ({ at, text }) => h("li", { key: `${at} ${text}` }, h("time", clock(at)), text);
  return card(
    "Controllers",
    { note: "lag in log entries", flush: true },
    loaded(status, view),
    h("ol.changes", { "aria-label": "Changes", "aria-live": "polite" }, changes.map(change)),
  );
}
