// One service: its instances, its updates, and what it is.

import { here, link } from "./address.js";
import { pathOf } from "./api.js";
import { namedHeading, settingsCard, watchRights } from "./definitions.js";
import { h } from "./dom.js";
import { counted, elapsed, fraction, NONE, number, numberOf, size, sum, until } from "./format.js";
import { instanceActions, isUpdating, serviceActions } from "./service_actions.js";
import { historyCard, updateCard } from "./service_updates.js";
import { badge, serviceState } from "./states.js";
import { paged, table } from "./table.js";
import {
  card,
  code,
  empty,
  facts,
  hostLink,
  jobLink,
  joined,
  loaded,
  outsideLink,
  prose,
  statistic,
} from "./widgets.js";

const PER_PAGE = 50;

function statistics(service) {
  const { counts, size: wanted, minimum } = service;
  const others = service.instances.filter(({ version }) => version && version !== service.version);
  const restarts = sum(service.instances, (each) => each.restarts);
  return h(
    "div.statistics",
    statistic(
      "Running",
      numberOf(counts.running, wanted),
      minimum === null ? "no minimum" : `minimum ${number(minimum)}`,
      { part: fraction(counts.running, wanted) },
    ),
    statistic(
      "Version",
      number(service.version),
      others.length ? `${counted(others.length, "instance")} on another` : "on every instance",
    ),
    statistic("Restarts", number(restarts), "of its instances"),
    statistic("CPUs", number(service.cpus_used), "claimed"),
    statistic("Memory", service.mem_used ? size(service.mem_used) : "None", "claimed"),
    service.gpus_used > 0 && statistic("GPUs", number(service.gpus_used), "claimed"),
  );
}

function addressCell({ address, host, ports }) {
  const named = Object.entries(ports);
  if (named.length < 2) return code(address) ?? NONE;
  const bare = host.includes(":") ? `[${host}]` : host;
  return named.map(([name, port]) => h("div", code(`${bare}:${port}`), " ", h("span.muted", name)));
}

function sinceCell({ state, since }) {
  if (!since) return NONE;
  return state === "throttled" ? until(since) : elapsed(since);
}

function instancesView(service, mayAct) {
  const { instances } = service;
  if (!instances.length) return empty("It has no instances.");
  const columns = [
    { title: "#", class: "narrow", cell: (each) => h("strong", String(each.number)) },
    { title: "State", class: "narrow", cell: (each) => badge(each.state) },
    instances.some((each) => each.reason) && {
      title: "Reason",
      class: "wrapped wide muted",
      cell: (each) => prose(each.reason),
    },
    { title: "Version", class: "number narrow", cell: (each) => each.version ?? NONE },
    { title: "Host", cell: (each) => (each.worker ? hostLink(each.worker) : NONE) },
    { title: "Address", class: "lines", cell: addressCell },
    instances.some((each) => Object.keys(each.links).length) && {
      title: "Links",
      cell: (each) => joined(Object.entries(each.links).map((pair) => outsideLink(...pair))),
    },
    { title: "Job", cell: (each) => (each.job_id ? jobLink(each.job_id) : NONE) },
    { title: "Up", class: "number optional", cell: sinceCell },
    { title: "Restarts", class: "number optional", cell: (each) => number(each.restarts) },
    mayAct &&
      !isUpdating(service) && {
        title: "Actions",
        class: "actions",
        cell: (each) => instanceActions(service, each),
      },
  ];
  return paged("page", instances, PER_PAGE, (some) =>
    table("Instances", columns, some, (each) => each.number),
  );
}

function aboutCard({ owner, environment, name, tier, contact, metadata, settings }) {
  const set = settings.set ? JSON.parse(settings.set) : `service:${environment}:${name}`;
  const rows = Object.entries(metadata).map(([key, value]) => [key, value || NONE]);
  return card(
    "About",
    {},
    facts([
      ["Owner", h("a", { href: link(["quotas"], { search: owner }) }, owner)],
      ["Contact", contact],
      ["Tier", tier],
      ["Jobs", h("a", { href: link(["jobs"], { user: owner, set }) }, "Current and earlier ones")],
    ]),
    rows.length > 0 && [h("h3", "Metadata"), facts(rows)],
  );
}

export function openService(context) {
  const { watch } = context;
  const isBusy = () => service.value && serviceState(service.value) !== "healthy";
  const service = watch(pathOf("services", here().parts.slice(1).join("/")), {
    everyMs: () => (isBusy() ? 1000 : 2000),
  });
  const controls = watchRights(context);
  const [update, history] = [updateCard(service, watch), historyCard(service, watch)];

  function body(shown) {
    const mayAct = controls(shown) && !shown.removed;
    return [
      statistics(shown),
      card("Instances", { flush: true }, instancesView(shown, mayAct)),
      shown.update && [update(mayAct), history()],
      h("div.columns", aboutCard(shown), settingsCard(shown)),
    ];
  }

  return () => {
    const shown = service.value;
    const tools = shown && controls(shown) && serviceActions(shown);
    return [
      namedHeading("Services", shown && badge(serviceState(shown)), tools),
      loaded(service, body),
    ];
  };
}
