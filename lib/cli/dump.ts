import { type Command, Option } from "commander";
import { describeEnd } from "../wal/describe-range.js";
import { type DumpOptions, dump } from "../wal/dump.js";
import { walOrStdin } from "./default-input.js";
import { addExample, addNamesFlags, addTimeFlags, addWalInput, type Flags } from "./flags.js";
import { withTerminal } from "./terminal.js";

export function define(command: Command): void {
  command.description(
    "Print each record, with its blocks and what it means. The output reads back.",
  );
  addNamesFlags(addTimeFlags(addWalInput(command)))
    .option("--format <format>", "text (default), jsonl or csv")
    .addOption(new Option("--json", "print one JSON array of the records").conflicts("format"))
    .option(
      "--relation <relation>",
      "only records that change or drop this: 16384, 1663/5/16384 or base/5/16384",
    )
    .option("--fork <fork>", "only records that name this fork: main, fsm, vm or init")
    .option("--block <n>", "only records that name this block")
    .option("--rmgr <names>", "only these resource managers, such as Heap,Btree")
    .option("--xid <n>", "only records of this transaction")
    .option("--limit <n>", "stop after this many records")
    .option("--follow", "at the end of the WAL, wait for more")
    .option("--main-data", "also print each record's main data, in hex");
  addExample(
    command,
    "dump $PGDATA --relation 1663/5/16384 --block 7",
    "dump /backup/archive --format csv > wal.csv",
    "dump $PGDATA --since '10 minutes ago' --rmgr Transaction --follow",
  );
  command.action(async (paths: string[], given: Flags<DumpOptions>) => {
    const [wal, flags] = walOrStdin(paths, given);
    const format = flags.json ? "json" : flags.format;
    // A progress bar would garble the lines, also those in a pager.
    const range = await withTerminal(flags, (options) =>
      dump(wal, process.stdout.fd, { ...options, format, onProgress: undefined }),
    );
    if (!range) return;
    const isAsked = (flags.end ?? flags.until ?? flags.limit) !== undefined;
    const isExpected =
      range.endReason === "end-of-input" || (range.endReason === "range-end" && isAsked);
    for (const line of isExpected ? [] : [describeEnd(range), ...(range.assumptions ?? [])]) {
      process.stderr.write(`walahead: ${line}\n`);
    }
  });
}
