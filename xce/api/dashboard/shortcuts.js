// Keys that work on every page.

import { link } from "./address.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { PAGES } from "./pages.js";
import { drawNow } from "./screen.js";
import { session } from "./session.js";
import { nextTheme } from "./theme.js";

const LISTED = PAGES.filter((page) => page.shortcut);
let previousKey = "";

export function showShortcuts() {
  const rows = [
    ...LISTED.map((page) => [["g", page.shortcut], page.title]),
    [["/"], "Search this list, or the jobs"],
    [["t"], "Change the theme"],
    [["←", "→", "↑", "↓"], "Move in a chart or a grid"],
    [["?"], "Show these keys"],
  ];
  const row = ([keys, text]) =>
    h(
      "div",
      h(
        "dt",
        keys.map((key) => h("kbd", key)),
      ),
      h("dd", text),
    );
  ask("Keyboard shortcuts", h("dl.facts", rows.map(row)), { dismiss: "Close" });
}

function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
  drawNow();
}

function focusSearch() {
  if (!document.getElementById("search")) go(link(["jobs"]));
  document.getElementById("search").focus();
}

const ACTIONS = new Map([
  ["/", focusSearch],
  ["t", nextTheme],
  ["?", showShortcuts],
]);

export function onKey(event) {
  const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (!session.token || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const page = previousKey === "g" && LISTED.find((each) => each.shortcut === event.key);
  previousKey = event.key;
  const action = page ? () => go(link(page.path)) : ACTIONS.get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
}
