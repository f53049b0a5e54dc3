// From a text file to its lines.

import { Readable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { DecodeStream } from "encoding-sniffer";
import { checkLength } from "./limits.js";

/** Small enough that a piece and all that is cut from it die young. */
const PIECE_BYTES = 64 * 1024;
const BYTE_ORDER_MARK_BYTES = 3;

/** What web pages, fixed-width exports, old Windows tools and joined files leave in text. */
const ODD_BLANKS = ["\u00a0", "\u202f", "\0", "\x1a", "\ufeff"];

function plain(text: string): string {
  let result = text.includes("\x1b") ? stripVTControlCharacters(text) : text;
  for (const blank of ODD_BLANKS) {
    if (result.includes(blank)) result = result.replaceAll(blank, " ");
  }
  return result;
}

/** UTF-8, or what a byte-order mark says. A failure to read comes after the text before it. */
async function* decoded(portions: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const failures: unknown[] = [];
  async function* pieces() {
    try {
      for await (const portion of portions) {
        for (let at = 0; at < portion.length; at += PIECE_BYTES) {
          yield portion.subarray(at, at + PIECE_BYTES);
        }
      }
    } catch (error) {
      failures.push(error);
    }
  }
  const source = pieces();
  const decoder = new DecodeStream({ defaultEncoding: "utf-8", maxBytes: BYTE_ORDER_MARK_BYTES });
  try {
    yield* Readable.from(source, { highWaterMark: 1 }).pipe(decoder);
  } finally {
    await source.return();
  }
  if (failures.length > 0) throw failures[0];
}

/** Some whole lines at a time, with LF between them for LF, CRLF or CR. Refuses one too long. */
export async function* linesOf(
  portions: AsyncIterable<Buffer>,
  nextLine: () => number,
): AsyncGenerator<string> {
  let unfinished = "";
  let afterReturn = false;
  for await (const piece of decoded(portions)) {
    let text: string = afterReturn && piece.startsWith("\n") ? piece.slice(1) : piece;
    afterReturn = text.endsWith("\r");
    if (text.includes("\r")) text = text.replace(/\r\n?/g, "\n");
    const end = text.lastIndexOf("\n");
    const added = end < 0 ? text.length : text.indexOf("\n");
    checkLength(unfinished.length + added, "the line", nextLine());
    if (end < 0) {
      unfinished += text;
      continue;
    }
    const lines = plain(unfinished + text.slice(0, end));
    unfinished = text.slice(end + 1);
    yield lines;
  }
  if (unfinished !== "") yield plain(unfinished);
}
