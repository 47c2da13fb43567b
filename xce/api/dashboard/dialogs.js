// Modal questions, and short reports of what an action did.

import { h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { redraw } from "./screen.js";
import { button } from "./widgets.js";

const REPORT_MS = 5000;
const MOST_REPORTS = 4;
let reports = [];

/** Resolves to the fields in `body` if the user agrees, and to null otherwise. */
export function ask(title, body, { agree, destroys = false, dismiss = "Cancel" }) {
  const dialog = document.createElement("dialog");
  dialog.setAttribute("aria-labelledby", "question");
  patch(
    dialog,
    h(
      "form",
      { onsubmit: (event) => (event.preventDefault(), dialog.close("agreed")) },
      h("h2", { id: "question" }, title),
      body,
      // The harmless button comes first, so it has the focus unless there is a field.
      h(
        "div.tools",
        button(dismiss, () => dialog.close()),
        agree && h("button.button", { class: destroys ? "danger" : "main" }, agree),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const fields = Object.fromEntries(new FormData(dialog.firstChild));
      dialog.remove();
      resolve(dialog.returnValue === "agreed" ? fields : null);
    };
  });
}

export function forgetReports() {
  reports = [];
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

function forget(unwanted) {
  reports = reports.filter((each) => each !== unwanted);
  redraw();
}

/** Good news goes by itself. Anything else stays until it is dismissed. */
export function report(text, tone = "good") {
  const added = { text, tone };
  reports = [...reports, added].slice(-MOST_REPORTS);
  if (tone === "good") setTimeout(() => forget(added), REPORT_MS);
  redraw();
}

export function reportsView() {
  const view = (each) =>
    h(
      "div.report",
      { class: each.tone },
      icon(each.tone === "good" ? "check" : "warning"),
      h("span", each.text),
      button(icon("cross"), () => forget(each), { "aria-label": "Dismiss", class: "plain" }),
    );
  return h("div.reports", { role: "status", "aria-label": "Reports" }, reports.map(view));
}
