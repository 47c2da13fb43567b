// Line drawings on a grid of 16. They go beside words, so they are hidden from screen readers.

import { h } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";
const PATHS = {
  overview: "M2 2h5v7H2zM9 2h5v3H9zM9 7h5v7H9zM2 11h5v3H2z",
  jobs: "M6 4h8M6 8h8M6 12h8M2.2 4h.6M2.2 8h.6M2.2 12h.6",
  hosts: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.2M4.5 11.25h.2",
  queues: "M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  services: "M8 1.8 13.5 5v6L8 14.2 2.5 11V5zM2.5 5 8 8.2 13.5 5M8 8.2v6",
  cron: "M2.5 3.5h11v10h-11zM2.5 6.7h11M5.3 2v2.5M10.7 2v2.5",
  quotas: `${RING}M8 2v6l5.2 3`,
  claims: "M3.5 14V2.5M3.5 3h9l-2.2 3 2.2 3h-9",
  back: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  plus: "M8 3v10M3 8h10",
  keys: "M1.5 4h13v8h-13zM4 6.7h.1M6.7 6.7h.1M9.3 6.7h.1M12 6.7h.1M5 9.5h6",
  theme: `${RING}M8 2v12M8 5l3.5-1.5M8 8.5 13.3 6M8 12l5.6-2.6`,
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.5 5.5 14 8l-2.5 2.5",
  download: "M8 2.5V10M5 7.5l3 3 3-3M3 13.5h10",
  warning: "M8 2.2 1.7 13.3h12.6zM8 6.5v3M8 11.4v.1",
  check: "M3 8.5l3.3 3.2L13 4.7",
  cross: "M4 4l8 8M12 4l-8 8",
  play: "M5 3.3v9.4L12.5 8z",
  pause: "M5.7 3.5v9M10.3 3.5v9",
  clock: `${RING}M8 5v3.2l2 1.3`,
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  barred: `${RING}M3.8 12.2l8.4-8.4`,
  question: "M5.3 5.7a2.7 2.7 0 1 1 3.9 2.4C8.4 8.5 8 9 8 10M8 13v.1",
  down: "M8 3v10M4 9l4 4 4-4",
  up: "M8 13V3M4 7l4-4 4 4",
  star: "m8 2 1.8 3.9 4.2.5-3.1 2.9.8 4.2L8 11.4l-3.7 2.1.8-4.2L2 6.4l4.2-.5z",
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    h("path", { d: PATHS[name] }),
  );
}
