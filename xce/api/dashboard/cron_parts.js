// What the list of cron entries and one entry's page both show.

import { action } from "./actions.js";
import { link } from "./address.js";
import { get, pathOf } from "./api.js";
import { badge, FINAL_STATES } from "./states.js";

const COLLISIONS = {
  skip: "It is refused if the run before has not ended.",
  kill: "If the run before has not ended, that is killed first.",
};

export function cronActions({ full_name: name, on_collision: onCollision }) {
  return [
    action("Run now", name, {
      title: `Run ${name} now`,
      effect: `This makes a job, beside the schedule. ${COLLISIONS[onCollision]}`,
      request: () => ["POST", pathOf("cron", name, "run")],
      done: (answer) => `Submitted job ${answer.job_id}.`,
    }),
    action("Remove", name, {
      effect: "It makes no more jobs. A run that has begun goes on.",
      destroys: true,
      request: () => ["DELETE", pathOf("cron", name)],
      done: "Removed",
      then: () => (location.hash = link(["cron"])),
    }),
  ];
}

/** Returns a function that gives the job of one of `runs()`, once it has been read. */
export function watchRuns(watch, runs) {
  const jobs = new Map();
  const isOver = (id) => jobs.get(id) === null || FINAL_STATES.includes(jobs.get(id)?.state);

  async function load(ids, signal) {
    for (const id of ids.filter((each) => !isOver(each))) {
      try {
        jobs.set(id, await get(pathOf("jobs", id), signal));
      } catch (problem) {
        if (problem.status !== 404) throw problem;
        jobs.set(id, null); // Not even the history has it.
      }
    }
    return jobs;
  }

  watch(() => runs().flatMap((run) => run?.job_id ?? []), { load });
  return (run) => jobs.get(run.job_id);
}

export function runBadge(run, job) {
  if (run.job_id) return job && badge(job.state);
  return badge(run.note.startsWith("missed") ? "missed" : "skipped");
}
