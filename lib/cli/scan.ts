import { once } from "node:events";
import { type Command, Option } from "commander";
import type { IndexRows, JoinRows } from "../core/bindings/index-scan.js";
import { required } from "../core/options.js";
import { type JoinOptions, joinIndexes } from "../index-scan/join.js";
import { scanIndex } from "../index-scan/scan.js";
import { addExample, addJsonFlag, type Flags } from "./flags.js";
import { renderJoin, renderScan } from "./render/scan.js";
import { printResult, withTerminal } from "./terminal.js";

const tidOf = ({ blocks, offsets }: IndexRows, i: number) => `(${blocks[i]},${offsets[i]})`;

async function printTids({ outer, inner }: JoinRows, withKeys: boolean, signal: AbortSignal) {
  let lines = "";
  for (let i = 0; i < outer.blocks.length; i++) {
    const partner = inner ? `\t${tidOf(inner, i)}` : "";
    const key = withKeys ? `\t${outer.nulls?.[i] ? "\\N" : outer.keys?.[i]}` : "";
    lines += `${tidOf(outer, i)}${partner}${key}\n`;
  }
  if (!process.stdout.write(lines)) await once(process.stdout, "drain", { signal });
}

type ScanFlags = Flags<Omit<JoinOptions, "onRows">> & { tids?: boolean; keys?: boolean };

async function run({ tids, keys = false, ...flags }: ScanFlags): Promise<void> {
  const isJoin = Object.keys(flags).some((name) => name === "join" || name.startsWith("inner"));
  if (!tids && !keys) {
    return isJoin
      ? printResult(await withTerminal(flags, joinIndexes), flags.json, renderJoin)
      : printResult(await withTerminal(flags, scanIndex), flags.json, renderScan);
  }
  if (keys) required(flags.keyType, "keyType");
  await withTerminal(flags, async (given) => {
    // No progress bar, which would be drawn among the lines.
    const options = { ...given, onProgress: undefined };
    const onRows = (rows: JoinRows) => printTids(rows, keys, options.signal);
    if (isJoin) await joinIndexes({ ...options, onRows });
    else await scanIndex({ ...options, onRows: (outer) => onRows({ outer }) });
  });
}

export function define(command: Command): void {
  command
    .description(
      "Read a B-tree index in order, and the heap page of each TID, with prefetching; " +
        "or join two such scans. The files are opened read-only.",
    )
    .requiredOption("--index <file>", "the index's file, as pg_relation_filepath() names it")
    .requiredOption("--heap <file>", "its table's file")
    .option("--backward", "scan from the last key to the first")
    .option("--limit <n>", "stop after this many rows")
    .option("--key-type <type>", "the first column's type: int2, int4 or int8")
    .option("--min <key>", "the lowest key; needs --key-type")
    .option("--max <key>", "the highest key; needs --key-type")
    .option("--include-dead", "also give items that are marked dead, as a hot standby does")
    .option("--index-only", "read only the heap pages that are not all-visible")
    .option("--visibility", "give only visible rows (default with --index-only, and in a join)")
    .option("--no-visibility", "give every row that the index holds")
    .option("--pgdata <dir>", "the cluster, for pg_xact (default: the one that --heap lies in)")
    .option("--join <method>", "join with --inner-index: merge (default), nested-loop or anti")
    .option("--inner-index <file>", "the index of a join's inner side")
    .option("--inner-heap <file>", "its table's file")
    .option("--inner-key-type <type>", "its first column's type, which a join needs")
    .option("--inner-index-only", "as --index-only, for the inner side")
    .option("--inner-unique", "merge without mark and restore, as for EXPLAIN's Inner Unique")
    .option("--inner-limit <n>", "the most rows from each rescan of a nested loop")
    .option("--no-prefetch", "read each heap page only when it is wanted")
    .option("--no-yield", "let the look-ahead read as many leaves as it has room for")
    .option("--warm-index", "load the index into the page cache first, and leave the heap as it is")
    .option("--no-limit-hint", "do not tell the look-ahead about a limit")
    .option("--io-concurrency <n>", "reads in flight (default: 64)")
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
    "scan --index base/5/16390 --heap base/5/16384 --index-only",
    "scan --index base/5/16390 --heap base/5/16384 --key-type int4 --join anti " +
      "--inner-index base/5/16402 --inner-heap base/5/16396 --inner-key-type int8",
  );
}
