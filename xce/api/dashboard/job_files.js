// A job's paths, and each attempt with its output to download.

import { pathOf, withQuery } from "./api.js";
import { h } from "./dom.js";
import { download } from "./download.js";
import { elapsed, moment, NONE, size, words } from "./format.js";
import { icon } from "./icons.js";
import { ranHere } from "./job_ties.js";
import { table } from "./table.js";
import { button, card, code, facts, hostLink } from "./widgets.js";

function downloadOutput(id, attempt, stream) {
  const path = withQuery(pathOf("jobs", id, "output"), { stream, attempt });
  return download(path, `job-${id}-attempt-${attempt}.${stream}.txt`, `xce logs ${id}`);
}

function outcome({ ending, reason, exit_code: exitCode }) {
  if (!ending) return "not ended";
  return reason || (exitCode === null ? words(ending) : `exit code ${exitCode}`);
}

export function filesCard(job, mayRead) {
  const { checkpoint } = job;
  const isLeased = job.attempts.length > 0 && !ranHere(job);
  const spool = isLeased ? "at its executor" : "the worker's spool";
  const saver = (attempt, stream) =>
    button([icon("download"), stream], () => downloadOutput(job.id, attempt.number, stream), {
      "aria-label": `Download ${stream} of attempt ${attempt.number}`,
    });
  const columns = [
    { title: "Attempt", cell: (attempt) => attempt.number },
    { title: "Host", cell: (attempt) => hostLink(attempt.worker) },
    { title: "Started", cell: (attempt) => moment(attempt.started_at) },
    {
      title: "Ran",
      class: "number",
      cell: (attempt) => elapsed(attempt.started_at, attempt.finished_at),
    },
    {
      title: "Peak memory",
      class: "number optional",
      cell: (attempt) => (ranHere(job, attempt) ? size(attempt.usage.peak_mem) : NONE),
    },
    {
      title: "Outcome",
      class: "clipped wide",
      cell: (attempt) => h("span", { title: outcome(attempt) }, outcome(attempt)),
    },
    mayRead && {
      title: "Download",
      class: "actions",
      cell: (attempt) =>
        ranHere(job, attempt) ? [saver(attempt, "stdout"), saver(attempt, "stderr")] : NONE,
    },
  ];
  return card(
    "Files",
    { flush: true },
    facts([
      ["Directory", code(job.cwd)],
      ["Stdout", code(job.output) ?? spool],
      ["Stderr", code(job.error) ?? spool],
      [
        "Checkpoint",
        checkpoint && [
          code(checkpoint.directory),
          ` by ${checkpoint.method}, ${moment(checkpoint.taken_at)}`,
        ],
      ],
    ]),
    job.attempts.length > 0 &&
      table("Attempts", columns, job.attempts.toReversed(), (attempt) => attempt.number),
  );
}
