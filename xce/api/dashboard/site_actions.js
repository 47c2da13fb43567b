// What operators can do to hosts and queues.

import { action, field, tick } from "./actions.js";
import { pathOf } from "./api.js";
import { counted } from "./format.js";
import { isOperator, operates } from "./rights.js";

const reasonField = () => field("reason", "Reason, for users to see");

/** With an `effect` to explain, it asks for a reason first. */
function gate(collection, name, verb, done, effect, more) {
  const path = pathOf(collection, name, verb.toLowerCase());
  return action(verb, name, {
    effect,
    fields: [reasonField(), more],
    request: ({ reason, requeue }) => ["POST", path, { reason, requeue: requeue && true }],
    done,
  });
}

export function hostActions(caller, { name, state, jobs }) {
  if (!isOperator(caller)) return null;
  const effect = "It takes no new jobs, and those that run go on.";
  const requeue = tick(
    "requeue",
    `Stop its jobs (${counted(jobs, "job")} now) and run them again elsewhere`,
  );
  // An unavailable host may be open or closed beneath that.
  return [
    state !== "ok" && gate("workers", name, "Open", "Opened"),
    ["ok", "unavailable"].includes(state) && gate("workers", name, "Close", "Closed", effect),
    state !== "drained" && gate("workers", name, "Drain", "Draining", effect, requeue),
  ];
}

export function maintenanceAction(caller, { name, maintenance }) {
  if (!isOperator(caller)) return null;
  const path = pathOf("workers", name, "maintenance");
  if (maintenance) {
    const [verb, done] =
      maintenance.state === "scheduled" ? ["Call off", "Called off"] : ["End", "Ended"];
    return action(verb, `the maintenance of ${name}`, { request: () => ["DELETE", path], done });
  }
  return action("Schedule", `the maintenance of ${name}`, {
    effect:
      "No job starts that would run into it. From its start, instances of services move away.",
    fields: [
      field("start", "Start, or empty for now", {
        type: "datetime-local",
        max: "9999-12-31T00:00",
      }),
      field("duration", "Duration, as in 2h, or empty for until it is ended"),
      reasonField(),
      tick("requeue", "At the start, run its batch jobs again elsewhere"),
    ],
    request: ({ start, requeue, ...others }) => [
      "PUT",
      path,
      { start: start && new Date(start).toISOString(), requeue: requeue && true, ...others },
    ],
    done: "Scheduled",
  });
}

export function queueActions(caller, { name, open, active }) {
  if (!operates(caller, name)) return null;
  return [
    !active && gate("queues", name, "Activate", "Activated"),
    open
      ? gate("queues", name, "Close", "Closed", "It refuses new jobs. Those in it still run.")
      : gate("queues", name, "Open", "Opened"),
    // One that is inactive only for its window would start jobs again by itself.
    gate("queues", name, "Inactivate", "Inactivated", "It starts no jobs, but still accepts them."),
  ];
}
