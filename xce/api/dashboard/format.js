// Numbers, sizes and times for people.

export const NONE = "–";

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

export const number = (value) => numbers.format(value);
export const compact = (value) => brief.format(value);
export const fraction = (used, all) => (all > 0 ? used / all : 0);
export const percent = (part) => `${Math.round(part * 100)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sum = (items, amountOf) => items.reduce((all, each) => all + amountOf(each), 0);

export function pairs(object) {
  return Object.entries(object).map(([name, value]) => (value === "" ? name : `${name}=${value}`));
}

function sizeUnit(bytes) {
  return Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
}

function scaled(bytes, unit) {
  const amount = bytes / 1024 ** unit;
  return number(Number(amount.toFixed(amount < 100 ? 1 : 0)));
}

export function size(bytes) {
  return `${scaled(bytes, sizeUnit(bytes))} ${SIZE_UNITS[sizeUnit(bytes)]}`;
}

export const numberOf = (used, all) => `${number(used)} / ${number(all)}`;
export const sizeOf = (used, all) => `${scaled(used, sizeUnit(all))} / ${size(all)}`;

/** The two largest units, as in `1h 30m`. */
export function duration(milliseconds) {
  if (milliseconds <= 0) return "0s";
  if (milliseconds < 1000) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < 10_000) return `${Math.floor(milliseconds / 100) / 10}s`;
  const seconds = Math.floor(milliseconds / 1000);
  const place = TIME_UNITS.findIndex(([, length]) => seconds >= length);
  const [[unit, length], [smallUnit, smallLength] = []] = TIME_UNITS.slice(place);
  const rest = Math.floor((seconds % length) / smallLength);
  return `${Math.floor(seconds / length)}${unit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

/** From one time to another, or in whole seconds until now. */
export function elapsed(from, to) {
  if (to) return duration(new Date(to) - new Date(from));
  return duration(Math.floor((Date.now() - new Date(from)) / 1000) * 1000);
}

/** How long it is until a time, as in `in 2h 5m`. */
export function until(time) {
  const seconds = Math.ceil((new Date(time) - Date.now()) / 1000);
  return seconds > 0 ? `in ${duration(seconds * 1000)}` : "now";
}

const padded = (...parts) => parts.map((part) => String(part).padStart(2, "0"));

export function clock(time) {
  const at = new Date(time);
  return padded(at.getHours(), at.getMinutes(), at.getSeconds()).join(":");
}

/** In the browser's zone, with the date unless that is today. */
export function moment(time) {
  const at = new Date(time);
  if (at.toDateString() === new Date().toDateString()) return clock(at);
  return `${padded(at.getFullYear(), at.getMonth() + 1, at.getDate()).join("-")} ${clock(at)}`;
}
