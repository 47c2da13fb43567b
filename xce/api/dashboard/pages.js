// Every page. To add one, write its `open` and list it here.
//
// `open({name, watch, signal, cluster})` is called on arrival, and returns the function that draws
// the page. `watch` makes a `Feed`, and `signal` is aborted when the user leaves. `name` is what
// the first `*` matched. A page with an `icon` is in the menu, and `g` and its `shortcut` lead to
// it.

import { openClaims } from "./page_claims.js";
import { openCron } from "./page_cron.js";
import { openCronEntry } from "./page_cron_entry.js";
import { openHost } from "./page_host.js";
import { openHosts } from "./page_hosts.js";
import { openJob } from "./page_job.js";
import { openJobs } from "./page_jobs.js";
import { openOverview } from "./page_overview.js";
import { openQueues } from "./page_queues.js";
import { openQuotas } from "./page_quotas.js";
import { openReservation } from "./page_reservation.js";
import { openService } from "./page_service.js";
import { openServices } from "./page_services.js";
import { openSubmit } from "./page_submit.js";
import { empty, heading } from "./widgets.js";

export const PAGES = [
  { path: [], title: "Overview", open: openOverview, icon: "overview", shortcut: "o" },
  { path: ["jobs"], title: "Jobs", open: openJobs, icon: "jobs", shortcut: "j" },
  { path: ["jobs", "*"], title: "Job", open: openJob },
  { path: ["services"], title: "Services", open: openServices, icon: "services", shortcut: "v" },
  { path: ["services", "*", "*", "*"], title: "Service", open: openService },
  { path: ["cron"], title: "Cron", open: openCron, icon: "cron", shortcut: "c" },
  { path: ["cron", "*", "*", "*"], title: "Cron entry", open: openCronEntry },
  { path: ["hosts"], title: "Hosts", open: openHosts, icon: "hosts", shortcut: "h" },
  { path: ["hosts", "*"], title: "Host", open: openHost },
  { path: ["queues"], title: "Queues", open: openQueues, icon: "queues", shortcut: "q" },
  { path: ["quotas"], title: "Quotas", open: openQuotas, icon: "quotas", shortcut: "u" },
  { path: ["claims"], title: "Claims", open: openClaims, icon: "claims", shortcut: "l" },
  { path: ["claims", "*"], title: "Reservation", open: openReservation },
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
