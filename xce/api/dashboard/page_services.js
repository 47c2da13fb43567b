// Every service, and the sums for each owner.

import { linkWith } from "./address.js";
import { getAll } from "./api.js";
import { matching, nameColumns, nameFilters } from "./definitions.js";
import { h } from "./dom.js";
import { textFilters } from "./filters.js";
import { counted, fraction, NONE, number, numberOf, pairs, size, sum } from "./format.js";
import { badge, countsBar, INSTANCE_STATES, serviceState } from "./states.js";
import { paged, sorted, table } from "./table.js";
import { card, code, empty, heading, loaded, statistic } from "./widgets.js";

const PER_PAGE = 50;
const OWNERS_PER_PAGE = 20;

const RUNNING = {
  title: "Running",
  cell: ({ counts, size: wanted }) =>
    h(
      "span.meter",
      countsBar(counts, INSTANCE_STATES),
      h("span", numberOf(counts.running, wanted)),
    ),
};
const CLAIMS = [
  ["CPUs", "cpus_used", number],
  ["Memory", "mem_used", size],
  ["GPUs", "gpus_used", number],
].map(([title, key, format]) => ({
  title,
  class: "number optional",
  order: (each) => each[key],
  cell: (each) => (each[key] ? format(each[key]) : NONE),
}));

const COLUMNS = [
  ...nameColumns("services"),
  { title: "State", order: serviceState, cell: (each) => badge(serviceState(each)) },
  { ...RUNNING, order: (each) => fraction(each.counts.running, each.size) },
  { title: "Version", class: "number optional", cell: (each) => each.version },
  {
    title: "Latest update",
    class: "optional",
    order: (each) => each.update?.state ?? "",
    cell: (each) => (each.update ? badge(each.update.state) : NONE),
  },
  ...CLAIMS,
];

function summed(services) {
  const total = (amountOf) => sum(services, amountOf);
  const keys = ["size", "cpus_used", "mem_used", "gpus_used"];
  const count = (state) => [state, total((each) => each.counts[state])];
  return {
    ...Object.fromEntries(keys.map((key) => [key, total((each) => each[key])])),
    counts: Object.fromEntries(INSTANCE_STATES.map(count)),
    services: services.length,
  };
}

function statistics(services) {
  const { counts, size: wanted, cpus_used: cpus, mem_used: memory } = summed(services);
  const inState = (...states) =>
    number(services.filter((each) => states.includes(serviceState(each))).length);
  return h(
    "div.statistics",
    statistic("Instances", numberOf(counts.running, wanted), "running", {
      part: fraction(counts.running, wanted),
    }),
    statistic("Updating", inState("updating"), `of ${counted(services.length, "service")}`),
    statistic("Degraded", inState("degraded"), `and ${inState("down")} down`),
    statistic("CPUs", number(cpus), "claimed"),
    statistic("Memory", size(memory), "claimed"),
  );
}

function ownersView(services) {
  const rows = [...Map.groupBy(services, (each) => each.owner)].map(([owner, own]) => ({
    owner,
    ...summed(own),
  }));
  const columns = [
    {
      title: "Owner",
      cell: ({ owner }) => h("a", { href: linkWith({ owner, page: null }) }, owner),
    },
    { title: "Services", class: "number", cell: (each) => number(each.services) },
    RUNNING,
    ...CLAIMS.map((column) => ({ ...column, order: null })),
  ];
  return paged("owners", rows, OWNERS_PER_PAGE, (some) =>
    table("Owners", columns, some, (each) => each.owner),
  );
}

export function openServices({ watch, signal }) {
  const services = watch("services", { load: getAll });
  const textFilter = textFilters(signal);

  function body(all) {
    if (!all.length) {
      const advice = ["There are no services. Make one with ", code("xce service apply FILE"), "."];
      return h("section.card", empty(advice));
    }
    const shown = matching(all, (each) => [each.contact, ...pairs(each.metadata)]);
    const list = (some) => table("Services", COLUMNS, some, (each) => each.full_name);
    return [
      statistics(shown),
      h(
        "section.card.flush",
        { tabindex: -1 },
        shown.length
          ? paged("page", sorted(COLUMNS, shown), PER_PAGE, list)
          : empty("No service matches these filters."),
      ),
      shown.length > 0 && card("By owner", { flush: true }, ownersView(shown)),
    ];
  }

  return () => [
    heading("Services", {
      beside: services.value && h("span.note", counted(services.value.length, "service")),
    }),
    nameFilters(textFilter, "Search by name, contact or metadata", services.value ?? []),
    loaded(services, body),
  ];
}
