// From a text file to its lines.

import { pipeline } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { DecodeStream } from "encoding-sniffer";
import { checkLength } from "./limits.js";

/** UTF-8, or what a byte-order mark says. */
const ENCODING = { defaultEncoding: "utf-8", maxBytes: 3 };

/** Some whole lines at a time, without their colour codes. Refuses one that is too long. */
export async function* linesOf(
  bytes: AsyncIterable<Buffer>,
  nextLine: () => number,
): AsyncGenerator<string[]> {
  let unfinished = "";
  let afterReturn = false;
  // A failure comes out of the last stream.
  const decoded: AsyncIterable<string> = pipeline(bytes, new DecodeStream(ENCODING), () => {});
  for await (const text of decoded) {
    const lines = text.slice(afterReturn && text.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
    afterReturn = text.endsWith("\r");
    lines[0] = unfinished + lines[0];
    checkLength(lines[0].length, "the line", nextLine());
    unfinished = lines.pop() as string;
    yield lines.map(stripVTControlCharacters);
  }
  if (unfinished !== "") yield [stripVTControlCharacters(unfinished)];
}
