// One cron entry: when it runs, and how its latest runs went.

import { here } from "./address.js";
import { pathOf } from "./api.js";
import { cronActions, runBadge, watchRuns } from "./cron_parts.js";
import { namedHeading, settingsCard, watchRights } from "./definitions.js";
import { h } from "./dom.js";
import { duration, moment, NONE, until } from "./format.js";
import { runTime } from "./job_table.js";
import { table } from "./table.js";
import { card, code, empty, facts, jobLink, loaded } from "./widgets.js";

const COLLISIONS = { skip: "skips the new run", kill: "kills the old run first" };

function scheduleCard({ next_run: next, catch_up_ms: catchUpMs, ...entry }) {
  const catchUp = `one run makes up for those of the last ${duration(catchUpMs)}`;
  return card(
    "Schedule",
    {},
    facts([
      ["Ticks", code(entry.schedule)],
      ["Time zone", entry.time_zone],
      ["Next run", next ? `${until(next)}, at ${moment(next)} your time` : "never"],
      ["Unfinished run", entry.active_job_id && jobLink(entry.active_job_id)],
      ["On a collision", COLLISIONS[entry.on_collision]],
      ["Missed ticks", catchUpMs ? catchUp : "are not made up for"],
    ]),
  );
}

function runsView(runs, jobOf) {
  if (!runs.length) return empty("It has not run yet.");
  const note = (run) => {
    const job = jobOf(run);
    return run.note || job?.reason || (job?.exit_code ? `exit code ${job.exit_code}` : "");
  };
  const columns = [
    { title: "Time", cell: (run) => h("time", moment(run.tick ?? run.at)) },
    { title: "State", cell: (run) => runBadge(run, jobOf(run)) },
    { title: "Job", cell: (run) => (run.job_id ? jobLink(run.job_id) : NONE) },
    { title: "Started by", class: "optional", cell: (run) => run.user ?? "the schedule" },
    { title: "Ran", class: "number", cell: (run) => (jobOf(run) ? runTime(jobOf(run)) : NONE) },
    { title: "Notes", class: "wrapped wide muted optional", cell: note },
  ];
  return table("Runs", columns, runs.toReversed(), (run) => `${run.at} ${run.tick} ${run.job_id}`);
}

export function openCronEntry(context) {
  const { watch } = context;
  const entry = watch(pathOf("cron", here().parts.slice(1).join("/")));
  const controls = watchRights(context);
  const jobOf = watchRuns(watch, () => entry.value?.runs ?? []);

  const body = (shown) => [
    h("div.columns", scheduleCard(shown), settingsCard(shown)),
    card("Latest runs", { flush: true }, runsView(shown.runs, jobOf)),
  ];

  return () => [
    namedHeading("Cron", null, entry.value && controls(entry.value) && cronActions(entry.value)),
    loaded(entry, body),
  ];
}
