// How full each host is: named tiles for a few, and a grid for many.

import { link } from "./address.js";
import { getAll } from "./api.js";
import { h } from "./dom.js";
import { counted, fraction, numberOf, percent, sizeOf } from "./format.js";
import { grid, swatch } from "./grid.js";
import { redraw } from "./screen.js";
import { compare } from "./table.js";
import { card, code, empty, loaded, segments } from "./widgets.js";

const MOST_TILES = 48;
const LEVELS = ["idle", "≤ 25%", "≤ 50%", "≤ 75%", "< 100%", "full"];

function measure(title, key, format) {
  const partOf = (host) => fraction(host[`${key}_used`], host[key]);
  function lookOf(host) {
    if (host.state === "unavailable") return { tone: "bad", mark: "cross" };
    if (host.state !== "ok") return { tone: "wait", mark: "dash" };
    if (!host[key]) return { tone: "absent", mark: "dot" };
    return { tone: `heat${partOf(host) >= 1 ? 5 : Math.ceil(partOf(host) * 4)}` };
  }
  return { title, key, partOf, lookOf, text: (host) => format(host[`${key}_used`], host[key]) };
}

const MEASURES = [
  measure("CPUs", "cpus", numberOf),
  measure("Memory", "mem", sizeOf),
  measure("GPUs", "gpus", numberOf),
];

export function watchHosts(watch) {
  const load = async (path, signal) =>
    (await getAll(path, signal)).sort((one, other) => compare(one.name, other.name));
  return watch("workers", { load });
}

function describe(host) {
  const amounts = MEASURES.filter(({ key }) => host[key]).map(
    (each) => `${each.title} ${each.text(host)}`,
  );
  return [host.name, host.state, ...amounts, counted(host.jobs, "job")].join(" · ");
}

const hrefOf = (host) => link(["hosts", host.name]);

function tile(host, { key, lookOf, partOf, text }) {
  const [amount, detail] = host[key] ? [percent(partOf(host)), text(host)] : ["", "none"];
  return h(
    "a.tile",
    { key: host.name, href: hrefOf(host), class: lookOf(host).tone, title: describe(host) },
    h("strong", host.name),
    host.state === "ok" ? h("span", h("span", detail), h("span", amount)) : h("span", host.state),
  );
}

const key = () =>
  h(
    "div.legend",
    LEVELS.map((text, level) => swatch({ tone: `heat${level}` }, text)),
    swatch({ tone: "wait", mark: "dash" }, "takes no jobs"),
    swatch({ tone: "bad", mark: "cross" }, "unavailable"),
  );

export function heatMap(hosts, signal) {
  const squares = grid("Heat map of hosts", signal, { height: 220, describe, hrefOf });
  let chosen = MEASURES[0];

  function choose(title) {
    chosen = MEASURES.find((each) => each.title === title);
    redraw();
  }

  function view(all) {
    if (!all.length) return empty("No worker has joined. Start one with ", code("xce worker"), ".");
    if (all.length > MOST_TILES) return [squares(all, chosen.lookOf), key()];
    return [
      h(
        "div.tiles",
        all.map((host) => tile(host, chosen)),
      ),
      key(),
    ];
  }

  return () => {
    const tools = segments(
      "Measure",
      MEASURES.map(({ title }) => [title, title]),
      chosen.title,
      choose,
    );
    return card("Hosts", { note: "by what jobs have claimed", tools }, loaded(hosts, view));
  };
}
