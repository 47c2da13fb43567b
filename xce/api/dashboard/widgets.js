// The parts that pages are made of.

import { link } from "./address.js";
import { h } from "./dom.js";
import { fraction, numberOf } from "./format.js";
import { icon } from "./icons.js";

export function heading(title, { above, beside, tools } = {}) {
  return h(
    "header.heading",
    h("div.titles", above, h("div.title", h("h1", title), beside)),
    h("div.tools", tools),
  );
}

export function card(title, { tools, note, flush }, ...body) {
  return h(
    "section.card",
    { key: title, "aria-label": title, class: flush && "flush" },
    h("header", h("h2", title), note && h("span.note", note), tools && h("div.tools", tools)),
    body,
  );
}

export const empty = (...text) => h("p.empty", text);

export function notice(tone, ...text) {
  return h("div.notice", { class: tone }, icon("warning"), h("div", text));
}

/** `view(value)` once a feed has a value, and until then why it has none. */
export function loaded(feed, view) {
  if (feed.value) return view(feed.value);
  if (feed.problem && !feed.problem.isPassing) return notice("bad", feed.problem.message);
  return empty(feed.isStale ? "Waiting for an answer…" : "Loading…");
}

function bar(part) {
  const width = `${Math.min(part, 1) * 100}%`;
  return h("span.bar", { "aria-hidden": "true" }, h("span", { style: { width } }));
}

export function meter(used, all, format = numberOf) {
  return h("span.meter", bar(fraction(used, all)), h("span", format(used, all)));
}

export function statistic(name, value, detail, { part, href } = {}) {
  return h(
    href ? "a.statistic" : "div.statistic",
    { key: name, href },
    h("span.name", name),
    h("strong", value),
    h("span.detail", detail),
    part !== undefined && bar(part),
  );
}

/** Rows of a name and a value. Those with no value are left out. */
export function facts(rows) {
  const given = rows.filter(([, value]) =>
    Array.isArray(value) ? value.length : value || value === 0,
  );
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

export const tags = (texts) => texts.map((text) => h("span.tag", text));
export const code = (text) => text && h("code", text);
/** The cluster's own sentences put a command in backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? code(part) : part));
export const jobLink = (id) => h("a", { href: link(["jobs", id]) }, id);
export const hostLink = (name) => h("a", { href: link(["hosts", name]) }, name);
export const joined = (views) => views.flatMap((view, place) => (place ? [", ", view] : [view]));

/** To a user's own URL. One that is not http or https stays text. */
export function outsideLink(text, url) {
  const parsed = URL.canParse(url) && new URL(url);
  if (!["http:", "https:"].includes(parsed.protocol)) return h("span", { title: url }, text);
  const { href } = parsed;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, text);
}

export function button(text, onclick, properties = {}) {
  return h("button.button", { type: "button", onclick, ...properties }, text);
}

/** One of a few `[value, text]` choices. */
export function segments(name, choices, chosen, choose) {
  return h(
    "div.segments",
    { role: "group", "aria-label": name },
    choices.map(([value, text]) =>
      h(
        "button",
        {
          key: value,
          type: "button",
          "aria-pressed": String(value === chosen),
          onclick: () => choose(value),
        },
        text,
      ),
    ),
  );
}

export function select(name, choices, chosen, choose) {
  // An address may name what is not on offer, and the control must not then claim something else.
  const all = choices.some(([value]) => value === chosen)
    ? choices
    : [...choices, [chosen, chosen]];
  return h(
    "select",
    {
      key: name,
      "aria-label": name,
      value: chosen,
      onchange: (event) => choose(event.target.value),
    },
    all.map(([value, text]) => h("option", { key: value, value }, text)),
  );
}
