// A form for a new job. The server checks the options, so they take what `xce submit` takes.

import { link } from "./address.js";
import { getAll, post } from "./api.js";
import { report } from "./dialogs.js";
import { h } from "./dom.js";
import { redraw } from "./screen.js";
import { card, heading, notice } from "./widgets.js";

// Each is an option's key, its label, and a hint.
const NEEDS = [
  ["cpus", "CPUs", "For each task. 1 if empty"],
  ["mem", "Memory", "As in 512M or 16G"],
  ["gpus", "GPUs", "For each task"],
  ["time", "Time limit", "As in 1h30m. With one it may start sooner"],
  ["resources", "Licences and resources", "As in vcs=1, spice=2"],
  ["array", "Array", "As in 1-100, or 1-100%10 for ten at once"],
];
const MORE = [
  ["tasks", "Tasks", "As in 8 or 4-16"],
  ["require", "Requirement", "As in select[mem>8G]"],
  ["constraints", "Constraint", "As in rack=a,b or rack!=c"],
  ["tier", "Tier", "preemptible, preferred or revocable"],
  ["image", "Container image", "An absolute path, or a name in a registry"],
  ["after", "After", "As in done(12) && ended(13)"],
  ["begin", "Begin", "As in +2h, or 18:00 in UTC"],
  ["priority", "Priority", "Higher goes first in its queue"],
  ["retries", "Retries", "If it fails or is lost"],
  ["set", "Job set", "A name that groups jobs"],
  ["labels", "Labels", "As in block=alu, nightly"],
  ["cwd", "Directory", "An absolute path on the worker"],
  ["output", "Output file", "The worker's spool if empty"],
  ["error", "Error file", "The worker's spool if empty"],
];
const LISTS = ["resources", "labels"];
const WHOLE = ["gpus", "priority", "retries"];

function field(
  [name, label, hint],
  control = h("input", { name, id: name, autocomplete: "off", "aria-describedby": `${name}-hint` }),
) {
  return h(
    "div.field",
    h("label", { for: name }, label),
    control,
    h("small", { id: `${name}-hint` }, hint),
  );
}

function optionsOf(form) {
  const given = [...new FormData(form)]
    .map(([name, text]) => [name, text.trim()])
    .filter(([, text]) => text);
  const options = Object.fromEntries(given);
  for (const name of LISTS)
    options[name] &&= options[name]
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean);
  // What is not a number goes as it is, for the server to refuse by name.
  for (const name of WHOLE)
    options[name] &&= /^[+-]?\d+$/.test(options[name]) ? Number(options[name]) : options[name];
  options.hold &&= true;
  return options;
}

// `crypto.randomUUID` is missing on a page that is served over plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function openSubmit({ watch, signal }) {
  const queues = watch("queues", { load: getAll, everyMs: 30_000 });
  let sent = {};
  let isSending = false;
  let problem = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    const options = optionsOf(event.target);
    // The same job again gets the same key, so a retry after a lost answer makes no second job.
    if (sent.text !== JSON.stringify(options))
      sent = { text: JSON.stringify(options), key: newKey() };
    [isSending, problem] = [true, null];
    redraw();
    try {
      const {
        answer: { id },
        warning,
      } = await post("jobs", options, { "Idempotency-Key": sent.key });
      report(`Submitted job ${id}.`);
      if (warning) report(warning, "wait");
      if (!signal.aborted) location.hash = link(["jobs", id]);
    } catch (error) {
      problem = error;
      if (signal.aborted) report(`Submit failed. ${error.message}`, "bad");
    }
    isSending = false;
    redraw();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
      event.currentTarget.requestSubmit();
  }

  function queueChoice() {
    const option = ({ name, open }) =>
      h("option", { key: name, value: name }, open ? name : `${name} (closed)`);
    const usual = queues.value?.find((queue) => queue.default)?.name;
    return h(
      "select",
      { name: "queue", id: "queue" },
      h("option", { value: "" }, usual ? `${usual} (default)` : "default"),
      queues.value?.filter((queue) => !queue.default).map(option),
    );
  }

  const command = {
    name: "shell",
    id: "shell",
    rows: 4,
    required: true,
    spellcheck: "false",
    "aria-describedby": "shell-hint",
  };
  return () => [
    heading("Submit a job"),
    h(
      "form.submit",
      { onsubmit, onkeydown },
      card(
        "What to run",
        {},
        field(["shell", "Command", "Run by /bin/sh on a worker"], h("textarea", command)),
        h(
          "div.fields",
          field(["name", "Name", "To find it by"]),
          field(["queue", "Queue"], queueChoice()),
          field(["project", "Project", "For limits and fair share"]),
        ),
      ),
      card(
        "What it needs",
        {},
        h(
          "div.fields",
          NEEDS.map((each) => field(each)),
        ),
      ),
      h(
        "details.card",
        h("summary", "More options"),
        h(
          "div.fields",
          MORE.map((each) => field(each)),
        ),
      ),
      h(
        "div",
        { role: "alert" },
        problem &&
          notice(
            "bad",
            problem.message,
            problem.isPassing && " Submitting it again unchanged is safe.",
          ),
      ),
      h(
        "div.tools",
        h(
          "button.button.main",
          { "aria-disabled": isSending && "true" },
          isSending ? "Submitting…" : "Submit",
        ),
        h(
          "label.check",
          h("input", { type: "checkbox", name: "hold" }),
          "Hold it until it is released",
        ),
      ),
    ),
  ];
}
