// An array's elements, a thousand at a time, beneath the counts of them all.

import { here, link } from "./address.js";
import { pathOf, search, withQuery } from "./api.js";
import { h } from "./dom.js";
import { setFilter, textFilters } from "./filters.js";
import { number } from "./format.js";
import { grid, swatch } from "./grid.js";
import { countsBar, statesIn, toneOf, totalOf } from "./states.js";
import { pager } from "./table.js";
import { card, empty, loaded, segments } from "./widgets.js";

const PER_PAGE = 1000;
const MARKS = {
  succeeded: "check",
  failed: "cross",
  lost: "cross",
  cancelled: "slash",
  running: "arrow",
  suspended: "bars",
  held: "dash",
  unknown: "dot",
};

// Most of a large array is pending, so that is the blank square.
const lookOf = ({ state }) => ({
  tone: state === "pending" ? "heat0" : toneOf(state),
  mark: MARKS[state],
});

function describe({ id, state, workers, reason, exit_code: exitCode }) {
  return [id, state, workers[0], reason || (exitCode && `exit code ${exitCode}`)]
    .filter(Boolean)
    .join(" · ");
}

export function arrayGrid(job, { name: id, watch, signal }) {
  const squares = grid("Elements", signal, {
    height: 260,
    describe,
    hrefOf: (each) => link(["jobs", each.id]),
  });
  const textFilter = textFilters(signal);
  const earlier = new Map();
  const first = () => Math.max(parseInt(here().query.from?.replaceAll(",", ""), 10) || 0, 0);
  let countsRead = null;

  async function load({ state, from }, request) {
    countsRead = JSON.stringify(job.value?.counts);
    const path = withQuery(pathOf("jobs", id, "elements"), { state });
    const page = await search(
      path,
      { cursor: from > 0 && `${job.value?.id ?? id}.${from - 1}`, wanted: PER_PAGE },
      request,
    );
    const next = page.next && Number(page.next.split(".")[1]) + 1;
    earlier.set(`${state} ${next}`, from);
    return {
      items: page.items,
      next,
      from,
      back: earlier.get(`${state} ${from}`) ?? Math.max(from - PER_PAGE, 0),
    };
  }

  const wanted = () => (job.value?.counts ? { state: here().query.state, from: first() } : null);
  // A page of elements is large, so it is not read while the array stands still.
  const isQuiet = () =>
    countsRead === JSON.stringify(job.value?.counts) && !job.value?.counts?.running;
  const elements = watch(wanted, { load, unless: isQuiet });

  function view({ items, next, from, back }) {
    const range = items.length
      ? `Indexes ${number(items[0].array_index)} to ${number(items.at(-1).array_index)}`
      : "";
    return [
      items.length ? squares(items, lookOf) : empty("No element matches."),
      pager(range, [
        ["Previous", from > 0 && { from: back }],
        ["Next", next && { from: next }],
      ]),
    ];
  }

  return () => {
    const { counts } = job.value;
    const { state = "" } = here().query;
    const states = [...new Set([...statesIn(counts), state])].filter(Boolean);
    const choices = states.map((each) => [
      each,
      swatch(lookOf({ state: each }), `${number(counts[each] ?? 0)} ${each}`),
    ]);
    return card(
      "Elements",
      {
        note: number(totalOf(counts)),
        tools:
          totalOf(counts) > PER_PAGE &&
          textFilter("from", "From index", { inputmode: "numeric", maxlength: 10 }),
      },
      countsBar(counts),
      segments("State", [["", "All"], ...choices], state, (each) =>
        setFilter({ state: each, from: null }),
      ),
      h("div.elements", loaded(elements, view)),
    );
  };
}
