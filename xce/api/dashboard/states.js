// How each state looks. A state always has a word or a shape besides its colour.

import { h } from "./dom.js";
import { number, sum, words } from "./format.js";
import { icon } from "./icons.js";

export const FINAL_STATES = ["succeeded", "failed", "cancelled", "lost"];
export const PLACED_STATES = ["running", "suspended", "unknown"];
export const JOB_STATES = [...FINAL_STATES, ...PLACED_STATES, "pending", "held"];
export const HOST_STATES = ["ok", "closed", "draining", "drained", "unavailable"];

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
};

const lookOf = (state) => LOOKS[state] ?? ["wait", "clock"];
export const toneOf = (state) => lookOf(state)[0];

export function badge(state) {
  const [tone, picture] = lookOf(state);
  return h("span.badge", { class: tone }, icon(picture), words(state));
}

export const totalOf = (counts) => sum(Object.values(counts), (count) => count);
export const statesIn = (counts) => JOB_STATES.filter((state) => counts[state]);

export function countsText(counts) {
  return statesIn(counts)
    .map((state) => `${number(counts[state])} ${state}`)
    .join(", ");
}

/** An array's elements by state, in one bar. */
export function countsBar(counts) {
  const text = countsText(counts);
  return h(
    "span.counts",
    { role: "img", "aria-label": text, title: text },
    statesIn(counts).map((state) =>
      h("span", { key: state, class: toneOf(state), style: { flexGrow: counts[state] } }),
    ),
  );
}
