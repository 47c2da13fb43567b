// What every page knows: who the user is, and how the controllers stand.

import { here } from "./address.js";
import { get } from "./api.js";
import { Feed, feeds } from "./feed.js";

const MOST_CHANGES = 4;

function changesBetween(before, now) {
  const changes = now.controllers.flatMap(({ name, address, reachable }) => {
    const was = before.controllers.find((each) => each.address === address);
    if (!was || was.reachable === reachable) return [];
    return `${name ?? was.name ?? address} ${reachable ? "answers again" : "stopped answering"}`;
  });
  const primaryOf = (status) => status.controllers.find((each) => each.name === status.primary);
  if (!now.primary) return before.primary ? [...changes, "There is no primary"] : changes;
  const { term } = primaryOf(now);
  const isSame = before.primary === now.primary && primaryOf(before).term === term;
  return isSame ? changes : [...changes, `${now.primary} became primary in term ${term}`];
}

export function watchCluster(signal) {
  const cluster = { changes: [] }; // Those seen since the tab was opened, the latest first.

  async function load(path, request) {
    const [before, now] = [cluster.status?.value, await get(path, request)];
    if (!before) return now;
    const seen = changesBetween(before, now).map((text) => ({ at: Date.now(), text }));
    cluster.changes = [...seen.reverse(), ...cluster.changes].slice(0, MOST_CHANGES);
    // What was asked during the outage may be waiting, or resting, for a long time yet.
    if (now.primary && !before.primary) {
      feeds.forEach((feed) => feed !== cluster.status && feed.refresh());
    }
    return now;
  }

  const everyMs = () => (here().parts.length ? 2000 : 500);
  cluster.status = new Feed("status", signal, { load, everyMs, steady: true });
  cluster.caller = new Feed("whoami", signal, { everyMs: 30_000, apart: true });
  return cluster;
}
