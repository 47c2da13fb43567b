// One host: what it has, its load, and its jobs.

import { link } from "./address.js";
import { get, getAll, withQuery } from "./api.js";
import { LOANS_TITLE, loansTable, sessionLink } from "./claim_parts.js";
import { h } from "./dom.js";
import {
  duration,
  fraction,
  moment,
  number,
  numberOf,
  pairs,
  percent,
  size,
  sizeOf,
  until,
} from "./format.js";
import { jobTable } from "./job_table.js";
import { hostActions, maintenanceAction } from "./site_actions.js";
import { badge } from "./states.js";
import { card, empty, facts, heading, loaded, meter, notice, statistic, tags } from "./widgets.js";

const LONGEST_NAME = 255;
const INDICES = {
  ut: ["CPU busy", percent],
  r15s: ["Run queue, 15 s", number],
  r1m: ["Run queue, 1 min", number],
  r15m: ["Run queue, 15 min", number],
  mem: ["Free memory", size],
  swp: ["Free swap", size],
  tmp: ["Free disk", size],
  pg: ["Paging", (pages) => `${number(pages)} pages/s`],
  io: ["Disk traffic", (kibibytes) => `${size(kibibytes * 1024)}/s`],
  ls: ["Logins", number],
  it: ["Idle for", (minutes) => duration(minutes * 60_000)],
};

function loadView({ indices, problems }) {
  if (!Object.keys(indices).length) return empty("It has not reported its load.");
  const row = ([name, value]) =>
    Object.hasOwn(INDICES, name)
      ? [`${INDICES[name][0]} (${name})`, INDICES[name][1](value)]
      : [name, value];
  return [
    facts(Object.entries(indices).map(row)),
    Object.entries(problems).map(([name, text]) => notice("wait", `${name}: ${text}`)),
  ];
}

function details(host) {
  const resource = ({ name, instance, used, capacity, value }) => [
    `Resource ${name}${instance ? `/${instance}` : ""}`,
    capacity === null ? value : meter(used, capacity),
  ];
  return facts([
    [host.state === "unavailable" ? "Silent since" : "Available since", moment(host.since)],
    ["Executor", host.executor && sessionLink(host.executor)],
    ["Address", !host.executor && host.address],
    ["Ports", host.ports],
    ["Dedicated to", host.dedicated],
    ["Type", host.type],
    ["Model", host.model],
    ["CPU factor", number(host.cpu_factor)],
    ["Slots", host.slots !== null && numberOf(host.slots_used, host.slots)],
    ["Pools", tags(host.pools)],
    ["Labels", tags(pairs(host.labels))],
    ["Taints", tags(host.taints)],
    ["Runs jobs as", !host.executor && (host.user ?? "their owners")],
    ["Enforces limits by", !host.executor && host.enforcement],
    ...host.resources.map(resource),
  ]);
}

function maintenanceCard(caller, host) {
  const { maintenance } = host;
  const tools = maintenanceAction(caller, host);
  if (!maintenance) return tools && card("Maintenance", { note: "none is scheduled", tools });
  const { state, start, end, user, reason, requeue } = maintenance;
  const answer = ({ session, name, answer: given }) =>
    h("div.answer", { key: session }, badge(given), " ", sessionLink(session), " ", h("bdi", name));
  const when = (time) =>
    new Date(time) > Date.now() ? `${moment(time)}, ${until(time)}` : moment(time);
  return card(
    "Maintenance",
    { note: badge(state), tools },
    facts([
      ["Start", when(start)],
      ["End", end ? when(end) : "when it is ended"],
      ["Scheduled by", user],
      ["Reason", reason],
      ["Batch jobs", requeue ? "run again elsewhere from the start" : "may finish"],
      ["Inverse offers", maintenance.inverse_offers.map(answer)],
    ]),
  );
}

function statistics(host) {
  const claimed = (name, key, format) => {
    const part = fraction(host[`${key}_used`], host[key]);
    return (
      host[key] > 0 &&
      statistic(name, percent(part), format(host[`${key}_used`], host[key]), { part })
    );
  };
  return h(
    "div.statistics",
    statistic("Jobs", number(host.jobs), "placed here"),
    claimed("CPUs", "cpus", numberOf),
    claimed("Memory", "mem", sizeOf),
    claimed("GPUs", "gpus", numberOf),
  );
}

/** A list of that host alone, or of none. These lists are by name, and a cursor is a name. */
async function getNamed(path, name, signal) {
  const previous = String.fromCharCode(name.charCodeAt(name.length - 1) - 1);
  const cursor = `${name.slice(0, -1)}${previous}~`.slice(0, LONGEST_NAME);
  const { items } = await get(withQuery(path, { cursor, limit: 1 }), signal);
  return items.filter((each) => each.name === name);
}

export function openHost({ name, watch, cluster }) {
  const load = (path, signal) => getNamed(path, name, signal);
  const [hosts, loads] = [watch("workers", { load }), watch("load", { load, everyMs: 5000 })];
  const loans = watch(withQuery("loans", { host: name }), { load: getAll });
  const [jobs, tableOf] = jobTable(watch, () => ({ worker: name }));

  const body = (host) => [
    host.reason && notice("wait", host.reason),
    statistics(host),
    maintenanceCard(cluster.caller.value, host),
    h(
      "div.columns",
      { class: host.executor && "alone" },
      card("Details", {}, details(host)),
      !host.executor &&
        card(
          "Load",
          {},
          loaded(loads, ([own]) => loadView(own ?? { indices: {} })),
        ),
    ),
    loans.value?.length > 0 &&
      card(LOANS_TITLE, { flush: true }, loansTable(loans.value, { withHosts: false })),
    card(
      "Jobs",
      { flush: true },
      loaded(jobs, (page) => tableOf(page, "No job is running here.")),
    ),
  ];

  return () => {
    const host = hosts.value?.[0];
    return [
      heading(name, {
        above: h("a.crumb", { href: link(["hosts"]) }, "Hosts"),
        beside: host && badge(host.state),
        tools: host && hostActions(cluster.caller.value, host),
      }),
      loaded(hosts, () =>
        host ? body(host) : notice("bad", "There is no such host. See the list of hosts."),
      ),
    ];
  };
}
