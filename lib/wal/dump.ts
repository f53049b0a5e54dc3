import { addon } from "../core/addon.js";
import { checkOptions, oneOf } from "../core/options.js";
import { Input, type WalInput } from "./input.js";
import { type NextPortion, portions, type ReadWalOptions, readSchema } from "./portions.js";
import type { WalRange } from "./source.js";

export interface DumpOptions extends ReadWalOptions {
  format?: "text" | "jsonl" | "csv" | "json";
}

const schema = { ...readSchema, format: oneOf("text", "jsonl", "csv", "json") };

/** The records as lines, formatted natively, about a megabyte at a time. */
export function dump(
  wal: WalInput,
  options?: DumpOptions,
): AsyncGenerator<Buffer, WalRange, undefined> {
  const input = new Input(wal, checkOptions(options, schema));
  return portions(input, addon<{ nextText: NextPortion<Buffer> }>().nextText);
}
