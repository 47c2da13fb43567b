// Starts the dashboard, and opens the page that the address names.

import { here } from "./address.js";
import { watchCluster } from "./cluster.js";
import { closeDialogs, forgetReports } from "./dialogs.js";
import { Feed, feeds } from "./feed.js";
import { frame } from "./frame.js";
import { pageAt } from "./pages.js";
import { redraw, show } from "./screen.js";
import { session, takeTokenFromAddress } from "./session.js";
import { onKey } from "./shortcuts.js";
import { signInForm } from "./sign_in.js";
import { visible } from "./text.js";

let signedIn = new AbortController();
let cluster = null;
let visit = null;

function onSession() {
  signedIn.abort();
  signedIn = new AbortController();
  visit?.control.abort();
  visit = null;
  closeDialogs();
  forgetReports();
  show(() => null); // What one user typed is not left for the next.
  if (session.token) {
    cluster = watchCluster(signedIn.signal);
    onAddress();
  } else {
    document.title = "Sign in · XCE";
    show(signInForm);
    document.getElementById("token").focus();
  }
}

function onAddress() {
  if (takeTokenFromAddress() || !session.token) return;
  const { parts } = here();
  const key = JSON.stringify(parts);
  if (visit?.key === key) return redraw();
  const isFirst = !visit;
  visit?.control.abort();
  closeDialogs();
  visit = { key, control: new AbortController() };
  const { signal } = visit.control;
  const watch = (wanted, options) => new Feed(wanted, signal, options);
  const page = pageAt(parts);
  const view = page.open({ name: parts[1], watch, signal, cluster });
  document.title = visible(`${`${page.title} ${parts.slice(1).join("/")}`.trim()} · XCE`);
  show(() => {
    feeds.forEach((feed) => feed.follow());
    return frame(cluster, key, view());
  });
  if (isFirst) return;
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
}

takeTokenFromAddress();
session.changes.addEventListener("change", onSession);
addEventListener("hashchange", onAddress);
addEventListener("keydown", onKey);
// Ages and staleness move on even when no answer comes.
setInterval(redraw, 1000);
onSession();
