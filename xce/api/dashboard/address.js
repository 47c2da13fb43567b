// Where the user is: `#/PAGE/NAME?QUERY`. Filters live in the query, so a view can be shared.

import { pathOf, withQuery } from "./api.js";

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function here() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return {
    parts: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export function link(parts, query = {}) {
  return withQuery(`#/${pathOf(...parts)}`, query);
}

/** This page with some of its query changed. An empty value removes one. */
export function linkWith(changes) {
  const { parts, query } = here();
  return link(parts, { ...query, ...changes });
}

/** Like following `linkWith`, but Back does not step through each change. */
export function setQuery(changes) {
  history.replaceState(null, "", linkWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
