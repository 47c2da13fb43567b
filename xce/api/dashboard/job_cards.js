// What there is to say about one job.

import { link } from "./address.js";
import { h } from "./dom.js";
import {
  counted,
  duration,
  elapsed,
  fraction,
  moment,
  NONE,
  number,
  pairs,
  size,
  words,
} from "./format.js";
import { commandOf, runTime } from "./job_table.js";
import { shortened } from "./text.js";
import {
  card,
  code,
  facts,
  hostLink,
  jobLink,
  joined,
  loaded,
  statistic,
  tags,
} from "./widgets.js";

const MOST_HOSTS = 20;

function hostLinks(names, count = names.length) {
  const named = names.slice(0, MOST_HOSTS);
  return [
    ...joined(named.map(hostLink)),
    ...(count > named.length ? [` and ${number(count - named.length)} more`] : []),
  ];
}

export function usageStatistics(job) {
  const { usage, started_at: startedAt, time_limit_ms: limitMs } = job;
  if (!usage) return null;
  const { hosts, finished_at: finishedAt, suspended_ms: suspendedMs } = job.attempts.at(-1);
  const spanMs = (finishedAt ? new Date(finishedAt) : Date.now()) - new Date(startedAt);
  const tasks = hosts[0]?.tasks ?? 1;
  const against = (used, all) => (all ? { part: fraction(used, all) } : {});
  const memory = (name, bytes) =>
    statistic(
      name,
      size(bytes),
      job.mem ? `of ${size(job.mem * tasks)}` : "no limit",
      against(bytes, job.mem * tasks),
    );
  const cpus = fraction(usage.cpu_ms, spanMs - suspendedMs);
  return h(
    "div.statistics",
    { role: "group", "aria-label": "Usage" },
    statistic(
      "Run time",
      runTime(job),
      limitMs ? `of ${duration(limitMs)}` : "no limit",
      against(spanMs - suspendedMs, limitMs),
    ),
    statistic(
      "CPU time",
      duration(usage.cpu_ms),
      `${cpus.toFixed(2)} of ${counted(job.cpus * tasks, "CPU")}`,
      against(cpus, job.cpus * tasks),
    ),
    !finishedAt && memory("Memory", usage.mem),
    memory("Peak memory", usage.peak_mem),
    finishedAt
      ? statistic(
          "Exit code",
          job.exit_code ?? NONE,
          job.signal ? `signal ${job.signal}` : `attempt ${job.attempt}`,
        )
      : statistic("Processes", number(usage.pids.length), `attempt ${job.attempt}`),
  );
}

export function whyCard(job, why) {
  const group = ({ text, count, hosts }) =>
    h(
      "li",
      h("strong", counted(count, "host")),
      h("div", h("div", text), h("div.muted", hostLinks(hosts, count))),
    );
  const view = ({ reason, cause, hosts, limit, blockers, estimated_start: start }) => [
    h("p.reason", reason),
    facts([
      ["Cause", cause && words(cause)],
      ["Submitted", `${elapsed(job.submitted_at)} ago`],
      ["Estimated start", start && moment(start)],
      ["Limit", limit && h("a", { href: link(["queues"]) }, limit)],
      ["Jobs in the way", joined(blockers.map(jobLink))],
    ]),
    hosts.length > 0 && h("ul.groups", hosts.map(group)),
  ];
  return card("Why it waits", {}, loaded(why, view));
}

export function timelineCard({ timeline }) {
  const entry = ({ at, user, text }, place) =>
    h(
      "li",
      h("time", { datetime: at, title: at }, moment(at)),
      h("span", text, user && h("span.muted", ` by ${user}`)),
      h("span.note", place > 0 && `+${elapsed(timeline[place - 1].at, at)}`),
    );
  return card("Timeline", {}, h("ol.timeline", timeline.map(entry)));
}

export function detailsCard(job) {
  const filter = (name) =>
    job[name] && h("a", { href: link(["jobs"], { [name]: job[name] }) }, job[name]);
  const needs = [
    counted(job.cpus, "CPU"),
    job.mem && size(job.mem),
    job.gpus && counted(job.gpus, "GPU"),
  ];
  const tasks = [...new Set([job.min_tasks, job.max_tasks])].join(" to ");
  const volume = ({ source, target, writable }) =>
    h("div", code(`${source}:${target}:${writable ? "rw" : "ro"}`));
  const rows = [
    ["Command", !job.holds_for && code(shortened(commandOf(job), 10_000))],
    ["Description", job.description],
    ["Array", job.array_id ? jobLink(job.array_id) : job.array && shortened(job.array, 500)],
    ["Most at once", job.array_cap],
    ["User", filter("user")],
    ["Queue", filter("queue")],
    ["Project", filter("project")],
    ["Job set", filter("set")],
    ["Hosts", hostLinks(job.workers)],
    ["Needs", [...needs, ...pairs(job.resources)].filter(Boolean).join(", ")],
    ["Tasks", job.max_tasks > 1 && tasks],
    ["Requirement", code(job.require)],
    ["Tolerates", tags(job.tolerate)],
    ["Constraints", tags(job.constraints)],
    ["Tier", job.dedicated ? `${job.tier}, on dedicated hosts` : job.tier],
    [
      "Ports",
      tags(Object.entries(job.ports).map(([name, port]) => (port ? `${name}=${port}` : name))),
    ],
    ["Image", code(job.image)],
    ["Volumes", job.volumes.map(volume)],
    ["Fetches", job.fetch.map(({ url }) => h("div", code(url)))],
    ["After", job.after && code(shortened(job.after, 2000))],
    ["Begin", job.begin && moment(job.begin)],
    ["Time limit", job.time_limit_ms && duration(job.time_limit_ms)],
    ["Priority", job.priority || null],
    ["Retries", job.retries || null],
    ["Pre-exec", code(job.pre_exec)],
    ["Post-exec", code(job.post_exec)],
    ["Labels", tags(pairs(job.labels))],
    ["Namespace", job.namespace],
    ["Annotations", tags(pairs(job.annotations).map((each) => shortened(each, 200)))],
    ["Exposes", tags(job.expose.map(String))],
    ["Executor's spec", job.executor_spec && code(shortened(job.executor_spec, 2000))],
  ];
  return card("Details", {}, facts(rows));
}
