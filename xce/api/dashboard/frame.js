// What surrounds every page: the menu, the user, and whether the data can be trusted.

import { here, link } from "./address.js";
import { reportsView } from "./dialogs.js";
import { h } from "./dom.js";
import { feeds } from "./feed.js";
import { elapsed, moment } from "./format.js";
import { icon } from "./icons.js";
import { PAGES } from "./pages.js";
import { signOut } from "./session.js";
import { showShortcuts } from "./shortcuts.js";
import { nextTheme, theme } from "./theme.js";
import { button } from "./widgets.js";

const HEALTH = [
  ["good", "check", "Healthy"],
  ["wait", "warning", "Degraded"],
  ["bad", "cross", "No primary"],
];

export const logo = () => h("img.logo", { src: "static/icon.svg", alt: "" });

/** Why what is shown may be out of date, and when its oldest part was read. Null if it is live. */
function staleness({ status }) {
  const shown = [...feeds].filter((feed) => !feed.isApart);
  const hasNoPrimary = !status.isStale && status.value && !status.value.primary;
  const stale = shown.filter((feed) => (hasNoPrimary ? feed !== status : feed.isStale));
  if (!stale.length && !hasNoPrimary) return null;
  const times = stale.map((feed) => feed.readAt).filter(Boolean);
  const cause = hasNoPrimary
    ? "The cluster has no primary, so nothing can be read or changed."
    : (stale.find((feed) => feed.problem)?.problem.message ?? "The cluster is slow to answer.");
  return { cause, since: times.length ? Math.min(...times) : null };
}

function staleBanner({ cause, since }) {
  return h(
    "div.stale",
    icon("warning"),
    h("strong", since ? `Stale since ${moment(since)}` : "No data"),
    h("span", cause),
    // Read aloud, a count of seconds would never stop.
    h("span.age", { "aria-hidden": "true" }, since && `${elapsed(since)} old, retrying`),
  );
}

function health(status) {
  if (!status.value && !status.isStale) return null;
  const [tone, picture, text] = status.isStale
    ? ["bad", "cross", "Not connected"]
    : HEALTH[status.value.health];
  return h("a.badge", { href: link([]), class: tone }, icon(picture), text);
}

function slowness() {
  const times = [...feeds]
    .filter((feed) => feed.isSlowed && feed.readAt)
    .map((feed) => feed.readAt);
  const title = "What takes long to read is read less often.";
  return times.length > 0 && h("span.note", { title }, `Read ${elapsed(Math.min(...times))} ago`);
}

function menu() {
  const [section] = here().parts;
  const item = ({ path, title, icon: picture }) =>
    h(
      "a",
      { href: link(path), "aria-current": path[0] === section && "page" },
      icon(picture),
      title,
    );
  return h("nav", { "aria-label": "Pages" }, PAGES.filter((page) => page.icon).map(item));
}

function settings(caller) {
  const item = (picture, text, onclick) =>
    button([icon(picture), h("span", text)], onclick, { class: "plain", "aria-label": text });
  return h(
    "div.settings",
    item("theme", `Theme: ${theme()}`, nextTheme),
    item("keys", "Shortcuts", showShortcuts),
    item("leave", "Sign out", () => signOut()),
    caller && h("p.caller", h("strong", caller.user), h("span.tag", caller.role)),
  );
}

export function frame(cluster, key, content) {
  const stale = staleness(cluster);
  const skip = () => document.querySelector("main").focus();
  return [
    button("Skip to the content", skip, { class: "skip" }),
    h(
      "header.sidebar",
      h(
        "div.brand",
        logo(),
        h("div", h("strong", "XCE"), h("span", cluster.status.value?.cluster)),
      ),
      h("div.health", health(cluster.status), slowness()),
      menu(),
      settings(cluster.caller.value),
    ),
    h(
      "div.content",
      h("div.banner", { role: "alert" }, stale && staleBanner(stale)),
      h("main", { key, tabindex: -1 }, content),
    ),
    reportsView(),
  ];
}
