// Each owner's quota, beside what they hold in each tier on shared and dedicated hosts.

import { action, field } from "./actions.js";
import { here, link } from "./address.js";
import { getAll, pathOf } from "./api.js";
import { h } from "./dom.js";
import { textFilters } from "./filters.js";
import { counted, NONE, number, numberOf, size, sizeOf } from "./format.js";
import { isOperator } from "./rights.js";
import { paged, table } from "./table.js";
import { empty, heading, loaded, meter } from "./widgets.js";

const PER_PAGE = 50;
const TIERS = ["preferred", "preemptible", "revocable"];
const UNUSED = { tier: "preferred", dedicated: false, jobs: 0, cpus: 0, mem: 0, gpus: 0 };

const isUnderQuota = (use) => use?.tier === "preferred" && !use.dedicated;

/** One for each tier and kind of host that the owner uses or has a quota for, and at least one. */
function rowsOf(owner) {
  const uses = [...owner.use, ...(owner.quota && !owner.use.some(isUnderQuota) ? [UNUSED] : [])];
  const rank = (use) => use.dedicated * TIERS.length + TIERS.indexOf(use.tier);
  uses.sort((one, other) => rank(one) - rank(other));
  return (uses.length ? uses : [null]).map((use, place) => ({ owner, use, place }));
}

/** Text that the server reads back as the same number of bytes. */
function exactSize(bytes) {
  const unit = [4, 3, 2, 1].find((power) => bytes % 1024 ** power === 0) ?? 0;
  return `${bytes / 1024 ** unit}${"BKMGT"[unit]}`;
}

function setQuota(verb, owner) {
  const { cpus = null, mem = null, gpus = null } = owner?.quota ?? {};
  return action(verb, owner ? `the quota of ${owner.name}` : "a quota", {
    label: owner ? verb : "Set a quota",
    effect: "It is what preferred jobs may hold together on shared hosts. Empty means no limit.",
    fields: [
      !owner && field("name", "Owner", { required: true, pattern: ".*\\S.*" }),
      field("cpus", "CPUs", { type: "number", min: 0, step: "any", value: cpus ?? "" }),
      field("mem", "Memory, as in 256G", { value: mem === null ? "" : exactSize(mem) }),
      field("gpus", "GPUs", { type: "number", min: 0, value: gpus ?? "" }),
    ],
    request: ({ name = owner.name, ...given }) => [
      "PUT",
      pathOf("quotas", name),
      { ...given, gpus: given.gpus && Number(given.gpus) },
    ],
    done: (answer) => `Set the quota of ${answer.name}.`,
  });
}

function quotaActions(owner) {
  if (!owner.quota) return setQuota("Set", owner);
  return [
    setQuota("Change", owner),
    action("Remove", `the quota of ${owner.name}`, {
      effect: "Their preferred jobs can no longer start on shared hosts.",
      destroys: true,
      request: () => ["DELETE", pathOf("quotas", owner.name)],
      done: "Removed",
    }),
  ];
}

const ofOwner = (view) => (row) => row.place === 0 && view(row.owner);

function amount(title, key, format, formatBoth) {
  function cell({ owner: { quota }, use }) {
    if (!quota || !isUnderQuota(use)) return use?.[key] ? format(use[key]) : NONE;
    if (quota[key] === null) return [format(use[key]), h("span.muted", " / no limit")];
    return meter(use[key], quota[key], formatBoth);
  }
  return { title, cell };
}

function counter(title, section, key) {
  const view = (owner) =>
    owner[key]
      ? h("a", { href: link([section], { owner: owner.name }) }, number(owner[key]))
      : NONE;
  return { title, class: "number optional", cell: ofOwner(view) };
}

const COLUMNS = [
  { title: "Owner", class: "group", cell: ofOwner((owner) => h("strong", owner.name)) },
  { title: "Tier", cell: ({ use }) => use?.tier ?? NONE },
  { title: "Hosts", cell: ({ use }) => (!use ? NONE : use.dedicated ? "dedicated" : "shared") },
  { title: "Jobs", class: "number", cell: ({ use }) => number(use?.jobs ?? 0) },
  amount("CPUs", "cpus", number, numberOf),
  amount("Memory", "mem", size, sizeOf),
  amount("GPUs", "gpus", number, numberOf),
  counter("Services", "services", "services"),
  counter("Cron", "cron", "cron_entries"),
];

export function openQuotas({ watch, signal, cluster }) {
  const owners = watch("quotas", { load: getAll });
  const textFilter = textFilters(signal);

  function list(all) {
    const text = (here().query.search ?? "").trim().toLowerCase();
    const shown = all.filter((owner) => owner.name.toLowerCase().includes(text));
    if (!shown.length)
      return empty(all.length ? "No owner matches." : "Nobody has a quota, or holds anything.");
    const actions = isOperator(cluster.caller.value) && {
      title: "Quota",
      class: "actions",
      cell: ofOwner(quotaActions),
    };
    const keyOf = ({ owner, place }) => `${owner.name} ${place}`;
    return paged("page", shown, PER_PAGE, (some) =>
      table("Quotas", [...COLUMNS, actions], some.flatMap(rowsOf), keyOf),
    );
  }

  return () => [
    heading("Quotas and use", {
      beside: owners.value && h("span.note", counted(owners.value.length, "owner")),
      tools: isOperator(cluster.caller.value) && setQuota("Set", null),
    }),
    h("div.filters", { role: "search" }, textFilter("search", "Search by owner", { id: "search" })),
    h("section.card.flush", { tabindex: -1 }, loaded(owners, list)),
    h("p.note", "A quota counts only preferred jobs on shared hosts."),
  ];
}
