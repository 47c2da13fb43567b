// Saves what the API streams. A link can't carry the token, so the page has to hold the file.

import { asProblem, Problem, send } from "./api.js";
import { report } from "./dialogs.js";
import { size } from "./format.js";

const MOST_BYTES = 256 * 2 ** 20;
const SAVING_MS = 60_000;

/** `command` is what to use for a larger one. */
export async function download(path, name, command) {
  try {
    const reader = (await send(path, {})).body.getReader();
    const chunks = [];
    for (let bytes = 0, read; !(read = await reader.read()).done; chunks.push(read.value)) {
      if ((bytes += read.value.length) <= MOST_BYTES) continue;
      await reader.cancel();
      throw new Problem(413, `It is larger than ${size(MOST_BYTES)}. Use ${command}.`);
    }
    const href = URL.createObjectURL(new Blob(chunks, { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  } catch (error) {
    report(`Download failed for ${name}. ${asProblem(error).message}`, "bad");
  }
}
