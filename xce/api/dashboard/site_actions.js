// What operators can do to hosts and queues.

import { pathOf, post } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { refreshAll } from "./feed.js";
import { counted } from "./format.js";
import { isOperator, operates } from "./rights.js";
import { button } from "./widgets.js";

/** With an `effect` to explain, it asks for a reason first. */
function action(collection, name, verb, done, effect, more) {
  async function perform() {
    const reason = h(
      "label.field",
      h("span", "Reason, for users to see"),
      h("input", { name: "reason", autocomplete: "off" }),
    );
    const fields = effect
      ? await ask(`${verb} ${name}?`, [h("p", effect), reason, more], { agree: verb })
      : {};
    if (!fields) return;
    const body = { reason: fields.reason || undefined, requeue: fields.requeue && true };
    try {
      await post(pathOf(collection, name, verb.toLowerCase()), body);
      report(`${done} ${name}.`);
    } catch (problem) {
      report(`${verb} failed for ${name}. ${problem.message}`, "bad");
    }
    refreshAll();
  }
  return button(verb, perform, { key: verb, "aria-label": `${verb} ${name}` });
}

export function hostActions(caller, { name, state, jobs }) {
  if (!isOperator(caller)) return null;
  const effect = "It takes no new jobs, and those that run go on.";
  const requeue = h(
    "label.check",
    h("input", { type: "checkbox", name: "requeue" }),
    `Stop its jobs (${counted(jobs, "job")} now) and run them again elsewhere`,
  );
  // An unavailable host may be open or closed beneath that.
  return [
    state !== "ok" && action("workers", name, "Open", "Opened"),
    ["ok", "unavailable"].includes(state) && action("workers", name, "Close", "Closed", effect),
    state !== "drained" && action("workers", name, "Drain", "Draining", effect, requeue),
  ];
}

export function queueActions(caller, { name, open, active }) {
  if (!operates(caller, name)) return null;
  return [
    !active && action("queues", name, "Activate", "Activated"),
    open
      ? action("queues", name, "Close", "Closed", "It refuses new jobs. Those in it still run.")
      : action("queues", name, "Open", "Opened"),
    // One that is inactive only for its window would start jobs again by itself.
    action(
      "queues",
      name,
      "Inactivate",
      "Inactivated",
      "It starts no jobs, but still accepts them.",
    ),
  ];
}
