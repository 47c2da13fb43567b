// A chart of samples over time. The pointer or the arrow keys choose the sample that is read out.

import { h } from "./dom.js";
import { clock, NONE } from "./format.js";
import { isSteeredByKeys, redraw, ruler } from "./screen.js";

const HEIGHT = 190;
const MARGIN = { left: 46, right: 8, top: 8, bottom: 22 };
const SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
];
const PIXELS_PER_TIME = 64;
const MOST_STEPS = 4;
const RECENT_MS = 15_000;

/** Axes give the distance between grid lines for values up to `most`. */
export function countAxis(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / MOST_STEPS)));
  return [1, 2, 5, 10].map((each) => each * power).find((step) => step * MOST_STEPS >= most);
}

export function durationAxis(most) {
  const steps = [10, 20, 50, 100, 250, 500, ...SECONDS.map((each) => each * 1000)];
  return (
    steps.find((step) => step * MOST_STEPS >= most) ?? countAxis(most / 86_400_000) * 86_400_000
  );
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from(
    { length: Math.floor(to / step) - first + 1 },
    (_, each) => (first + each) * step,
  );
}

function timeTicks(from, to, width) {
  const leastMs = (to - from) / (width / PIXELS_PER_TIME);
  const stepMs = (SECONDS.find((each) => each * 1000 >= leastMs) ?? 86_400) * 1000;
  const zoneMs = new Date(to).getTimezoneOffset() * 60_000;
  return multiples(stepMs, from - zoneMs, to - zoneMs)
    .map((local) => local + zoneMs)
    .map((at) => [at, clock(at).slice(0, stepMs < 60_000 ? 8 : 5)]);
}

function marks({ value, bars }, place, points, y) {
  const known = points.filter(({ sample }) => value(sample) !== null);
  if (!known.length) return null;
  const kind = `series${place}`;
  if (bars) {
    const d = known.map(({ x, sample }) => `M${x} ${y(0)}V${Math.min(y(value(sample)), y(0) - 1)}`);
    const thickness = Math.min(
      10,
      Math.max(1.5, ((points.at(-1).x - points[0].x) / points.length) * 0.6),
    );
    return h("path.bars", { class: kind, d: d.join(""), "stroke-width": thickness });
  }
  // Where there is no value the line has a gap.
  const runs = [[]];
  points.forEach((point) =>
    value(point.sample) === null ? runs.push([]) : runs.at(-1).push(point),
  );
  const line = (run) => `M${run.map(({ x, sample }) => `${x} ${y(value(sample))}`).join("L")}`;
  const area = (run) => `${line(run)}V${y(0)}H${run[0].x}z`;
  const pathOf = (shape) =>
    runs
      .filter((run) => run.length)
      .map(shape)
      .join("");
  return [
    place === 0 && h("path.area", { class: kind, d: pathOf(area) }),
    h("path.line", { class: kind, d: pathOf(line) }),
  ];
}

function legend(series, sample) {
  const entry = ({ name, value, text }, place) =>
    h(
      "span",
      { key: name },
      h(
        "svg.sample",
        { viewBox: "0 0 16 4" },
        h("path.line", { class: `series${place}`, d: "M0 2H16" }),
      ),
      name,
      h("strong", value(sample) === null ? NONE : text(sample)),
    );
  return h("div.legend", series.map(entry));
}

/**
 * Returns the function that draws it. A series is `{name, value(sample), text(sample), bars}`, and
 * its value may be null. `axis` and `tick` make the scale, which reaches at least to `least`.
 */
export function chart(title, signal, { axis, tick, least }) {
  const measure = ruler(signal);
  let chosenAt = null; // A time, so that the choice stays put while samples come and go.

  function choose(at) {
    chosenAt = at;
    redraw();
  }

  return (samples, series) => {
    const times = samples.map((sample) => Date.parse(sample.at));
    const to = times.at(-1);
    const from = Math.min(times[0], to - 1000);
    const right = Math.max(measure.width, 160) - MARGIN.right;
    const most = Math.max(least, ...series.flatMap(({ value }) => samples.map(value)));
    const top = Math.ceil(most / axis(most)) * axis(most);
    const x = (at) => MARGIN.left + ((at - from) / (to - from)) * (right - MARGIN.left);
    const y = (value) => MARGIN.top + (1 - value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);
    const points = samples.map((sample, place) => ({ sample, x: x(times[place]) }));
    const last = samples.length - 1;
    const nearest = (at) =>
      times.reduce(
        (best, each, place) => (Math.abs(each - at) < Math.abs(times[best] - at) ? place : best),
        0,
      );
    const latestBar = samples.findLastIndex(
      (each) => series[0].bars && series[0].value(each) !== null,
    );
    const place = chosenAt === null ? (latestBar < 0 ? last : latestBar) : nearest(chosenAt);
    const sample = samples[place];
    const reading = series.map(
      ({ name, value, text }) => `${name} ${value(sample) === null ? "none" : text(sample)}`,
    );

    function onkeydown(event) {
      const wanted = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last }[event.key];
      if (wanted === undefined) return;
      event.preventDefault();
      choose(times[Math.min(Math.max(wanted, 0), last)]);
    }

    function onpointermove(event) {
      const offset = event.clientX - event.currentTarget.getBoundingClientRect().left - MARGIN.left;
      choose(from + (offset / (right - MARGIN.left)) * (to - from));
    }

    const picture = h(
      "svg",
      { width: "100%", height: HEIGHT, "aria-hidden": "true" },
      multiples(axis(most), 0, top).map((value) => [
        h("path.rule", { d: `M${MARGIN.left} ${Math.round(y(value)) + 0.5}H${right}` }),
        h("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
      ]),
      timeTicks(from, to, right - MARGIN.left)
        .filter(([at]) => x(at) < right - 18)
        .map(([at, text]) => h("text", { x: x(at), y: HEIGHT - 4, "text-anchor": "middle" }, text)),
      series.map((each, order) => marks(each, order, points, y)),
      chosenAt !== null && h("path.cursor", { d: `M${points[place].x} ${y(top)}V${y(0)}` }),
    );
    return h(
      "figure.chart",
      { key: title },
      h(
        "figcaption",
        h("h3", title),
        h(
          "span.note",
          place === last && Date.now() - to < RECENT_MS ? "now" : `at ${clock(sample.at)}`,
        ),
      ),
      legend(series, sample),
      h(
        "div.plot",
        {
          tabindex: 0,
          role: "slider",
          "aria-label": title,
          "aria-valuemin": 0,
          "aria-valuemax": last,
          "aria-valuenow": place,
          "aria-valuetext": `${clock(sample.at)}: ${reading.join(", ")}`,
          after: measure.after,
          onkeydown,
          onpointermove,
          onpointerleave: (event) => isSteeredByKeys(event.currentTarget) || choose(null),
          onblur: () => choose(null),
        },
        picture,
      ),
    );
  };
}
