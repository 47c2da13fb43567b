// A job's output as it is written. It follows the end, unless the reader has scrolled away.

import { here, setQuery } from "./address.js";
import { pathOf, withQuery } from "./api.js";
import { h } from "./dom.js";
import { moment, size } from "./format.js";
import { ranHere } from "./job_ties.js";
import { OutputTail } from "./output_tail.js";
import { controls } from "./rights.js";
import { card, empty, loaded, notice, segments, select } from "./widgets.js";

const STREAMS = ["stdout", "stderr"];
const NEAR_END_PIXELS = 24;

export function outputCard(job, { name: id, watch, cluster }) {
  const mayRead = () => Boolean(job.value) && controls(cluster.caller.value, job.value);
  const stream = () => STREAMS.find((each) => each === here().query.stream) ?? STREAMS[0];
  const readable = () => job.value.attempts.filter((each) => ranHere(job.value, each));
  const chosen = () => readable().find((each) => String(each.number) === here().query.attempt);
  const attempt = () => chosen() ?? readable().at(-1);
  let current = {};

  function wanted() {
    if (!mayRead() || job.value.counts || !attempt()) return null;
    const path = withQuery(pathOf("jobs", id, "output"), {
      stream: stream(),
      attempt: attempt().number,
    });
    return { path, hasEnded: Boolean(attempt().finished_at) };
  }

  async function load({ path, hasEnded }, signal) {
    if (current.path !== path) current = { path, tail: new OutputTail(path) };
    const reading = current;
    await reading.tail.catchUp(hasEnded, signal);
    return reading;
  }

  const output = watch(wanted, {
    load,
    everyMs: 1000,
    steady: true,
    apart: true,
    unless: () => wanted()?.hasEnded,
  });

  function view(reading) {
    const { path, tail } = reading;
    if (path !== wanted().path) return empty("Loading…");
    const nothing = wanted().hasEnded
      ? `It wrote nothing to ${stream()}.`
      : "Nothing has been written yet.";
    const { length } = tail.pieces;

    function after(box) {
      // The position is judged by the height before this update, since scroll events come late.
      const wasAtEnd = box.scrollTop + box.clientHeight >= (reading.height ?? 0) - NEAR_END_PIXELS;
      if (wasAtEnd && box.scrollHeight !== reading.height) box.scrollTop = box.scrollHeight;
      reading.height = box.scrollHeight;
    }

    return [
      tail.skippedBytes > 0 &&
        h(
          "p.note",
          `The first ${size(tail.skippedBytes)} are not shown. Download it all under Files.`,
        ),
      h(
        "pre.output",
        { key: path, tabindex: 0, role: "log", "aria-live": "off", "aria-label": stream(), after },
        length
          ? tail.pieces.map(({ offset, text }) => h("span", { key: offset }, text))
          : h("span.muted", nothing),
      ),
    ];
  }

  // Output comes from the worker, which can be away while the rest of the page is live.
  function staleNotice() {
    if (!output.isStale) return null;
    const cause = output.problem?.message ?? `No answer has come from ${attempt().worker}.`;
    const age = output.readAt && !output.isBehind && `Stale since ${moment(output.readAt)}. `;
    return notice("wait", age, cause);
  }

  return () => {
    if (!mayRead()) {
      return card(
        "Output",
        {},
        empty(`Only ${job.value.user} and the queue's operators may read it.`),
      );
    }
    const attempts = readable();
    const numbers = attempts
      .toReversed()
      .map(({ number }) => [String(number), `Attempt ${number}`]);
    const tools = [
      job.value.attempts.length > 1 &&
        select(
          "Attempt",
          [["", ranHere(job.value) ? "Latest attempt" : "Latest that ran here"], ...numbers],
          String(chosen()?.number ?? ""),
          (each) => setQuery({ attempt: each }),
        ),
      segments(
        "Stream",
        STREAMS.map((each) => [each, each]),
        stream(),
        (each) => setQuery({ stream: each }),
      ),
    ];
    return card(
      "Output",
      { note: !attempt().finished_at && !output.isStale && "live", tools },
      staleNotice(),
      loaded(output, view),
    );
  };
}
