// A page of jobs, the newest first, as the server pages them.

import { here, link } from "./address.js";
import { search, withQuery } from "./api.js";
import { reservationLink, sessionLink } from "./claim_parts.js";
import { h } from "./dom.js";
import { counted, elapsed, moment, NONE, numberOf, sum } from "./format.js";
import { badge, countsBar, FINAL_STATES, totalOf } from "./states.js";
import { pager, table } from "./table.js";
import { commandLine, shortened } from "./text.js";
import { empty, hostLink, jobLink } from "./widgets.js";

const PER_PAGE = 50;

/** The line of a `--shell` job is shown as it was typed. */
export function commandOf({ command, has_script: hasScript }) {
  const isShell = command.length === 3 && command[0] === "/bin/sh" && command[1] === "-c";
  if (hasScript) return `(script) ${commandLine(command)}`;
  return isShell ? command[2] : commandLine(command);
}

export function runTime(job) {
  const attempt = job.started_at && job.attempts.at(-1);
  return attempt ? elapsed(attempt.started_at, attempt.finished_at) : NONE;
}

function nameCell(job) {
  const name = job.holds_for ? `reservation ${job.holds_for}: ${job.name}` : job.name;
  const text = shortened(name || commandOf(job), 200);
  // The id beside it is the same link, so the keyboard needs only one stop.
  return h(
    "a.name",
    { href: link(["jobs", job.id]), title: text, tabindex: -1, class: !job.name && "unnamed" },
    text,
  );
}

function tie({ reservation, session, holds_for: holdsFor }) {
  if (reservation) return [", inside ", reservationLink(reservation)];
  return session && !holdsFor && [", as a task of ", sessionLink(session)];
}

function detailCell(job) {
  const { counts, reason, workers, exit_code: exitCode } = job;
  if (counts) {
    const finished = sum(FINAL_STATES, (state) => counts[state]);
    return h("span.meter", countsBar(counts), h("span", numberOf(finished, totalOf(counts))));
  }
  const text = reason || (exitCode ? `exit code ${exitCode}` : "");
  if (text) return h("span.muted", { title: text }, text);
  return (
    workers.length > 0 && [
      hostLink(workers[0]),
      workers.length > 1 && ` and ${workers.length - 1} more`,
      tie(job),
    ]
  );
}

const COLUMNS = [
  { title: "Id", cell: (job) => jobLink(job.id) },
  { title: "Name", class: "clipped", cell: nameCell },
  { title: "State", cell: (job) => badge(job.state) },
  { title: "User", class: "optional", cell: (job) => job.user },
  { title: "Queue", class: "optional", cell: (job) => job.queue },
  { title: "Where or why", class: "clipped wide optional", cell: detailCell },
  { title: "Submitted", class: "number optional", cell: (job) => moment(job.submitted_at) },
  { title: "Ran", class: "number optional", cell: runTime },
];

/** Returns the feed for `filters()`, and the function that draws one of its values. */
export function jobTable(watch, filters) {
  const newer = new Map(); // Cursors lead only onwards, so the way back is remembered.
  const wanted = () => ({
    path: withQuery("jobs", { ...filters(), newest_first: true }),
    cursor: here().query.cursor ?? "",
  });

  async function load({ path, cursor }, signal) {
    const page = await search(path, { cursor, wanted: PER_PAGE }, signal);
    if (page.next && page.next !== cursor) newer.set(`${path} ${page.next}`, cursor);
    return { ...page, cursor, back: newer.get(`${path} ${cursor}`) };
  }

  function view({ items, next, cursor, back }, nothing, firstColumn) {
    const isCut = next && items.length < PER_PAGE;
    return [
      items.length
        ? table("Jobs", [firstColumn, ...COLUMNS], items, (job) => job.id)
        : empty(nothing),
      (items.length > 0 || next || cursor) &&
        pager(
          `${counted(items.length, "job")}${isCut ? " so far; older ones are still to be searched" : ""}`,
          [
            ["Newest", cursor && { cursor: null }],
            ["Newer", back !== undefined && { cursor: back }],
            ["Older", next && { cursor: next }],
          ],
        ),
    ];
  }

  return [watch(wanted, { load }), view];
}
