// What the pages of services and of cron entries share: both have an owner, a name and a file.

import { here, link } from "./address.js";
import { getAll } from "./api.js";
import { h } from "./dom.js";
import { choiceFilter } from "./filters.js";
import { controls } from "./rights.js";
import { compare } from "./table.js";
import { shortened } from "./text.js";
import { card, code, facts, heading, tags } from "./widgets.js";

const LONGEST_VALUE = 2000;

export function nameColumns(section) {
  const href = ({ owner, environment, name }) => link([section, owner, environment, name]);
  return [
    {
      title: "Name",
      order: (each) => each.name,
      cell: (each) => [h("a", { href: href(each) }, each.name), " ", tags([each.environment])],
    },
    { title: "Owner", class: "optional", order: (each) => each.owner, cell: (each) => each.owner },
  ];
}

export function nameFilters(textFilter, searchTitle, all) {
  const choice = (key, title) =>
    choiceFilter(key, title, [
      ["", `Any ${key}`],
      ...[...new Set(all.map((each) => each[key]))].sort(compare).map((name) => [name, name]),
    ]);
  return h(
    "div.filters",
    { role: "search" },
    textFilter("search", searchTitle, { id: "search" }),
    choice("owner", "Owner"),
    choice("environment", "Environment"),
  );
}

/** Those that `nameFilters` picks. The search also looks in `textsOf(one)`. */
export function matching(all, textsOf) {
  const { search = "", owner, environment } = here().query;
  const text = search.trim().toLowerCase();
  return all.filter(
    (each) =>
      (!owner || each.owner === owner) &&
      (!environment || each.environment === environment) &&
      [each.full_name, ...textsOf(each)].some((own) => own.toLowerCase().includes(text)),
  );
}

/** For the page at `#/SECTION/OWNER/ENVIRONMENT/NAME`. */
export function namedHeading(title, beside, tools) {
  const [section, owner, environment, name] = here().parts;
  const crumb = (text, query) => h("a.crumb", { href: link([section], query) }, text);
  return heading([`${name} `, h("span.name", environment)], {
    above: [crumb(title), h("span.note", " / "), crumb(owner, { owner })],
    beside,
    tools,
  });
}

export function settingsCard({ settings }) {
  const rows = Object.entries(settings)
    .filter(([key]) => key !== "contact" && !key.startsWith("metadata."))
    .map(([key, value]) => [key, code(shortened(value, LONGEST_VALUE))]);
  return card("Definition", { note: "without its variables and script" }, facts(rows));
}

/** Returns a function that says whether the caller may act on one. */
export function watchRights({ watch, cluster }) {
  // One that names no queue uses the default, which matters only to a queue's own operators.
  const queues = watch(() => (cluster.caller.value?.operates.length ? "queues" : null), {
    load: getAll,
    everyMs: 30_000,
  });
  return ({ owner, settings }) => {
    const usual = queues.value?.find((queue) => queue.default)?.name;
    const queue = settings.queue ? JSON.parse(settings.queue) : usual;
    return controls(cluster.caller.value, { user: owner, queue });
  };
}
