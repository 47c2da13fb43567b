// Who holds what: other schedulers' sessions, reservations, roles, loans and host providers.

import { here, setQuery } from "./address.js";
import { getAll } from "./api.js";
import {
  amountsText,
  expiry,
  loansTable,
  pagedTable,
  reservationLink,
  sessionLink,
} from "./claim_parts.js";
import { h } from "./dom.js";
import { textFilters } from "./filters.js";
import { elapsed, NONE, number, percent, until } from "./format.js";
import { holdersCards } from "./holders_bar.js";
import { badge } from "./states.js";
import { card, heading, hostLink, loaded, meter, segments, tags } from "./widgets.js";

const presence = ({ connected }) => badge(connected ? "connected" : "silent");
const clipped = (text) => h("span", { title: text }, text);

const RESERVATION_COLUMNS = [
  { title: "Id", cell: (each) => reservationLink(each.id) },
  { title: "State", cell: (each) => badge(each.state) },
  { title: "User", cell: (each) => each.user },
  { title: "Queue", class: "optional", cell: (each) => each.queue },
  { title: "Holds", cell: (each) => amountsText(each.holds) },
  { title: "Resources", class: "number optional", cell: (each) => number(each.resources.length) },
  { title: "Jobs inside", class: "number optional", cell: (each) => number(each.running) },
  {
    title: "Session",
    class: "optional",
    cell: (each) => (each.session ? sessionLink(each.session) : NONE),
  },
  { title: "Ends", class: "number optional", cell: (each) => expiry(each.until) },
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

const SESSION_COLUMNS = [
  { title: "Id", cell: (each) => each.id },
  { title: "Name", class: "clipped", cell: (each) => h("strong", clipped(each.name)) },
  { title: "Kind", cell: (each) => each.kind },
  { title: "State", cell: presence },
  { title: "User", class: "optional", cell: (each) => each.user },
  { title: "Holds", cell: (each) => amountsText(each.holds) },
  { title: "Jobs", class: "number optional", cell: (each) => number(each.jobs) },
  { title: "Unread", class: "number optional", cell: (each) => number(each.unacknowledged) },
  { title: "Terms", class: "clipped optional", cell: terms },
];

const ROLE_COLUMNS = [
  { title: "Name", class: "clipped", cell: (each) => h("strong", clipped(each.name)) },
  { title: "Dominant share", cell: (each) => meter(each.share, 1, percent) },
  { title: "Weight", class: "number", cell: (each) => number(each.weight) },
  { title: "Holds", cell: (each) => amountsText(each.holds) },
  { title: "Guarantee", cell: (each) => amountsText(each.guarantee) },
  { title: "Frameworks", class: "number optional", cell: (each) => number(each.frameworks) },
  { title: "Other users", class: "clipped optional", cell: (each) => tags(each.users) },
];

function trouble({ problem, paused_until: pausedUntil }) {
  const isPaused = pausedUntil && new Date(pausedUntil) > Date.now();
  return [h("bdi", problem), isPaused && ` (asked again ${until(pausedUntil)})`];
}

const PROVIDER_COLUMNS = [
  { title: "Name", cell: (each) => h("strong", each.name) },
  { title: "State", cell: presence },
  { title: "Hosts", cell: (each) => meter(each.hosts.length, each.maximum) },
  { title: "Minimum", class: "number optional", cell: (each) => number(each.minimum) },
  { title: "Templates", class: "clipped optional", cell: (each) => tags(each.templates) },
  { title: "Failures", class: "number", cell: (each) => number(each.failures) },
  { title: "Problem", class: "wrapped wide muted optional", cell: trouble },
];

const hasWorker = (host) => ["joined", "unwanted"].includes(host.state);
const PROVIDED_COLUMNS = [
  { title: "Host", cell: (each) => (hasWorker(each) ? hostLink(each.name) : each.name) },
  { title: "State", cell: (each) => badge(each.state) },
  { title: "Provider", cell: (each) => each.provider },
  { title: "Template", class: "optional", cell: (each) => each.template },
  { title: "For", class: "number", cell: (each) => elapsed(each.since) },
];

/** An id matches whole, since s1 is no part of s12. */
function matching(rows) {
  const text = (here().query.search ?? "").trim().toLowerCase();
  const isId = /^[sro]\d+$/.test(text);
  const fits = (value) => (isId ? value === text : value?.toLowerCase().includes(text));
  const mentions = (row) =>
    [row.id, row.session, row.name, row.user, row.role, row.queue, row.host, row.provider]
      .concat(row.resources?.map((each) => each.host))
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
    section("Loans", loans, "Nothing is on offer, cached, or kept for a role.", (rows) =>
      loansTable(rows, { withHosts: true }),
    ),
    listed("Providers", PROVIDER_COLUMNS, providers, "No host provider has registered."),
    providedHosts(),
  ];
}
