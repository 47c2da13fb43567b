// Views are plain descriptions, and `patch` changes only what differs from the last one. Nodes
// therefore outlive an update, and with them focus, selection, scroll and what was typed.

import { visible } from "./text.js";

const SVG = "http://www.w3.org/2000/svg";
const SPOKEN = new Set(["title", "aria-label"]);
// The user changes these too, so they are compared with the element and not with the last view.
const LIVE = new Set(["value", "checked"]);
const drawn = new WeakMap();
const afterwards = [];

/**
 * `h("a.button", {href}, "Text")`. Besides attributes there are `key`, `on…` handlers, `style` as
 * an object, and `after`, which is called with the element after each update.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const hasProperties = first?.constructor === Object && !first.tag;
  const properties = hasProperties ? { ...children.shift() } : {};
  if (properties.class) classes.push(properties.class);
  if (classes.length) properties.class = classes.join(" ");
  const identity = properties.key === undefined ? selector : `${selector} ${properties.key}`;
  return { tag, identity, properties, children };
}

export function patch(parent, views) {
  patchChildren(parent, views);
  // These may measure, and a layout of a page that is half changed could move its scroll.
  afterwards.splice(0).forEach((call) => call());
}

function patchChildren(parent, views) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    const identity = drawn.get(node)?.identity;
    if (!spare.has(identity)) spare.set(identity, []);
    spare.get(identity).push(node);
  }
  const wanted = [views]
    .flat(Infinity)
    .filter((view) => view || view === 0)
    .map((view) => (view.tag ? view : { identity: "#text", text: String(view) }));
  const nodes = wanted.map((view) => spare.get(view.identity)?.shift() ?? create(parent, view));
  // Removing first means that nodes which keep their order are never moved.
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, place) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[place]);
  });
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(node, view) {
  const before = drawn.get(node);
  if (before === view) return;
  drawn.set(node, view);
  if (!view.tag) {
    if (before?.text !== view.text) node.data = visible(view.text);
    return;
  }
  const old = before?.properties ?? {};
  const { properties } = view;
  for (const name of Object.keys({ ...old, ...properties })) {
    if (!LIVE.has(name) && old[name] !== properties[name]) set(node, name, properties[name]);
  }
  patchChildren(node, view.children);
  for (const name of LIVE) {
    if (name in properties && (!before || node[name] !== properties[name])) {
      node[name] = properties[name];
    }
  }
  if (properties.after) afterwards.push(() => properties.after(node));
}

function set(node, name, value) {
  if (name === "key" || name === "after") return;
  if (name.startsWith("on")) node[name] = value;
  else if (name === "style") Object.assign(node.style, value);
  else if (value === false || value === null || value === undefined) node.removeAttribute(name);
  else if (SPOKEN.has(name)) node.setAttribute(name, visible(value));
  else node.setAttribute(name, value === true ? "" : value);
}
