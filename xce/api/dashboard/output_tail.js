// The end of one stream of one attempt, however long the whole is and however fast it grows.

import { asProblem, send, withQuery } from "./api.js";

const KEPT_BYTES = 256 * 1024;
const MOST_PIECES = 1000;
// Colours and line clearing mean nothing here. Any other escape is left for the reader to see.
const DECORATION = /\x1b\[[0-9;]{0,32}[mK]/g;
// What may turn out to be one of those, or half of a CRLF, once more has come.
const UNFINISHED = /(?:\r|\x1b(?:\[[0-9;]{0,32})?)$/;

export class OutputTail {
  pieces = []; // Each is `{offset, text}`. They are only added and dropped, so a selection lasts.
  #path;
  #offset = 0;
  #decoder = new TextDecoder();
  #unfinished = "";

  constructor(path) {
    this.#path = path;
  }

  get skippedBytes() {
    return this.pieces[0]?.offset ?? 0;
  }

  /** `isLast` says that the attempt has ended. */
  async catchUp(isLast, signal) {
    let start = this.#offset;
    let read = await this.#read(start, 2 * KEPT_BYTES, signal);
    if (read.length >= 2 * KEPT_BYTES) {
      start = (await this.#nearEnd(start + read.length - 1, signal)) - KEPT_BYTES / 2;
      read = await this.#read(start, 2 * KEPT_BYTES, signal);
    }
    if (signal.aborted) return; // Its successor reads the same bytes.
    if (start !== this.#offset)
      [this.pieces, this.#decoder, this.#unfinished] = [[], new TextDecoder(), ""];
    this.#offset = start;
    const step = KEPT_BYTES / 16;
    for (let place = 0; place < read.length; place += step)
      this.#add(read.subarray(place, place + step));
    if (isLast && this.#unfinished) this.#add(new Uint8Array(), true);
  }

  /** The API does not tell the size, so this doubles its steps to the end and then halves them. */
  async #nearEnd(known, signal) {
    const exists = async (offset) => (await this.#read(offset, 1, signal)).length > 0;
    let [offset, step] = [known, KEPT_BYTES / 2];
    for (; await exists(offset + step); step *= 2) offset += step;
    for (step /= 2; step >= KEPT_BYTES / 2; step /= 2) {
      if (await exists(offset + step)) offset += step;
    }
    return offset;
  }

  /** It stops once it has `enough` bytes. */
  async #read(offset, enough, signal) {
    try {
      const reader = (await send(withQuery(this.#path, { offset }), { signal })).body.getReader();
      const chunks = [];
      for (let bytes = 0, read; bytes < enough && !(read = await reader.read()).done;) {
        chunks.push(read.value);
        bytes += read.value.length;
      }
      await reader.cancel();
      return new Uint8Array(await new Blob(chunks).arrayBuffer());
    } catch (error) {
      throw asProblem(error);
    }
  }

  #add(bytes, isLast = false) {
    const all = this.#unfinished + this.#decoder.decode(bytes, { stream: !isLast });
    const whole = isLast ? all : all.replace(UNFINISHED, "");
    this.#unfinished = all.slice(whole.length);
    this.pieces.push({
      offset: this.#offset,
      text: whole.replace(DECORATION, "").replace(/\r\n?/g, "\n"),
    });
    this.#offset += bytes.length;
    while (this.#offset - this.skippedBytes > KEPT_BYTES || this.pieces.length > MOST_PIECES)
      this.pieces.shift();
  }
}
