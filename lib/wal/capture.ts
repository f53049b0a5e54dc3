import { addon } from "../core/addon.js";
import { type NativeJob, runJob } from "../core/job.js";
import { checkOptions, required, text } from "../core/options.js";
import { Input, type WalInput } from "./input.js";
import { type WalOptions, type WalRange, walSchema } from "./source.js";

export interface CaptureOptions extends WalOptions {
  /** The trace to write. It appears whole or not at all. */
  output: string;
  /** Stores relation sizes from this data directory. Default: a data directory in `wal`. */
  pgdata?: string;
}

export interface CaptureResult extends WalRange {
  records: number;
  /** The size of the trace. */
  bytes: number;
  /** Whether the trace holds relation sizes. */
  hasSizes: boolean;
}

interface Native {
  capture(request: object): NativeJob<CaptureResult>;
}

const schema = { ...walSchema, output: text, pgdata: text };

/** Writes a trace: all that replay and analysis need of the WAL, and no row data. */
export async function capture(wal: WalInput, options: CaptureOptions): Promise<CaptureResult> {
  const checked = checkOptions(options, schema);
  required(checked.output, "output");
  return new Input(wal, checked).use((request) =>
    runJob(() => addon<Native>().capture(request), request),
  );
}
