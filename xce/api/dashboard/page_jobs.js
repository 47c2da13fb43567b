// Everyone's jobs, with search, filters and actions on a selection.

import { here, link } from "./address.js";
import { getAll } from "./api.js";
import { h } from "./dom.js";
import { choiceFilter, setFilter, textFilters } from "./filters.js";
import { icon } from "./icons.js";
import { jobActions } from "./job_actions.js";
import { jobTable } from "./job_table.js";
import { controls } from "./rights.js";
import { redraw } from "./screen.js";
import { JOB_STATES } from "./states.js";
import { button, heading, jobLink, loaded } from "./widgets.js";

const TEXT_FILTERS = {
  user: "User",
  project: "Project",
  set: "Set",
  label: "Label",
  worker: "Host",
};
const STATES = [
  ["", "Any state"],
  ["unfinished", "unfinished"],
  ...JOB_STATES.toSorted().map((each) => [each, each]),
];
const JOB_ID = /^\d+(\.\d+)?$/;

/** A glob for names with this text in them, in any case. */
function containing(text) {
  const either = text.replace(/[a-z[]/gi, (each) => `[${each.toLowerCase()}${each.toUpperCase()}]`);
  return `*${either}*`;
}

function filters() {
  const { query } = here();
  const given = (name) => query[name]?.trim();
  const text = given("search");
  const state = given("state")?.toLowerCase();
  return {
    ...Object.fromEntries(
      [...Object.keys(TEXT_FILTERS), "queue"].map((name) => [name, given(name)]),
    ),
    name: text && (/[*?]/.test(text) ? text : containing(text)),
    state: state !== "unfinished" && state,
    all: !state,
  };
}

export function openJobs({ watch, signal, cluster }) {
  const [jobs, tableOf] = jobTable(watch, filters);
  const queues = watch("queues", { load: getAll, everyMs: 60_000 });
  const textFilter = textFilters(signal);
  const selected = new Set(); // Only those of them that are on screen count.

  function select(some, isWanted) {
    some.forEach((job) => (isWanted ? selected.add(job.id) : selected.delete(job.id)));
    redraw();
  }

  function checkbox(name, some) {
    return h("input", {
      type: "checkbox",
      "aria-label": name,
      checked: some.every((job) => selected.has(job.id)),
      onchange: (event) => select(some, event.target.checked),
    });
  }

  function list(page) {
    const caller = cluster.caller.value;
    const allowed = page.items.filter((job) => controls(caller, job));
    const chosen = allowed.filter((job) => selected.has(job.id));
    const column = allowed.length > 0 && {
      class: "tick",
      title: checkbox("Select all on this page", allowed),
      cell: (job) => allowed.includes(job) && checkbox(`Select job ${job.id}`, [job]),
    };
    const isFiltered = Object.keys(here().query).length > 0;
    return [
      chosen.length > 0 &&
        h(
          "div.selection",
          { role: "group", "aria-label": "Selection" },
          h("strong", `${chosen.length} selected`),
          jobActions(caller, chosen, (done) => select(done, false)),
          button("Clear", () => select(chosen, false), { class: "plain" }),
        ),
      tableOf(
        page,
        isFiltered ? "No job matches these filters." : "There are no jobs yet.",
        column,
      ),
    ];
  }

  function openIfId(text) {
    if (JOB_ID.test(text)) location.hash = link(["jobs", text]);
  }

  return () => {
    const { query } = here();
    const me = cluster.caller.value?.user;
    const isMine = Boolean(me) && query.user === me;
    const queueNames = (queues.value ?? []).map(({ name }) => [name, name]);
    const text = query.search?.trim() ?? "";
    return [
      heading("Jobs", {
        beside: jobs.value && jobs.isBehind && h("span.note", "Searching…"),
        tools: h("a.button.main", { href: link(["submit"]) }, icon("plus"), "Submit a job"),
      }),
      h(
        "div.filters",
        { role: "search" },
        textFilter("search", "Search by name or id", {
          id: "search",
          maxlength: 200,
          onEnter: openIfId,
        }),
        choiceFilter("state", "State", STATES),
        choiceFilter("queue", "Queue", [["", "Any queue"], ...queueNames]),
        Object.entries(TEXT_FILTERS).map(([name, title]) => textFilter(name, title)),
        button("Mine", () => setFilter({ user: !isMine && me }), {
          "aria-pressed": String(isMine),
        }),
        Object.keys(query).length > 0 && h("a.button.plain", { href: link(["jobs"]) }, "Reset"),
      ),
      JOB_ID.test(text) && h("p.muted", "Press Enter to open job ", jobLink(text), "."),
      h(
        "section.card.flush",
        { tabindex: -1, "aria-busy": String(jobs.isBehind) },
        loaded(jobs, list),
      ),
    ];
  };
}
