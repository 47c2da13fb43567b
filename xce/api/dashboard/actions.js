// A button that asks, sends one request, and reports what came of it.

import { change } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { refreshAll } from "./feed.js";
import { button } from "./widgets.js";

export function field(name, label, properties = {}) {
  return h(
    "label.field",
    h("span", label),
    h("input", { name, autocomplete: "off", ...properties }),
  );
}

export function tick(name, label) {
  return h("label.check", h("input", { type: "checkbox", name }), label);
}

/**
 * With an `effect` to explain, it asks first, and `request` is given the `fields` that were filled
 * in. It returns `[method, path, body]`. `done` is the report, or makes it from the answer.
 */
export function action(verb, name, options) {
  const { label = verb, title = `${verb} ${name}` } = options;
  const { effect, fields, destroys, request, done, then } = options;
  async function perform() {
    const typed = effect
      ? await ask(`${title}?`, [h("p", effect), fields], { agree: verb, destroys })
      : {};
    if (!typed) return;
    const given = Object.entries(typed).filter(([, text]) => text.trim());
    try {
      const { answer } = await change(...request(Object.fromEntries(given)));
      report(typeof done === "function" ? done(answer) : `${done} ${name}.`);
      then?.();
    } catch (problem) {
      report(`${verb} failed for ${name}. ${problem.message}`, "bad");
    }
    refreshAll();
  }
  return button(label, perform, { key: verb, "aria-label": title, class: destroys && "risky" });
}
