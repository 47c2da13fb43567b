// Requests to the HTTP API, with the user's token.

import { session, signOut } from "./session.js";

const PATIENCE_MS = 30_000;
const MOST_PAGES = 100;

/** `status` is 0 if the server gave no answer. */
export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may well work later. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().flatMap((each) => (each || each === 0 ? [[name, each]] : [])),
  );
  const joint = path.includes("?") ? "&" : "?";
  return pairs.length ? `${path}${joint}${new URLSearchParams(pairs)}` : path;
}

export function pathOf(...parts) {
  return parts.map(encodeURIComponent).join("/");
}

export function asProblem(error) {
  return error instanceof Problem ? error : new Problem(0, "The API server does not answer.");
}

/** The response, once its headers have come and say that all is well. */
export async function send(path, { headers, ...options }) {
  const { token } = session;
  const response = await fetch(`v1/${path}`, {
    ...options,
    cache: "no-store",
    headers: { ...headers, Authorization: `Bearer ${token}` },
  });
  if (response.ok) return response;
  // A proxy's error is not JSON.
  const body = await response.json().catch(() => ({}));
  const text = body.detail || body.title || `The server answered ${response.status}.`;
  const message = text[0].toUpperCase() + text.slice(1);
  if (response.status === 401 && token === session.token) signOut(message);
  throw new Problem(response.status, message);
}

async function exchange(path, { signal, ...options }) {
  const signals = [AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean);
  try {
    const response = await send(path, { ...options, signal: AbortSignal.any(signals) });
    return { answer: await response.json(), warning: response.headers.get("XCE-Warning") };
  } catch (error) {
    throw asProblem(error);
  }
}

export async function get(path, signal) {
  return (await exchange(path, { signal })).answer;
}

/** Resolves to `{answer, warning}`. */
export async function change(method, path, body = {}, headers = {}) {
  try {
    return await exchange(path, {
      method,
      body: JSON.stringify(body),
      headers: { ...headers, "Content-Type": "application/json" },
    });
  } catch (problem) {
    if (problem.status === 0) problem.message += " The request may still have taken effect.";
    throw problem;
  }
}

export const post = (...request) => change("POST", ...request);

export async function getAll(path, signal) {
  const items = [];
  let cursor = null;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await get(withQuery(path, { limit: 1000, cursor }), signal);
    items.push(...page.items);
    if (!(cursor = page.next)) break;
  }
  return items;
}

/** Up to `wanted` items of a search, whose pages may be short or empty before its end. */
export async function search(path, { cursor, wanted }, signal) {
  const items = [];
  let next = cursor;
  for (let pages = 0; pages < MOST_PAGES && items.length < wanted; pages++) {
    const query = { limit: wanted - items.length, cursor: next };
    const page = await get(withQuery(path, query), signal);
    items.push(...page.items);
    if (!(next = page.next)) break;
  }
  return { items, next };
}
