// Thousands of small squares, for hosts or an array's elements. All the squares that look alike
// are one path, so the page stays light. The pointer or the arrow keys choose one, to read or open.

import { h } from "./dom.js";
import { isSteeredByKeys, redraw, ruler } from "./screen.js";

const PITCH = { least: 9, most: 30 };
const GAP = 2;
// Strokes across a square whose side is 1.
const MARKS = {
  cross: [
    [0, 0, 1, 1],
    [1, 0, 0, 1],
  ],
  slash: [[0, 1, 1, 0]],
  dash: [[0, 0.5, 1, 0.5]],
  bars: [
    [0.25, 0, 0.25, 1],
    [0.75, 0, 0.75, 1],
  ],
  check: [
    [0, 0.55, 0.35, 0.9],
    [0.35, 0.9, 1, 0.15],
  ],
  arrow: [
    [0.25, 0, 0.8, 0.5],
    [0.8, 0.5, 0.25, 1],
  ],
  dot: [[0.45, 0.5, 0.55, 0.5]],
};

function markPath(mark, x, y, side) {
  const at = (origin, part) => (origin + side * (0.28 + part * 0.44)).toFixed(1);
  return MARKS[mark]
    .map(([x1, y1, x2, y2]) => `M${at(x, x1)} ${at(y, y1)}L${at(x, x2)} ${at(y, y2)}`)
    .join("");
}

function paths(looks, cornerOf, side) {
  const byTone = new Map();
  looks.forEach(({ tone, mark }, place) => {
    if (!byTone.has(tone)) byTone.set(tone, { squares: "", marks: "" });
    const [x, y] = cornerOf(place);
    // Its stroke, which rounds the corners, makes up the rest.
    byTone.get(tone).squares += `M${x + 1.5} ${y + 1.5}h${side - 3}v${side - 3}h${3 - side}z`;
    if (mark) byTone.get(tone).marks += markPath(mark, x, y, side);
  });
  return [...byTone].map(([tone, { squares, marks }]) =>
    h(
      "g",
      { key: tone, class: tone },
      h("path.squares", { d: squares }),
      h("path.marks", { d: marks }),
    ),
  );
}

export function swatch(look, text) {
  const picture = h(
    "svg.swatch",
    { viewBox: "0 0 14 14", "aria-hidden": "true" },
    paths([look], () => [0, 0], 14),
  );
  return h("span", picture, text);
}

/**
 * Returns the function that draws `items`, in about `height` pixels. `lookOf` gives an item's
 * `{tone, mark}`, and is compared by identity: pass another function when the looks change.
 */
export function grid(name, signal, { height, describe, hrefOf }) {
  const measure = ruler(signal);
  let chosen = null;
  let drawn = { inputs: [] };

  function choose(place) {
    chosen = place;
    redraw();
  }

  return (items, lookOf) => {
    const width = Math.max(measure.width, 100);
    const fitting = Math.floor(Math.sqrt((width * height) / items.length));
    const pitch = Math.min(Math.max(fitting, PITCH.least), PITCH.most);
    const side = pitch - (pitch > 12 ? GAP : 1);
    const columns = Math.floor(width / pitch);
    const cornerOf = (place) => [(place % columns) * pitch, Math.floor(place / columns) * pitch];
    const inputs = [items, lookOf, width];
    if (inputs.some((each, place) => each !== drawn.inputs[place])) {
      drawn = { inputs, paths: paths(items.map(lookOf), cornerOf, side) };
    }
    const item = items[chosen];

    function placeAt(event) {
      const box = event.currentTarget.getBoundingClientRect();
      const column = Math.floor((event.clientX - box.left) / pitch);
      return column < columns
        ? Math.floor((event.clientY - box.top) / pitch) * columns + column
        : null;
    }

    function open(place) {
      if (items[place]) location.hash = hrefOf(items[place]);
    }

    function onkeydown(event) {
      if (event.key === "Enter") return open(chosen);
      const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
      const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
      if (!step) return;
      event.preventDefault();
      choose(Math.min(Math.max((chosen ?? 0) + step, 0), items.length - 1));
    }

    const [x, y] = cornerOf(chosen);
    return [
      h(
        "div.grid",
        {
          tabindex: 0,
          role: "application",
          "aria-label": name,
          after: measure.after,
          onkeydown,
          onfocus: () => choose(chosen ?? 0),
          onblur: () => choose(null),
          onpointermove: (event) => choose(placeAt(event)),
          onpointerleave: (event) => isSteeredByKeys(event.currentTarget) || choose(null),
          onclick: (event) => open(placeAt(event)),
        },
        h(
          "svg",
          {
            width: "100%",
            height: Math.ceil(items.length / columns) * pitch,
            "aria-hidden": "true",
          },
          drawn.paths,
          item &&
            h("rect.chosen", { x: x - 1, y: y - 1, width: side + 2, height: side + 2, rx: 3 }),
        ),
      ),
      h(
        "p.readout",
        { "aria-live": "polite", class: !item && "muted" },
        item ? describe(item) : "Point at a square, or use the arrow keys and Enter.",
      ),
    ];
  };
}
