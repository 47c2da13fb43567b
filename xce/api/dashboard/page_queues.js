// How the cluster is shared out: queues, licences, limits and fair share.

import { link } from "./address.js";
import { getAll } from "./api.js";
import { h } from "./dom.js";
import { duration, fraction, NONE, number, numberOf, percent, sizeOf, sum } from "./format.js";
import { operates } from "./rights.js";
import { queueActions } from "./site_actions.js";
import { badge } from "./states.js";
import { paged, table } from "./table.js";
import { card, empty, heading, loaded, meter, tags } from "./widgets.js";

const PER_PAGE = 20;

function listing(name, columns, rows, keyOf, nothing) {
  if (!rows.length) return empty(nothing);
  return paged(name.toLowerCase(), rows, PER_PAGE, (some) => table(name, columns, some, keyOf));
}

function queuesView(caller, queues) {
  const count = (title, state) => ({
    title,
    class: "number",
    cell: (queue) => (queue[state] ? number(queue[state]) : h("span.muted", "0")),
  });
  const note = (queue) => queue.reason || queue.description;
  const columns = [
    {
      title: "Name",
      cell: (queue) => [
        h("a", { href: link(["jobs"], { queue: queue.name, state: "unfinished" }) }, queue.name),
        " ",
        queue.default && tags(["default"]),
      ],
    },
    {
      title: "State",
      cell: (queue) => [
        badge(queue.open ? "open" : "closed"),
        " ",
        !queue.active && badge("inactive"),
      ],
    },
    { title: "Priority", class: "number optional", cell: (queue) => number(queue.priority) },
    count("Running", "running"),
    count("Suspended", "suspended"),
    count("Pending", "pending"),
    count("Held", "held"),
    {
      title: "Max time",
      class: "number",
      cell: (queue) => (queue.max_time_ms ? duration(queue.max_time_ms) : NONE),
    },
    {
      title: "Notes",
      class: "clipped wide optional",
      cell: (queue) => h("span.muted", { title: note(queue) }, note(queue)),
    },
    queues.some((queue) => operates(caller, queue.name)) && {
      title: "Actions",
      class: "actions",
      cell: (queue) => queueActions(caller, queue),
    },
  ];
  return listing("Queues", columns, queues, (queue) => queue.name);
}

function resourcesView(resources) {
  const where = (each) => each.worker ?? each.instance ?? "shared";
  const columns = [
    { title: "Name", cell: (each) => h("strong", each.name) },
    { title: "Where", cell: where },
    {
      title: "Claimed",
      cell: (each) => (each.capacity === null ? each.value : meter(each.used, each.capacity)),
    },
    {
      title: "Free",
      class: "number",
      cell: (each) =>
        each.capacity === null ? NONE : number(Math.max(0, each.capacity - each.used)),
    },
  ];
  const keyOf = (each) => `${each.name} ${each.worker} ${each.instance}`;
  return listing(
    "Resources",
    columns,
    resources,
    keyOf,
    "The configuration names no licences or other resources.",
  );
}

function limitsView(limits) {
  const columns = [
    { title: "Name", cell: (each) => h("strong", each.name) },
    { title: "For", cell: (each) => each.scope ?? "all together" },
    { title: "Of", cell: (each) => each.resource },
    {
      title: "Used",
      cell: (each) => meter(each.used, each.allowed, each.resource === "mem" ? sizeOf : numberOf),
    },
  ];
  const keyOf = (each) => `${each.name} ${each.scope} ${each.resource}`;
  return listing("Limits", columns, limits, keyOf, "No limit is in use.");
}

function sharesView(shares) {
  const part = (title, key) => {
    const all = sum(shares, (each) => each[key]);
    return {
      title,
      cell: (each) => meter(each[key], all, () => percent(fraction(each[key], all))),
    };
  };
  const columns = [
    { title: "Rank", cell: (each) => each.rank },
    { title: "Name", cell: (each) => h("strong", each.name) },
    { title: "Weight", class: "number", cell: (each) => number(each.weight) },
    part("Share of weight", "weight"),
    part("Share of running CPUs", "running_cpus"),
    part("Share of past use", "past_cpu_ms"),
    { title: "Running CPUs", class: "number", cell: (each) => number(each.running_cpus) },
    { title: "Past CPU time", class: "number", cell: (each) => duration(each.past_cpu_ms) },
  ];
  return listing("Shares", columns, shares, (each) => each.name, "Nobody has a share yet.");
}

export function openQueues({ watch, cluster }) {
  const queues = watch("queues", { load: getAll });
  const [resources, limits, shares] = ["resources", "limits", "shares"].map((path) =>
    watch(path, { load: getAll, everyMs: 4000 }),
  );
  return () => [
    heading("Queues and shares"),
    card(
      "Queues",
      { flush: true },
      loaded(queues, (all) => queuesView(cluster.caller.value, all)),
    ),
    h(
      "div.columns",
      card("Licences and resources", { flush: true }, loaded(resources, resourcesView)),
      card("Limits", { note: "the fullest first", flush: true }, loaded(limits, limitsView)),
    ),
    card("Fair share", { note: "rank 1 starts next", flush: true }, loaded(shares, sharesView)),
  ];
}
