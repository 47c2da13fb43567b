// The cluster's CPUs in one bar, by the kind of their holder, and the leased ones beside it.

import { h } from "./dom.js";
import { counted, number, numberOf, sum } from "./format.js";
import { card, empty, loaded } from "./widgets.js";

const HOLDERS = {
  batch: "Batch jobs",
  services: "Services",
  reservations: "Reservations",
  frameworks: "Frameworks",
  offers: "Offers",
  roles: "Roles' reservations",
  cache: "Cache",
};

/** A part is `[kind, name, CPUs]`. The legend has the bar's order, and says all that it shows. */
function barOf(parts) {
  const piece = ([kind, name, cpus]) =>
    cpus > 0 &&
    h("span", {
      key: kind,
      class: kind,
      title: `${name}: ${counted(cpus, "CPU")}`,
      // Factors that add up to less than one would not fill the bar.
      style: { flexGrow: cpus * 1000 },
    });
  const entry = ([kind, name, cpus]) =>
    h("li", { key: kind }, h("span.key", { class: kind }), `${name} `, h("strong", number(cpus)));
  return [
    h("div.holders", { "aria-hidden": "true" }, parts.map(piece)),
    h("ul.legend.holders-legend", parts.map(entry)),
  ];
}

export function holdersCards(claims) {
  const { held = {}, free = 0, leased = 0, leasable = 0 } = claims.value ?? {};
  const used = sum(Object.values(held), (cpus) => cpus);
  const parts = Object.entries(HOLDERS).map(([kind, name]) => [kind, name, held[kind]]);
  const own = () =>
    used + free > 0 ? barOf([...parts, ["free", "Free", free]]) : empty("No worker is available.");
  const hasNodes = leased + leasable > 0;
  return h(
    "div.columns.aside",
    { class: !hasNodes && "alone" },
    card(
      "CPUs by holder",
      { note: used + free > 0 && `${numberOf(used, used + free)} held` },
      loaded(claims, own),
    ),
    hasNodes &&
      card(
        "CPUs of executors",
        { note: `${numberOf(leased, leased + leasable)} leased` },
        barOf([
          ["leases", "Leases", leased],
          ["free", "Not leased", leasable],
        ]),
      ),
  );
}
