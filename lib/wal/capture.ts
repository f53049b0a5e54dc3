import { addon } from "../core/addon.js";
import type { CaptureResult } from "../core/bindings/wal.js";
import { runJob } from "../core/job.js";
import { checkOptions, required, text } from "../core/options.js";
import { assuming } from "./from-cluster.js";
import { Input, type WalInput } from "./input.js";
import { type WalOptions, walSchema } from "./source.js";

export interface CaptureOptions extends WalOptions {
  /** The trace to write. It appears whole or not at all. */
  output: string;
}

const schema = { ...walSchema, output: text };

/** Writes a trace: all that replay and analysis need of the WAL, and no row data. */
export async function capture(wal: WalInput, options: CaptureOptions): Promise<CaptureResult> {
  const checked = checkOptions(options, schema);
  const output = required(checked.output, "output");
  return Input.of(wal, checked).use(async (request) =>
    assuming(await runJob(() => addon().capture({ ...request, output }), request), request),
  );
}
