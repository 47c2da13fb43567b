// The cluster at a glance.

import { here, link, setQuery } from "./address.js";
import { chart, countAxis, durationAxis } from "./chart.js";
import { controllersCard } from "./controllers.js";
import { h } from "./dom.js";
import {
  compact,
  counted,
  duration,
  fraction,
  number,
  numberOf,
  percent,
  sizeOf,
} from "./format.js";
import { heatMap, watchHosts } from "./heat_map.js";
import { card, heading, loaded, segments, statistic } from "./widgets.js";

const MOST_HOSTS_ASIDE = 2000; // More need the whole width.
const SPANS = ["15m", "1h", "6h", "24h"];
const RESOURCES = [
  ["CPUs", "cpus", numberOf],
  ["Memory", "mem", sizeOf],
  ["GPUs", "gpus", numberOf],
];

const USE = RESOURCES.map(([name, key]) => {
  const value = (sample) => (sample[key] ? fraction(sample[`${key}_used`], sample[key]) : null);
  return { name, value, text: (sample) => percent(value(sample)) };
});
const DEPTH = [
  ["Pending", "pending"],
  ["Running", "running"],
  ["Held", "held"],
].map(([name, key]) => ({
  name,
  value: (sample) => sample[key],
  text: (sample) => number(sample[key]),
}));
const WAIT = {
  name: "Mean",
  bars: true,
  value: (sample) => sample.mean_wait_ms,
  text: (sample) => `${duration(sample.mean_wait_ms)} for ${counted(sample.started, "job")}`,
};

function statistics(now, hosts) {
  const ready = hosts.filter((host) => host.state === "ok").length;
  const silent = hosts.filter((host) => host.state === "unavailable").length;
  const jobs = (state) => ({ href: link(["jobs"], { state }) });
  return h(
    "div.statistics",
    statistic("Running", number(now.running), "jobs", jobs("running")),
    statistic("Pending", number(now.pending), `and ${number(now.held)} held`, jobs("unfinished")),
    statistic("Hosts open", numberOf(ready, hosts.length), `${number(silent)} unavailable`, {
      href: link(["hosts"]),
    }),
    RESOURCES.filter(([, key]) => key !== "gpus" || now.gpus).map(([name, key, format]) => {
      const [used, all] = [now[`${key}_used`], now[key]];
      return statistic(name, percent(fraction(used, all)), format(used, all), {
        part: fraction(used, all),
      });
    }),
  );
}

export function openOverview({ watch, signal, cluster }) {
  const span = () => SPANS.find((each) => each === here().query.span) ?? SPANS[0];
  const trend = watch(() => `trend?span=${span()}`);
  const hosts = watchHosts(watch);
  const heat = heatMap(hosts, signal);
  const use = chart("Use", signal, { axis: () => 0.25, tick: percent, least: 1 });
  const depth = chart("Queue depth", signal, { axis: countAxis, tick: compact, least: 4 });
  const wait = chart("Waiting time", signal, { axis: durationAxis, tick: duration, least: 40 });

  function charts({ items }) {
    const present = USE.filter(
      ({ value }, place) => !place || items.some((each) => value(each) !== null),
    );
    return h("div.charts", use(items, present), depth(items, DEPTH), wait(items, [WAIT]));
  }

  return () => {
    const spans = segments(
      "Span",
      SPANS.map((each) => [each, each]),
      span(),
      (each) => setQuery({ span: each }),
    );
    return [
      heading("Overview"),
      trend.value && hosts.value && statistics(trend.value.items.at(-1), hosts.value),
      h(
        "div.columns.lead",
        { class: hosts.value?.length > MOST_HOSTS_ASIDE && "stacked" },
        controllersCard(cluster),
        heat(),
      ),
      card("Trends", { tools: spans }, loaded(trend, charts)),
    ];
  };
}
