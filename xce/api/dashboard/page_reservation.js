// One reservation, and each of its resources.

import { action, tick } from "./actions.js";
import { link } from "./address.js";
import { pathOf } from "./api.js";
import { amountsView, countdown, pagedTable, sessionLink } from "./claim_parts.js";
import { h } from "./dom.js";
import { duration, moment, NONE, number, size, until } from "./format.js";
import { controls } from "./rights.js";
import { badge } from "./states.js";
import {
  card,
  code,
  facts,
  heading,
  hostLink,
  jobLink,
  loaded,
  notice,
  prose,
  statistic,
} from "./widgets.js";

const HELD_STATES = ["allocated", "unreachable"];
const isHeld = ({ state }) => HELD_STATES.includes(state);
const isLive = (each) => each.state === "pending" || isHeld(each);

/** Of one resource, or else of all. */
function release({ id }, resource) {
  return action("Release", resource ? `resource ${resource.name} of ${id}` : `reservation ${id}`, {
    effect: "Jobs inside it that no longer fit are stopped. Its holder is told.",
    fields: [tick("uncached", "Keep nothing in the queue's cache")],
    destroys: true,
    request: ({ uncached }) => [
      "POST",
      pathOf("reservations", id, "release"),
      { resources: resource && [resource.name], cache: !uncached },
    ],
    done: "Released",
  });
}

function resourcesTable(reservation, mayRelease) {
  const wish = ({ on, prefer }) => (on ? `only ${on}` : prefer ? `prefers ${prefer}` : "any");
  const columns = [
    { title: "Name", cell: (each) => h("strong", each.name) },
    { title: "State", cell: (each) => badge(each.state) },
    { title: "Size", cell: amountsView },
    {
      title: "Host",
      cell: (each) => (each.host ? hostLink(each.host) : h("span.muted", wish(each))),
    },
    { title: "Placeholder job", class: "optional", cell: (each) => jobLink(each.job_id) },
    {
      title: "Ends",
      class: "number optional",
      cell: (each) => (isHeld(each) ? countdown(each.until) : NONE),
    },
    { title: "Why", class: "wrapped wide muted optional", cell: (each) => prose(each.reason) },
    mayRelease && {
      title: "Actions",
      class: "actions",
      cell: (each) => isLive(each) && release(reservation, each),
    },
  ];
  return pagedTable("Resources", columns, reservation.resources, (each) => each.name);
}

function statistics({ resources, holds, running, waiting }) {
  const held = resources.filter(isHeld).length;
  return h(
    "div.statistics",
    statistic("Resources", number(held), `of ${number(resources.length)} are held`),
    statistic("CPUs", number(holds.cpus), "held"),
    holds.mem > 0 && statistic("Memory", size(holds.mem), "held"),
    holds.gpus > 0 && statistic("GPUs", number(holds.gpus), "held"),
    statistic("Jobs inside", number(running), `and ${number(waiting)} waiting`),
  );
}

function details(reservation) {
  const { session, begin, ttl_ms: ttlMs, until: end } = reservation;
  return facts([
    ["User", reservation.user],
    ["Queue", reservation.queue],
    ["Project", reservation.project],
    ["Tier", reservation.tier],
    ["Priority", reservation.priority || null],
    ["Session", session && sessionLink(session)],
    ["Key", code(reservation.key)],
    ["Made", moment(reservation.created_at)],
    ["Begin", begin && moment(begin)],
    ["Time to live", ttlMs && duration(ttlMs)],
    ["Ends", end && `${moment(end)}, ${until(end)}`],
  ]);
}

export function openReservation({ name, watch, cluster }) {
  const reservation = watch(pathOf("reservations", name));
  const mayRelease = (shown) => isLive(shown) && controls(cluster.caller.value, shown);

  const body = (shown) => [
    shown.reason && notice("wait", prose(shown.reason)),
    statistics(shown),
    card("Resources", { flush: true }, resourcesTable(shown, mayRelease(shown))),
    card("Details", {}, details(shown)),
  ];

  return () => {
    const shown = reservation.value;
    return [
      heading(`Reservation ${name}`, {
        above: h("a.crumb", { href: link(["claims"]) }, "Claims"),
        beside: shown && badge(shown.state),
        tools: shown && mayRelease(shown) && release(shown),
      }),
      loaded(reservation, body),
    ];
  };
}
