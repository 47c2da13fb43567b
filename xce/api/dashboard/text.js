// Users' text is shown, never obeyed.

// Controls other than tab and newline, and the marks that reorder or break the text around them.
const HIDDEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
const CONTROL_PICTURES = 0x2400;

export function visible(text) {
  return text.replace(HIDDEN, (character) => {
    const code = character.charCodeAt(0);
    if (code < 0x20) return String.fromCharCode(CONTROL_PICTURES + code);
    return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

export function shortened(text, most) {
  return text.length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
}

/** A command as a shell would take it. */
export function commandLine(words) {
  const quoted = (word) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return words.map(quoted).join(" ");
}
