import { once } from "node:events";
import { type Command, Option } from "commander";
import type { IndexRows } from "../core/bindings/index-scan.js";
import { required } from "../core/options.js";
import { type ScanOptions, scanIndex } from "../index-scan/scan.js";
import { addExample, addJsonFlag, type Flags } from "./flags.js";
import { renderScan } from "./render/scan.js";
import { printResult, withTerminal } from "./terminal.js";

async function printTids({ blocks, offsets, keys, nulls }: IndexRows, signal: AbortSignal) {
  let lines = "";
  for (let i = 0; i < blocks.length; i++) {
    const key = keys ? `\t${nulls?.[i] ? "\\N" : keys[i]}` : "";
    lines += `(${blocks[i]},${offsets[i]})${key}\n`;
  }
  if (!process.stdout.write(lines)) await once(process.stdout, "drain", { signal });
}

async function run(flags: Flags<ScanOptions> & { tids?: boolean; keys?: boolean }): Promise<void> {
  const { tids, keys, ...rest } = flags;
  if (!tids && !keys) {
    const result = await withTerminal(rest, scanIndex);
    return printResult(result, flags.json, renderScan);
  }
  if (keys) required(flags.keyType, "keyType");
  // No progress bar, which would be drawn among the lines.
  await withTerminal(rest, (options) => {
    const onRows = (rows: IndexRows) =>
      printTids(keys ? rows : { ...rows, keys: undefined }, options.signal);
    return scanIndex({ ...options, onProgress: undefined, onRows });
  });
}

export function define(command: Command): void {
  command
    .description(
      "Read a B-tree index in order, and the heap page of each TID, with prefetching. " +
        "Row visibility is not judged. The files are opened read-only.",
    )
    .requiredOption("--index <file>", "the index's file, as pg_relation_filepath() names it")
    .requiredOption("--heap <file>", "its table's file")
    .option("--backward", "scan from the last key to the first")
    .option("--limit <n>", "stop after this many rows")
    .option("--key-type <type>", "the first column's type: int2, int4 or int8")
    .option("--min <key>", "the lowest key; needs --key-type")
    .option("--max <key>", "the highest key; needs --key-type")
    .option("--include-dead", "also give items that are marked dead, as a hot standby does")
    .option("--no-prefetch", "read each heap page only when it is wanted")
    .option("--no-yield", "let the look-ahead read as many leaves as it has room for")
    .option("--no-limit-hint", "do not tell the look-ahead about --limit")
    .option("--io-concurrency <n>", "reads in flight (default: 32)")
    .option("--engine <name>", "how reads are started: fadvise (default) or pread")
    .option("--direct", "read past the kernel's cache, with the pread engine")
    .option("--shared-buffers <size>", "the buffer pool (default: 128MB)")
    .option("--no-checksums", "do not verify page checksums")
    .addOption(new Option("--tids", "print (block,offset) lines instead").conflicts("json"))
    .addOption(new Option("--keys", "as --tids, with a tab and the key").conflicts("json"))
    .action(run);
  addJsonFlag(command);
  addExample(
    command,
    "scan --index base/5/16390 --heap base/5/16384",
    "scan --index base/5/16390 --heap base/5/16384 --key-type int4 --min 100 --max 199 --tids",
  );
}
