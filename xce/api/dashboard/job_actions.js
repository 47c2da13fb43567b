// What can be done to jobs, for one or for a selection.

import { pathOf, post } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { refreshAll } from "./feed.js";
import { counted } from "./format.js";
import { controls } from "./rights.js";
import { countsText, FINAL_STATES, PLACED_STATES, statesIn } from "./states.js";
import { shortened } from "./text.js";
import { button } from "./widgets.js";

const MOST_NAMED = 8;
const underWay = new Set(); // A second click on a slow cluster must not act twice.
const statesOf = (job) => (job.counts ? statesIn(job.counts) : [job.state]);

// An action with a `warning` destroys work, so it asks first.
const ACTIONS = [
  { verb: "Hold", done: "Held", suits: ["pending"] },
  { verb: "Release", done: "Released", suits: ["held"] },
  { verb: "Suspend", done: "Suspended", suits: ["running"] },
  { verb: "Resume", done: "Resumed", suits: ["suspended"] },
  {
    verb: "Requeue",
    done: "Requeued",
    suits: [...PLACED_STATES, ...FINAL_STATES],
    warning:
      "What is running is stopped, and what has finished runs again. Earlier output is kept.",
  },
  {
    verb: "Requeue failed",
    path: "requeue",
    body: { failed: true },
    done: "Requeued the failed elements of",
    suits: ["failed", "lost"],
    arraysOnly: true,
  },
  {
    verb: "Kill",
    done: "Killed",
    suits: [...PLACED_STATES, "pending", "held"],
    warning: "What is running gets SIGTERM, and SIGKILL 10 seconds later. What waits is cancelled.",
  },
];

const nameOf = (jobs) => (jobs.length === 1 ? `job ${jobs[0].id}` : counted(jobs.length, "job"));

function confirmed({ verb, warning }, jobs) {
  const line = (job) =>
    h(
      "li",
      h("strong", job.id),
      ` ${shortened(job.name, 60)} `,
      h("span.muted", `${job.user}, ${job.counts ? countsText(job.counts) : job.state}`),
    );
  const others = jobs.length - MOST_NAMED;
  const list = h(
    "ul.named",
    jobs.slice(0, MOST_NAMED).map(line),
    others > 0 && h("li", `and ${others} more`),
  );
  return ask(`${verb} ${nameOf(jobs)}?`, [list, h("p", warning)], { agree: verb, destroys: true });
}

async function perform(action, jobs, onDone) {
  const key = `${action.verb} ${jobs.map((job) => job.id)}`;
  if (underWay.has(key) || (action.warning && !(await confirmed(action, jobs)))) return;
  underWay.add(key);
  const [done, problems] = [[], []];
  for (const job of jobs) {
    try {
      await post(pathOf("jobs", job.id, action.path ?? action.verb.toLowerCase()), action.body);
      done.push(job);
    } catch (problem) {
      problems.push(problem);
      if (problem.isPassing || problem.status === 401) break;
    }
  }
  underWay.delete(key);
  if (done.length) report(`${action.done} ${nameOf(done)}.`);
  if (problems.length) {
    const left = jobs.filter((job) => !done.includes(job));
    report(`${action.verb} failed for ${nameOf(left)}. ${problems.at(-1).message}`, "bad");
  }
  onDone?.(done);
  refreshAll();
}

/** A button for each action that suits some of `jobs`, and that the caller may take. */
export function jobActions(caller, jobs, onDone) {
  return ACTIONS.map((action) => {
    const suited = jobs.filter(
      (job) =>
        controls(caller, job) &&
        (job.counts || !action.arraysOnly) &&
        statesOf(job).some((state) => action.suits.includes(state)),
    );
    const properties = { key: action.verb, class: action.verb === "Kill" && "risky" };
    return (
      suited.length > 0 && button(action.verb, () => perform(action, suited, onDone), properties)
    );
  });
}
