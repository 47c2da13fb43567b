// One job, array or element.

import { link } from "./address.js";
import { get, pathOf } from "./api.js";
import { arrayGrid } from "./array_grid.js";
import { directoryCard } from "./directory_card.js";
import { h } from "./dom.js";
import { jobActions } from "./job_actions.js";
import { detailsCard, timelineCard, usageStatistics, whyCard } from "./job_cards.js";
import { filesCard } from "./job_files.js";
import { ranHere, tiesNote } from "./job_ties.js";
import { outputCard } from "./output_card.js";
import { controls } from "./rights.js";
import { badge, FINAL_STATES } from "./states.js";
import { shortened } from "./text.js";
import { heading, loaded, notice } from "./widgets.js";

const WAITING_STATES = ["pending", "held", "suspended"];

function waits(job) {
  return WAITING_STATES.some((state) => job?.state === state || job?.counts?.[state]);
}

export function openJob(context) {
  const { name: id, watch, cluster } = context;
  const everyMs = () => (FINAL_STATES.includes(job.value?.state) || job.problem ? 5000 : 1000);
  const job = watch(pathOf("jobs", id), { everyMs });
  // The state is part of the question, so that a new state never shows the old reason for long.
  const why = watch(() => (waits(job.value) ? job.value.state : null), {
    load: (_, request) => get(pathOf("jobs", id, "why"), request),
    everyMs: 3000,
  });
  const elements = arrayGrid(job, context);
  const output = outputCard(job, context);
  const directory = directoryCard(context);

  function body(shown) {
    const mayRead = controls(cluster.caller.value, shown);
    return [
      shown.reason &&
        !waits(shown) &&
        notice(shown.state === "failed" ? "bad" : "wait", shown.reason),
      tiesNote(shown),
      ranHere(shown) && usageStatistics(shown),
      shown.counts && elements(),
      waits(shown) && whyCard(shown, why),
      shown.attempts.some((each) => ranHere(shown, each)) &&
        !shown.counts &&
        cluster.caller.value &&
        output(),
      h("div.columns", detailsCard(shown), timelineCard(shown)),
      !shown.holds_for && filesCard(shown, mayRead),
      ranHere(shown) && cluster.caller.value?.user === shown.user && directory(shown),
    ];
  }

  return () => {
    const shown = job.value;
    return [
      heading([`Job ${id} `, h("span.name", shortened(shown?.name ?? "", 1024))], {
        above: h("a.crumb", { href: link(["jobs"]) }, "Jobs"),
        beside: shown && badge(shown.state),
        tools: shown && jobActions(cluster.caller.value, [shown]),
      }),
      loaded(job, body),
    ];
  };
}
