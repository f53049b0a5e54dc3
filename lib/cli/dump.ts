import { once } from "node:events";
import { type Command, Option } from "commander";
import type { WalRange } from "../core/bindings/wal.js";
import { describeEnd } from "../wal/describe-range.js";
import { type DumpOptions, dump } from "../wal/dump.js";
import type { WalInput } from "../wal/input.js";
import { walOrStdin } from "./default-input.js";
import { addExample, addWalInput, type Flags } from "./flags.js";
import { withTerminal } from "./terminal.js";

async function print(wal: WalInput, options: DumpOptions): Promise<WalRange> {
  const lines: AsyncGenerator<Buffer, WalRange | undefined> = dump(wal, options);
  try {
    for (;;) {
      const { done, value } = await lines.next();
      if (done) return value as WalRange;
      if (!process.stdout.write(value)) {
        await once(process.stdout, "drain", { signal: options.signal });
      }
    }
  } finally {
    await lines.return(undefined);
  }
}

export function define(command: Command): void {
  command.description("Print each record with the blocks that it names. The output reads back.");
  addWalInput(command)
    .option("--format <format>", "text (default), jsonl or csv")
    .addOption(new Option("--json", "print one JSON array of the records").conflicts("format"))
    .option(
      "--relation <relation>",
      "only records that name this: 16384, 1663/5/16384 or base/5/16384",
    )
    .option("--fork <fork>", "only records that name this fork: main, fsm, vm or init")
    .option("--block <n>", "only records that name this block")
    .option("--rmgr <names>", "only these resource managers, such as Heap,Btree")
    .option("--xid <n>", "only records of this transaction")
    .option("--limit <n>", "stop after this many records");
  addExample(
    command,
    "dump $PGDATA --relation 1663/5/16384 --block 7",
    "dump /backup/archive --format csv > wal.csv",
  );
  command.action(async (paths: string[], given: Flags<DumpOptions>) => {
    const [wal, flags] = walOrStdin(paths, given);
    const format = flags.json ? "json" : flags.format;
    // A progress bar would garble the lines, also those in a pager.
    const range = await withTerminal(flags, (options) =>
      print(wal, { ...options, format, onProgress: undefined }),
    );
    const isAsked = flags.end !== undefined || flags.limit !== undefined;
    const isExpected =
      range.endReason === "end-of-input" || (range.endReason === "range-end" && isAsked);
    for (const line of isExpected ? [] : [describeEnd(range), ...(range.assumptions ?? [])]) {
      process.stderr.write(`walahead: ${line}\n`);
    }
  });
}
