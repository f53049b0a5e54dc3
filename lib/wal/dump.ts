import { addon } from "../core/addon.js";
import type { DumpFormat, WalRange } from "../core/bindings/wal.js";
import { runJob } from "../core/job.js";
import { checkOptions, oneOf, optionError } from "../core/options.js";
import { assuming } from "./from-cluster.js";
import { Input, type WalInput } from "./input.js";
import { openSelection, type ReadWalOptions, readSchema } from "./selection.js";

export interface DumpOptions extends ReadWalOptions {
  format?: DumpFormat;
}

const schema = { ...readSchema, format: oneOf("text", "jsonl", "csv", "json") };

/** The core writes the lines to `fd` itself. Null if whoever reads them leaves before the end. */
export async function dump(
  wal: WalInput,
  fd: number,
  options?: DumpOptions,
): Promise<WalRange | null> {
  const input = Input.of(wal, checkOptions(options, schema));
  if (input.options.follow && input.options.format === "json")
    throw optionError("follow", "never ends its JSON document. Use --format jsonl");
  try {
    const request = { ...(await openSelection(input)), format: input.options.format, fd };
    const range = await runJob(() => addon().dump(request), request);
    return range && assuming(range, request);
  } finally {
    input.close();
  }
}
