// Tables. A column is `{title, cell(row), class, order(row)}`, and one with `order` can be sorted.

import { here, linkWith, setQuery } from "./address.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";

const collator = new Intl.Collator("en", { numeric: true });

export function compare(one, other) {
  return typeof one === "string" ? collator.compare(one, other) : one - other;
}

/** The keyboard can scroll only what it can focus. */
function reachIfTooWide(scroller) {
  const wanted = scroller.scrollWidth > scroller.clientWidth ? "0" : "-1";
  if (scroller.getAttribute("tabindex") !== wanted) scroller.setAttribute("tabindex", wanted);
}

export function table(name, columns, rows, keyOf) {
  const shown = columns.filter(Boolean);
  const row = (each) =>
    h(
      "tr",
      { key: keyOf(each) },
      shown.map((column) => h("td", { class: column.class }, column.cell(each))),
    );
  return h(
    "div.scroller",
    { after: reachIfTooWide },
    h(
      "table",
      { "aria-label": name },
      h("thead", h("tr", shown.map(header))),
      h("tbody", rows.map(row)),
    ),
  );
}

function header({ title, order, class: kind }) {
  if (!order) return h("th", { scope: "col", class: kind }, title);
  const { sort, descending } = here().query;
  const isChosen = sort === title;
  const onclick = () => setQuery({ sort: title, descending: isChosen && !descending && "true" });
  return h(
    "th",
    {
      scope: "col",
      class: kind,
      "aria-sort": isChosen && (descending ? "descending" : "ascending"),
    },
    h("button", { type: "button", onclick }, title, isChosen && icon(descending ? "down" : "up")),
  );
}

/** In the order that the address asks for. */
export function sorted(columns, rows) {
  const { sort, descending } = here().query;
  const order = columns.find((column) => column?.title === sort)?.order;
  if (!order) return rows;
  return rows.toSorted((one, other) => compare(order(one), order(other)) * (descending ? -1 : 1));
}

/** Links to other pages of a list. A step is `[text, changes to the query or null]`. */
export function pager(summary, steps) {
  const step = ([text, changes]) =>
    h(
      "a.button",
      { key: text, href: changes && linkWith(changes), "aria-disabled": !changes && "true" },
      text,
    );
  const isNeeded = steps.some(([, changes]) => changes);
  return h(
    "footer.pager",
    { tabindex: -1 },
    h("span.muted", summary),
    isNeeded && h("div.tools", steps.map(step)),
  );
}

/** `view(some rows)` of a list that is here whole, with its page under `name` in the address. */
export function paged(name, rows, perPage, view) {
  const last = Math.ceil(rows.length / perPage);
  if (last <= 1) return view(rows);
  const page = Math.min(Math.max(parseInt(here().query[name], 10) || 1, 1), last);
  const before = (page - 1) * perPage;
  const shown = rows.slice(before, before + perPage);
  return [
    view(shown),
    pager(`${number(before + 1)}–${number(before + shown.length)} of ${number(rows.length)}`, [
      ["Previous", page > 1 && { [name]: page - 1 }],
      ["Next", page < last && { [name]: page + 1 }],
    ]),
  ];
}
