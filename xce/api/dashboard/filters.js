// Controls whose values live in the address. Changing one goes back to a list's first page.

import { here, setQuery } from "./address.js";
import { h } from "./dom.js";
import { select } from "./widgets.js";

const TYPING_MS = 250;

export const setFilter = (changes) => setQuery({ ...changes, cursor: null, page: null });

export function choiceFilter(name, title, choices) {
  return select(title, choices, here().query[name] ?? "", (value) => setFilter({ [name]: value }));
}

/** Returns a function that draws text filters. What is typed applies after a pause, or on Enter. */
export function textFilters(signal) {
  let typed = {};
  let timer = null;
  signal.addEventListener("abort", () => clearTimeout(timer));

  function apply() {
    clearTimeout(timer);
    const changes = typed;
    typed = {};
    if (Object.keys(changes).length) setFilter(changes);
  }

  return (name, title, { onEnter, ...properties } = {}) =>
    h("input", {
      key: name,
      type: "search",
      "aria-label": title,
      placeholder: title,
      autocomplete: "off",
      spellcheck: "false",
      maxlength: 1024,
      value: typed[name] ?? here().query[name] ?? "",
      oninput(event) {
        typed[name] = event.target.value;
        clearTimeout(timer);
        timer = setTimeout(apply, TYPING_MS);
      },
      onkeydown(event) {
        if (event.key !== "Enter") return;
        apply();
        onEnter?.(event.target.value.trim());
      },
      ...properties,
    });
}
