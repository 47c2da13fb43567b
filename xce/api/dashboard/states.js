// How each state looks. A state always has a word or a shape besides its colour.

import { h } from "./dom.js";
import { number, sum, words } from "./format.js";
import { icon } from "./icons.js";

export const FINAL_STATES = ["succeeded", "failed", "cancelled", "lost"];
export const PLACED_STATES = ["running", "suspended", "unknown"];
export const JOB_STATES = [...FINAL_STATES, ...PLACED_STATES, "pending", "held"];
export const HOST_STATES = ["ok", "closed", "draining", "drained", "unavailable"];
export const INSTANCE_STATES = [
  ...["running", "starting", "stopping", "suspended", "held", "stopped"],
  ...["throttled", "unknown", "pending"],
];
export const STEP_STATES = ["done", "failed", "working", "waiting"];

const LOOKS = {
  pending: ["wait", "clock"],
  held: ["pause", "lock"],
  running: ["busy", "play"],
  suspended: ["pause", "pause"],
  unknown: ["wait", "question"],
  succeeded: ["good", "check"],
  failed: ["bad", "cross"],
  cancelled: ["quiet", "barred"],
  lost: ["bad", "question"],
  ok: ["good", "check"],
  open: ["good", "check"],
  closed: ["wait", "lock"],
  inactive: ["wait", "pause"],
  draining: ["wait", "down"],
  drained: ["quiet", "barred"],
  unavailable: ["bad", "cross"],
  primary: ["busy", "star"],
  standby: ["quiet", "check"],
  fenced: ["bad", "lock"],
  unreachable: ["bad", "cross"],
  scheduled: ["pause", "clock"],
  starting: ["wait", "up"],
  throttled: ["bad", "warning"],
  stopping: ["wait", "down"],
  stopped: ["quiet", "barred"],
  healthy: ["good", "check"],
  updating: ["busy", "up"],
  degraded: ["wait", "warning"],
  down: ["bad", "cross"],
  removing: ["quiet", "down"],
  rolling_forward: ["busy", "play"],
  rolled_forward: ["good", "check"],
  rolling_back: ["wait", "back"],
  rolled_back: ["wait", "back"],
  paused: ["pause", "pause"],
  awaiting_pulse: ["pause", "clock"],
  aborted: ["quiet", "barred"],
  working: ["busy", "play"],
  done: ["good", "check"],
  skipped: ["quiet", "barred"],
  missed: ["wait", "warning"],
  allocated: ["good", "check"],
  rejected: ["bad", "cross"],
  preempted: ["wait", "back"],
  revoked: ["wait", "barred"],
  expired: ["quiet", "clock"],
  released: ["quiet", "check"],
  connected: ["good", "check"],
  silent: ["wait", "question"],
  wanted: ["wait", "clock"],
  joined: ["good", "check"],
  unwanted: ["wait", "down"],
  returned: ["quiet", "back"],
  unanswered: ["wait", "question"],
  accepted: ["good", "check"],
  declined: ["bad", "cross"],
};

export const lookOf = (state) => LOOKS[state] ?? ["wait", "clock"];
export const toneOf = (state) => lookOf(state)[0];

export function badge(state) {
  const [tone, picture] = lookOf(state);
  return h("span.badge", { class: tone }, icon(picture), words(state));
}

/** One word for a whole service. Instances that were stopped are not missed. */
export function serviceState({ removed, update, counts, size }) {
  if (removed) return "removing";
  if (update && !update.finished_at) return "updating";
  if (counts.stopped >= size) return "stopped";
  if (counts.running + counts.stopped >= size) return "healthy";
  return counts.running ? "degraded" : "down";
}

export const totalOf = (counts) => sum(Object.values(counts), (count) => count);
export const statesIn = (counts, states = JOB_STATES) => states.filter((state) => counts[state]);

export function countsText(counts, states) {
  return statesIn(counts, states)
    .map((state) => `${number(counts[state])} ${state}`)
    .join(", ");
}

/** An array's elements by state, or other things by their own `states`, in one bar. */
export function countsBar(counts, states) {
  const text = countsText(counts, states) || "none";
  return h(
    "span.counts",
    { role: "img", "aria-label": text, title: text },
    statesIn(counts, states).map((state) =>
      h("span", { key: state, class: toneOf(state), style: { flexGrow: counts[state] } }),
    ),
  );
}
