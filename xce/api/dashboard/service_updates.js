// A service's updates: how far one has come, and the history of them all or of one instance.

import { here, linkWith, setQuery } from "./address.js";
import { get, pathOf, withQuery } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, elapsed, moment, NONE, numberOf } from "./format.js";
import { icon } from "./icons.js";
import { updateActions } from "./service_actions.js";
import { badge, countsBar, lookOf, STEP_STATES } from "./states.js";
import { paged, table } from "./table.js";
import { card, empty, facts, loaded, notice, prose, select } from "./widgets.js";

const MOST_STEPS = 100;
const EVENTS_PER_PAGE = 8;
const UPDATES_PER_PAGE = 10;

function stepView({ instance, before, after, state, failures }, backward) {
  const [from, to] = backward ? [after, before] : [before, after];
  const move = from === null ? "added" : to === null ? "removed" : `version ${from} to ${to}`;
  const text = `Instance ${instance}, ${move}: ${state}`;
  const label = failures ? `${text}, ${counted(failures, "failure")}` : text;
  const [tone, picture] = lookOf(state);
  return h(
    "li.badge",
    { key: instance, class: tone, title: label, "aria-label": label },
    icon(picture),
    String(instance),
  );
}

function progress({ steps, backward }) {
  const countOf = (state) => steps.filter((step) => step.state === state).length;
  const counts = Object.fromEntries(STEP_STATES.map((state) => [state, countOf(state)]));
  // Of many, those that need a look.
  const shown =
    steps.length > MOST_STEPS
      ? steps.filter((step) => ["working", "failed"].includes(step.state)).slice(0, MOST_STEPS)
      : steps;
  return [
    h(
      "p.progress",
      h("strong", numberOf(counts.done, steps.length)),
      backward ? " instances rolled back" : " instances done",
    ),
    countsBar(counts, STEP_STATES),
    h(
      "ul.steps",
      { "aria-label": "Steps" },
      shown.map((step) => stepView(step, backward)),
    ),
  ];
}

function updateFacts({ settings, ...update }) {
  const pace = settings.strict ? "in strict batches" : "in a sliding window";
  const pulsed = update.pulsed_at ? `last at ${moment(update.pulsed_at)}` : "none yet";
  return facts([
    ["To version", update.version],
    ["Started", `${moment(update.started_at)} by ${update.user}`],
    [update.finished_at ? "Took" : "So far", elapsed(update.started_at, update.finished_at)],
    ["Pace", `${settings.group_size} at a time, ${pace}`],
    ["Watch", `${duration(settings.watch_ms)} for each instance`],
    [
      "Failures allowed",
      `${settings.instance_failures} for each instance, ${settings.total_failures} in total`,
    ],
    ["On failure", settings.rollback ? "rolls back" : "stays as it is"],
    ["Only instances", settings.only.join(", ")],
    ["Pulse", settings.pulse_ms && `every ${duration(settings.pulse_ms)}, ${pulsed}`],
  ]);
}

/** The newest first. `column` says what each is of. */
function eventsTable(name, events, column) {
  if (!events.length) return empty("No events are kept.");
  const what = ({ text, user, message }) => [
    text,
    user && h("span.muted", ` by ${user}`),
    message && [" ", h("q", message)],
  ];
  const columns = [
    { title: "Time", class: "narrow", cell: (event) => h("time", moment(event.at)) },
    { class: "narrow", ...column },
    { title: "Event", class: "wrapped", cell: what },
  ];
  const rows = events.map((event, place) => ({ ...event, place })).reverse();
  return paged(name.toLowerCase().replace(" ", "_"), rows, EVENTS_PER_PAGE, (some) =>
    table(name, columns, some, (event) => event.place),
  );
}

function updateLink(number) {
  // Its card may be out of sight, above the history.
  const onclick = () => document.getElementById("update").focus();
  return h("a", { href: linkWith({ update: number, events: null }), onclick }, `Update ${number}`);
}

/** Returns the function that draws the update that the address names, or else the latest. */
export function updateCard(service, watch) {
  const chosen = () => parseInt(here().query.update, 10) || service.value?.update?.number;
  const path = () => pathOf("services", service.value.full_name, "updates", chosen());
  const isLatest = () => chosen() === service.value?.update?.number;
  // An update that has ended changes only if it is the latest, and is rolled back.
  const update = watch(() => (service.value?.update ? path() : null), {
    everyMs: 1000,
    unless: () =>
      update.value?.finished_at &&
      (!isLatest() || update.value.finished_at === service.value.update.finished_at),
  });

  const view = (shown) =>
    h(
      "div.halves",
      h(
        "div.part",
        shown.reason &&
          notice(shown.backward || shown.state === "failed" ? "bad" : "wait", prose(shown.reason)),
        shown.steps.length > 0 && progress(shown),
        updateFacts(shown),
      ),
      h(
        "div.inset",
        eventsTable("Events", shown.events, {
          title: "Instance",
          cell: (event) => event.instance ?? NONE,
        }),
      ),
    );

  return (mayAct) => {
    const shown = update.value?.number === chosen() ? update.value : null;
    const latest = linkWith({ update: null, events: null });
    const tools = isLatest()
      ? mayAct && updateActions(service.value)
      : h("a.button", { href: latest }, "Show the latest");
    const body = shown || !update.value ? loaded(update, view) : empty("Loading…");
    return h(
      "div",
      { id: "update", tabindex: -1 },
      card(`Update ${chosen()}`, { note: shown && badge(shown.state), tools }, body),
    );
  };
}

const COLUMNS = [
  { title: "Update", cell: (update) => updateLink(update.number) },
  { title: "State", cell: (update) => badge(update.state) },
  { title: "Version", class: "number", cell: (update) => update.version },
  { title: "By", class: "optional", cell: (update) => update.user },
  { title: "Started", class: "optional", cell: (update) => h("time", moment(update.started_at)) },
  {
    title: "Took",
    class: "number optional",
    cell: (update) => elapsed(update.started_at, update.finished_at),
  },
  { title: "Reason", class: "wrapped wide muted optional", cell: (update) => prose(update.reason) },
];

/** Returns the function that draws every update, or what they did to one instance. */
export function historyCard(service, watch) {
  const wanted = () =>
    service.value?.update
      ? {
          path: pathOf("services", service.value.full_name, "updates"),
          instance: here().query.instance ?? "",
          // So that it is read again at once when this changes.
          latest: [service.value.update.number, service.value.update.state],
        }
      : null;
  const history = watch(wanted, {
    load: async ({ path, instance }, signal) => ({
      instance,
      ...(await get(withQuery(path, { instance }), signal)),
    }),
    unless: () => service.value?.update?.finished_at,
  });

  function view({ instance, items }) {
    if (!instance) {
      return paged("updates", items.toReversed(), UPDATES_PER_PAGE, (some) =>
        table("Updates", COLUMNS, some, (update) => update.number),
      );
    }
    const events = items.flatMap(({ number, events: own }) =>
      own.map((event) => ({ ...event, number })),
    );
    const column = { title: "Update", cell: (event) => updateLink(event.number) };
    return eventsTable("Instance events", events, column);
  }

  return () => {
    const choices = service.value.instances.map(({ number }) => [
      `${number}`,
      `Instance ${number}`,
    ]);
    const tools = select(
      "History of",
      [["", "All updates"], ...choices],
      here().query.instance ?? "",
      (instance) => setQuery({ instance, instance_events: null }),
    );
    return card("History", { tools, flush: true }, loaded(history, view));
  };
}
