// Jobs that are a reservation's placeholder, inside one, a framework's task, or leased.

import { executorOf, reservationLink, sessionLink } from "./claim_parts.js";
import { h } from "./dom.js";
import { hostLink } from "./widgets.js";

/** Whether a worker of this cluster ran the attempt, and so has its output, files and usage. */
export const ranHere = (job, attempt = job.attempts.at(-1)) =>
  Boolean(attempt) && !job.holds_for && !executorOf(attempt.worker);

export function tiesNote(job) {
  const { holds_for: holdsFor, reservation, session } = job;
  const host = job.attempts.at(-1)?.worker;
  const sentences = [
    holdsFor && ["A placeholder of reservation ", reservationLink(holdsFor), ". It runs nothing."],
    reservation && ["A job inside reservation ", reservationLink(reservation), "."],
    session && !holdsFor && ["A task of the framework with session ", sessionLink(session), "."],
    executorOf(host) && [
      `Attempt ${job.attempt} was leased to `,
      hostLink(host),
      `. Its output and files are at executor ${executorOf(host)}.`,
    ],
  ].filter(Boolean);
  const lines = sentences.map((each) => h("p", each));
  return lines.length > 0 && h("div.notice.busy.ties", { role: "note" }, lines);
}
