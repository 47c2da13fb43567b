// One view of everything, drawn again at most once a frame.

import { patch } from "./dom.js";

let view = () => null;
let isDue = false;

export function show(newView) {
  view = newView;
  drawNow();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => isDue && drawNow());
}

export function drawNow() {
  isDue = false;
  const focused = document.activeElement;
  const region = focused?.parentElement?.closest("[tabindex]");
  patch(document.getElementById("app"), view());
  if (focused === document.body || document.activeElement !== document.body) return;
  // The focused element was moved or has gone. The keyboard stays as near to it as it can.
  const heir = [focused, region, document.querySelector("main")].find((each) => each?.isConnected);
  heir?.focus({ preventScroll: true });
}

/** Give `after` to an element, and `width` follows it. */
export function ruler(signal) {
  let watched = null;
  const observer = new ResizeObserver(([entry]) => {
    measure.width = Math.floor(entry.contentRect.width);
    redraw();
  });
  signal.addEventListener("abort", () => observer.disconnect());
  const measure = {
    width: 0,
    after(element) {
      if (element === watched) return;
      observer.disconnect();
      observer.observe((watched = element));
    },
  };
  return measure;
}

/** A pointer also leaves an element when the page shifts, and that must not undo what keys chose. */
export const isSteeredByKeys = (element) => element.matches(":focus-visible");
