// What `dump --format text` writes:
//
//   0/1000080 Heap/INSERT info 0x00 length 8241 xid 813, 1663/5/16396 main 66 image # public.t

import { BadLine, quoted } from "./bad-line.js";
import { checkCells } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { addBlock, toRecord } from "./row.js";
import { isComment, isElision, isFence, isPrompt } from "./surroundings.js";

export const beginsDumpText = (trimmed: string): boolean =>
  /^[\da-f]+\/[\da-f]+\s+\S+\s+info\b/i.test(trimmed);

/** One more than a record's head has. */
const MAX_WORDS = 9;

function readLine(line: string, reading: Reading): void {
  const [text = ""] = line.split(/[;#]/, 1);
  const details = line[text.length] === ";" ? line.slice(text.length + 1) : undefined;
  checkCells(text, ",");
  const [head = [], ...blocks] = text.split(",").map((part) => part.trim().split(/\s+/, MAX_WORDS));
  const [lsn, type = "", ...labelled] = head;
  const [info, length, xid] = ["info", "length", "xid"].map((name) => {
    const [label, value = ""] = labelled.splice(0, 2);
    if (label !== name) throw new BadLine(`"${name}" is missing`);
    return value;
  });
  const [rmgr, operation] = type.split("/", 2);
  const draft = toRecord({ lsn, rmgr, info, length, xid, operation, details }, reading);
  for (const [relation, fork = "", block = "", ...flags] of blocks.filter(([first]) => first)) {
    labelled.push(...flags.filter((flag) => flag !== "image" && flag !== "init"));
    addBlock(draft, {
      relation,
      fork,
      block,
      image: flags.includes("image"),
      willInit: flags.includes("init"),
    });
  }
  if (labelled.length > 0)
    throw new BadLine(`expected "image", "init" or a comma, not ${quoted(labelled[0])}`);
}

export const dumpText = (reading: Reading): Format => ({
  read(line) {
    const text = line.trim();
    if (text && ![isComment, isFence, isPrompt, isElision].some((is) => is(text)))
      readLine(text, reading);
  },
  end() {},
});
