// Every host, with what is claimed of it.

import { here } from "./address.js";
import { h } from "./dom.js";
import { choiceFilter, textFilters } from "./filters.js";
import { counted, fraction, moment, NONE, number, numberOf, pairs, sizeOf } from "./format.js";
import { watchHosts } from "./heat_map.js";
import { isOperator } from "./rights.js";
import { hostActions } from "./site_actions.js";
import { badge, HOST_STATES } from "./states.js";
import { paged, sorted, table } from "./table.js";
import { card, empty, heading, hostLink, loaded, meter, tags } from "./widgets.js";

const PER_PAGE = 50;
const MAINTENANCE_PER_PAGE = 10;

const traitsOf = (host) => [
  ...(host.dedicated ? [`dedicated to ${host.dedicated}`] : []),
  ...host.pools,
  ...pairs(host.labels),
];

const claimed = (title, key, format) => ({
  title,
  order: (host) => fraction(host[`${key}_used`], host[key]),
  cell: (host) => (host[key] ? meter(host[`${key}_used`], host[key], format) : NONE),
});

const COLUMNS = [
  { title: "Name", order: (host) => host.name, cell: (host) => hostLink(host.name) },
  { title: "State", order: (host) => host.state, cell: (host) => badge(host.state) },
  claimed("CPUs", "cpus", numberOf),
  claimed("Memory", "mem", sizeOf),
  claimed("GPUs", "gpus", numberOf),
  { title: "Jobs", class: "number", order: (host) => host.jobs, cell: (host) => number(host.jobs) },
  {
    title: "Notes",
    class: "clipped wide optional",
    cell: (host) =>
      host.reason ? h("span.muted", { title: host.reason }, host.reason) : tags(traitsOf(host)),
  },
];

function maintenanceView(hosts) {
  const columns = [
    { title: "Host", cell: (each) => hostLink(each.worker) },
    { title: "State", cell: (each) => badge(each.state) },
    { title: "Jobs", class: "number", cell: (each) => number(each.jobs) },
    { title: "Start", cell: (each) => h("time", moment(each.start)) },
    { title: "End", cell: (each) => (each.end ? h("time", moment(each.end)) : "when it is ended") },
    { title: "By", class: "optional", cell: (each) => each.user },
    { title: "Reason", class: "wrapped wide muted optional", cell: (each) => each.reason },
  ];
  const rows = hosts
    .flatMap((host) => host.maintenance ?? [])
    .sort((one, other) => new Date(one.start) - new Date(other.start));
  const view = (some) => table("Maintenance", columns, some, (each) => each.worker);
  return (
    rows.length > 0 &&
    card("Maintenance", { flush: true }, paged("maintenance", rows, MAINTENANCE_PER_PAGE, view))
  );
}

function matching(hosts) {
  const { search = "", state } = here().query;
  const text = search.trim().toLowerCase();
  const mentions = (host) =>
    [host.name, ...traitsOf(host)].some((each) => each.toLowerCase().includes(text));
  return hosts.filter((host) => (!state || host.state === state) && (!text || mentions(host)));
}

export function openHosts({ watch, signal, cluster }) {
  const hosts = watchHosts(watch);
  const textFilter = textFilters(signal);

  function list(all) {
    const caller = cluster.caller.value;
    const actions = isOperator(caller) && {
      title: "Actions",
      class: "actions",
      cell: (host) => hostActions(caller, host),
    };
    const rows = sorted(COLUMNS, matching(all));
    if (!rows.length)
      return empty(all.length ? "No host matches these filters." : "No worker has joined.");
    return paged("page", rows, PER_PAGE, (some) =>
      table("Hosts", [...COLUMNS, actions], some, (host) => host.name),
    );
  }

  return () => {
    const all = hosts.value ?? [];
    const countIn = (state) => number(all.filter((host) => host.state === state).length);
    const states = HOST_STATES.map((state) => [state, `${state} (${countIn(state)})`]);
    return [
      heading("Hosts", { beside: hosts.value && h("span.note", counted(all.length, "host")) }),
      h(
        "div.filters",
        { role: "search" },
        textFilter("search", "Search by name, pool or label", { id: "search" }),
        choiceFilter("state", "State", [["", "Any state"], ...states]),
      ),
      h("section.card.flush", { tabindex: -1 }, loaded(hosts, list)),
      maintenanceView(matching(all)),
    ];
  };
}
