// Every page. To add one, write its `open` and list it here.
//
// `open({name, watch, signal, cluster})` is called on arrival, and returns the function that draws
// the page. `watch` makes a `Feed`, and `signal` is aborted when the user leaves. `name` is what
// `*` matched. A page with an `icon` is in the menu, and `g` and its `shortcut` lead to it.

import { openHost } from "./page_host.js";
import { openHosts } from "./page_hosts.js";
import { openJob } from "./page_job.js";
import { openJobs } from "./page_jobs.js";
import { openOverview } from "./page_overview.js";
import { openQueues } from "./page_queues.js";
import { openSubmit } from "./page_submit.js";
import { empty, heading } from "./widgets.js";

export const PAGES = [
  { path: [], title: "Overview", open: openOverview, icon: "overview", shortcut: "o" },
  { path: ["jobs"], title: "Jobs", open: openJobs, icon: "jobs", shortcut: "j" },
  { path: ["jobs", "*"], title: "Job", open: openJob },
  { path: ["hosts"], title: "Hosts", open: openHosts, icon: "hosts", shortcut: "h" },
  { path: ["hosts", "*"], title: "Host", open: openHost },
  { path: ["queues"], title: "Queues", open: openQueues, icon: "queues", shortcut: "q" },
  { path: ["submit"], title: "Submit", open: openSubmit, icon: "plus", shortcut: "s" },
];

const MISSING = {
  title: "No such page",
  open: () => () => [heading("No such page"), empty("Check the address, or choose from the menu.")],
};

export function pageAt(parts) {
  const fits = ({ path }) =>
    path.length === parts.length && path.every((part, place) => ["*", parts[place]].includes(part));
  return PAGES.find(fits) ?? MISSING;
}
