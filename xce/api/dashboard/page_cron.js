// Every cron entry, with its next run and its latest.

import { link } from "./address.js";
import { getAll } from "./api.js";
import { cronActions, runBadge, watchRuns } from "./cron_parts.js";
import { matching, nameColumns, nameFilters, watchRights } from "./definitions.js";
import { h } from "./dom.js";
import { textFilters } from "./filters.js";
import { moment, NONE, number, until } from "./format.js";
import { paged, sorted, table } from "./table.js";
import { code, empty, heading, loaded } from "./widgets.js";

const PER_PAGE = 50;

const COLUMNS = [
  ...nameColumns("cron"),
  {
    title: "Schedule",
    class: "clipped optional",
    cell: ({ schedule, time_zone: zone }) =>
      h("span", { title: `${schedule} in ${zone}` }, code(schedule), " ", h("span.muted", zone)),
  },
  {
    title: "Next run",
    order: (entry) => (entry.next_run ? Date.parse(entry.next_run) : Number.MAX_VALUE),
    cell: ({ next_run: at }) =>
      at ? h("time", { datetime: at, title: moment(at) }, until(at)) : "never",
  },
];

export function openCron(context) {
  const { watch, signal } = context;
  const entries = watch("cron", { load: getAll });
  const textFilter = textFilters(signal);
  const controls = watchRights(context);
  let onScreen = [];
  const jobOf = watchRuns(watch, () => onScreen.map((entry) => entry.runs.at(-1)));

  const timeOf = ({ at, job_id: id, note }) =>
    id
      ? h("a", { href: link(["jobs", id]), title: `Job ${id}` }, moment(at))
      : h("time", { title: note }, moment(at));
  const ofLatest = (view) => (entry) => (entry.runs.length ? view(entry.runs.at(-1)) : NONE);
  const latest = [
    { title: "Latest run", cell: ofLatest((run) => runBadge(run, jobOf(run))) },
    { title: "At", class: "optional", cell: ofLatest(timeOf) },
  ];

  function page(some) {
    onScreen = some;
    const actions = some.some(controls) && {
      title: "Actions",
      class: "actions optional",
      cell: (entry) => controls(entry) && cronActions(entry),
    };
    const columns = [...COLUMNS, ...latest, actions];
    return table("Cron entries", columns, some, (entry) => entry.full_name);
  }

  function list(all) {
    if (!all.length)
      return empty("There are no entries. Make one with ", code("xce cron apply FILE"), ".");
    const shown = matching(all, (entry) => [entry.command.join(" ")]);
    if (!shown.length) return empty("No entry matches these filters.");
    return paged("page", sorted(COLUMNS, shown), PER_PAGE, page);
  }

  return () => {
    const count = entries.value?.length;
    const note = `${number(count ?? 0)} ${count === 1 ? "entry" : "entries"}`;
    return [
      heading("Cron", { beside: entries.value && h("span.note", note) }),
      nameFilters(textFilter, "Search by name or command", entries.value ?? []),
      h("section.card.flush", { tabindex: -1 }, loaded(entries, list)),
    ];
  };
}
