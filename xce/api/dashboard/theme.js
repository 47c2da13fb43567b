// Light, dark, or whichever the system has.

import { redraw } from "./screen.js";

const KEY = "xce.theme";
const THEMES = ["system", "light", "dark"];
const root = document.documentElement;

root.dataset.theme = THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system";

export const theme = () => root.dataset.theme;

export function nextTheme() {
  root.dataset.theme = THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length];
  localStorage.setItem(KEY, theme());
  redraw();
}
