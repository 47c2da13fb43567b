// Who holds what: other schedulers' sessions, reservations, roles, loans, leases and providers.

import { here, link, setQuery } from "./address.js";
import { getAll } from "./api.js";
import {
  amountsView,
  countdown,
  LOANS_TITLE,
  loansTable,
  pagedTable,
  reservationLink,
  sessionLink,
} from "./claim_parts.js";
import { h } from "./dom.js";
import { textFilters } from "./filters.js";
import { elapsed, NONE, number, percent, sizeOf, until } from "./format.js";
import { holdersCards } from "./holders_bar.js";
import { badge } from "./states.js";
import { card, heading, hostLink, loaded, meter, segments, tags } from "./widgets.js";

const presence = ({ connected }) => badge(connected ? "connected" : "silent");
const NAME_COLUMN = {
  title: "Name",
  class: "clipped short",
  cell: ({ name }) => h("strong", { title: name }, name),
};

const RESERVATION_COLUMNS = [
  { title: "Id", cell: (each) => reservationLink(each.id) },
  { title: "State", cell: (each) => badge(each.state) },
  { title: "User", cell: (each) => each.user },
  { title: "Queue", class: "optional", cell: (each) => each.queue },
  { title: "Holds", class: "folded", cell: (each) => amountsView(each.holds) },
  { title: "Jobs inside", class: "number optional", cell: (each) => number(each.running) },
  {
    title: "Session",
    class: "optional",
    cell: (each) => (each.session ? sessionLink(each.session) : NONE),
  },
  {
    title: "Begins",
    class: "number optional",
    cell: (each) => countdown(each.state === "pending" && each.begin),
  },
  { title: "Ends", class: "number optional", cell: (each) => countdown(each.until) },
];

function terms({ kind, host, role, queues, revocable, suppressed }) {
  return [
    host && hostLink(host),
    tags([
      ...(role ? [`role ${role}`] : []),
      ...(kind === "scheduler" ? queues.map((queue) => `queue ${queue}`) : []),
      ...(revocable ? ["revocable"] : []),
      ...(suppressed ? ["suppressed"] : []),
    ]),
  ];
}

/** A holder's jobs are only placeholders, and the other kinds have none. */
function jobsOf({ kind, name, user, jobs }) {
  const lists = {
    framework: link(["jobs"], { set: `framework:${name}`, user, state: "unfinished" }),
    executor: link(["hosts"], { search: `@${name}` }),
  };
  return lists[kind] ? h("a", { href: lists[kind] }, number(jobs)) : NONE;
}

const SESSION_COLUMNS = [
  { title: "Id", cell: (each) => each.id },
  NAME_COLUMN,
  { title: "Kind", cell: (each) => each.kind },
  { title: "Holds", class: "folded", cell: (each) => amountsView(each.holds) },
  { title: "State", class: "optional", cell: presence },
  { title: "User", class: "optional", cell: (each) => each.user },
  { title: "Jobs", class: "number optional", cell: jobsOf },
  {
    title: "Unread notices",
    class: "number optional",
    cell: (each) => number(each.unacknowledged),
  },
  { title: "Terms", class: "clipped optional", cell: terms },
];

const ROLE_COLUMNS = [
  NAME_COLUMN,
  { title: "Holds", class: "folded", cell: (each) => amountsView(each.holds) },
  { title: "Dominant share", cell: (each) => meter(each.share, 1, percent) },
  { title: "Weight", class: "number optional", cell: (each) => number(each.weight) },
  { title: "Guarantee", class: "optional", cell: (each) => amountsView(each.guarantee) },
  { title: "Frameworks", class: "number optional", cell: (each) => number(each.frameworks) },
  { title: "Other users", class: "clipped optional", cell: (each) => tags(each.users) },
];

const NODE_COLUMNS = [
  { title: "Node", cell: (each) => hostLink(each.name) },
  { title: "State", class: "optional", cell: (each) => badge(each.state) },
  { title: "Session", cell: (each) => sessionLink(each.executor) },
  { title: "Leases", class: "number", cell: (each) => number(each.jobs) },
  { title: "CPUs", cell: (each) => meter(each.cpus_used, each.cpus) },
  {
    title: "Memory",
    class: "optional",
    cell: (each) => (each.mem ? meter(each.mem_used, each.mem, sizeOf) : NONE),
  },
  { title: "Pool", class: "optional", cell: (each) => tags(each.pools) },
];

const countsAgainstMaximum = (host) => host.state !== "returned";

function trouble({ problem, paused_until: pausedUntil }) {
  const isPaused = pausedUntil && new Date(pausedUntil) > Date.now();
  return [h("bdi", problem), isPaused && ` (asked again ${until(pausedUntil)})`];
}

const PROVIDER_COLUMNS = [
  NAME_COLUMN,
  { title: "State", cell: presence },
  {
    title: "Hosts",
    cell: (each) => meter(each.hosts.filter(countsAgainstMaximum).length, each.maximum),
  },
  { title: "Minimum", class: "number optional", cell: (each) => number(each.minimum) },
  { title: "Templates", class: "clipped optional", cell: (each) => tags(each.templates) },
  { title: "Failures", class: "number", cell: (each) => number(each.failures) },
  { title: "Problem", class: "wrapped wide muted optional", cell: trouble },
];

const PROVIDED_COLUMNS = [
  { title: "Host", cell: (each) => (each.state === "joined" ? hostLink(each.name) : each.name) },
  { title: "State", cell: (each) => badge(each.state) },
  { title: "Provider", cell: (each) => each.provider },
  { title: "Template", class: "optional", cell: (each) => each.template },
  { title: "Since", class: "number optional", cell: (each) => `${elapsed(each.since)} ago` },
];

/** An id matches whole, since s1 is no part of s12. */
function matching(rows) {
  const text = (here().query.search ?? "").trim().toLowerCase();
  const isId = /^[sro]\d+$/.test(text);
  const fits = (value) => (isId ? value === text : value?.toLowerCase().includes(text));
  const mentions = (row) =>
    [row.id, row.session, row.executor, row.name, row.user, row.role, row.queue, row.host]
      .concat(row.provider, row.resources?.map((each) => each.host))
      .some(fits);
  return text ? rows.filter(mentions) : rows;
}

export function openClaims({ watch, signal }) {
  const claims = watch("claims");
  const withEnded = () => Boolean(here().query.ended);
  const reservations = watch(() => `reservations?all=${withEnded()}`, { load: getAll });
  const [sessions, roles, loans, providers] = ["sessions", "roles", "loans", "providers"].map(
    (path) => watch(path, { load: getAll }),
  );
  // The list of all hosts can be long, so it is read only where there is an executor.
  const hasExecutor = () => sessions.value?.some(({ kind }) => kind === "executor");
  const workers = watch(() => (hasExecutor() ? "workers" : null), { load: getAll });
  const textFilter = textFilters(signal);

  function section(title, feed, nothing, view, tools) {
    const shown = matching(feed.value ?? []);
    const body = (all) =>
      shown.length ? view(shown) : h("p.note.nothing", all.length ? "None matches." : nothing);
    const note = shown.length > 0 && number(shown.length);
    return card(title, { flush: true, note, tools }, loaded(feed, body));
  }

  const listed = (title, columns, feed, nothing, tools) => {
    const view = (rows) => pagedTable(title, columns, rows, (row) => row.id ?? row.name);
    return section(title, feed, nothing, view, tools);
  };

  function leases() {
    const feed = { ...workers, value: workers.value?.filter((host) => host.executor) };
    return hasExecutor() && listed("Leases by node", NODE_COLUMNS, feed, "No node is reported.");
  }

  function providedHosts() {
    const hosts = (providers.value ?? []).flatMap(({ name, hosts: own }) =>
      own.map((host) => ({ ...host, provider: name })),
    );
    const feed = { value: hosts };
    return hosts.length > 0 && listed("Provided hosts", PROVIDED_COLUMNS, feed);
  }

  return () => [
    heading("Claims"),
    holdersCards(claims),
    h(
      "div.filters",
      { role: "search" },
      textFilter("search", "Search by id, name, user or host", { id: "search" }),
    ),
    listed(
      "Reservations",
      RESERVATION_COLUMNS,
      reservations,
      "Nothing is reserved.",
      segments(
        "Reservations to show",
        [
          [false, "Current"],
          [true, "All"],
        ],
        withEnded(),
        (isAll) => setQuery({ ended: isAll && "true", reservations: null }),
      ),
    ),
    listed("Sessions", SESSION_COLUMNS, sessions, "No other scheduler has registered."),
    listed("Roles", ROLE_COLUMNS, roles, "No role is set, or in use."),
    section(LOANS_TITLE, loans, "Nothing is on offer, cached, or kept for a role.", (rows) =>
      loansTable(rows, { withHosts: true }),
    ),
    leases(),
    listed("Providers", PROVIDER_COLUMNS, providers, "No host provider has registered."),
    providedHosts(),
  ];
}
