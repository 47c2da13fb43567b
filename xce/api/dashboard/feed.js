// Keeps one answer of the API fresh: one request at a time, and none while the tab is hidden.

import { get, Problem } from "./api.js";
import { redraw } from "./screen.js";

// A feed rests this many times as long as its answer took, so large lists are read less often.
const REST_FACTOR = 8;
const LONGEST_REST_MS = 30_000;
const RETRY_MS = 1000;
const LATE_MS = 5000;

export const feeds = new Set();

export class Feed {
  value = null;
  problem = null;
  readAt = null;
  isSlowed = false;
  #previousMs = 0;
  #wanted;
  #options;
  #asked = null;
  #answered = null;
  #request = null;
  #timer = null;

  /**
   * `wanted` is a path, or a function that says what to load now, or null for nothing. `everyMs`
   * may be a function too. A `steady` feed does not slow down. While `unless()` says that
   * nothing can have changed, it is not read again. A feed that is `apart` is left out of the
   * banner, and its page says when it is stale.
   */
  constructor(wanted, signal, options) {
    this.#wanted = typeof wanted === "function" ? wanted : () => wanted;
    this.#options = { everyMs: 2000, load: get, steady: false, ...options };
    feeds.add(this);
    signal.addEventListener("abort", () => {
      feeds.delete(this);
      this.#stop();
    });
    this.follow();
  }

  /** Whether `value` still answers an earlier question. */
  get isBehind() {
    return JSON.stringify(this.#wanted()) !== this.#answered;
  }

  get isApart() {
    return Boolean(this.#options.apart);
  }

  get isStale() {
    const isLate = this.#request && Date.now() - this.#request.since > LATE_MS;
    return Boolean(this.problem?.isPassing || isLate);
  }

  follow() {
    if (JSON.stringify(this.#wanted()) !== this.#asked) this.refresh();
  }

  async refresh() {
    this.#stop();
    const wanted = this.#wanted();
    if (JSON.stringify(wanted) !== this.#asked) [this.#previousMs, this.isSlowed] = [0, false];
    this.#asked = JSON.stringify(wanted);
    if (wanted === null || document.hidden || !feeds.has(this)) return;
    const request = (this.#request = { since: Date.now(), control: new AbortController() });
    const outcome = await this.#load(wanted, request.control.signal);
    if (request !== this.#request) return;
    Object.assign(this, outcome);
    if (!this.problem?.isPassing) this.#answered = this.#asked;
    this.#request = null;
    this.#rest(this.#restMs(Date.now() - request.since));
    redraw();
  }

  #rest(restMs) {
    const isNeedless = () => !this.problem && this.#options.unless?.();
    this.#timer = setTimeout(() => (isNeedless() ? this.#rest(RETRY_MS) : this.refresh()), restMs);
  }

  async #load(wanted, signal) {
    try {
      return { value: await this.#options.load(wanted, signal), problem: null, readAt: Date.now() };
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      return problem.isPassing ? { problem } : { problem, value: null };
    }
  }

  #restMs(tookMs) {
    if (this.problem?.isPassing) return RETRY_MS;
    const { everyMs, steady } = this.#options;
    const restMs = typeof everyMs === "function" ? everyMs() : everyMs;
    // One slow answer, as in a failover, says nothing of a list's size.
    const costMs = steady ? 0 : Math.min(tookMs, this.#previousMs);
    this.#previousMs = tookMs;
    const slowedMs = Math.min(costMs * REST_FACTOR, LONGEST_REST_MS);
    this.isSlowed = slowedMs > Math.max(restMs, LATE_MS);
    return Math.max(restMs, slowedMs);
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#request?.control.abort();
    this.#request = null;
  }
}

export function refreshAll() {
  feeds.forEach((feed) => feed.refresh());
}

document.addEventListener("visibilitychange", refreshAll);
