import { addon } from "../core/addon.js";
import type { WalRange } from "../core/bindings/wal.js";
import { checkOptions, oneOf } from "../core/options.js";
import { Input, type WalInput } from "./input.js";
import { portions, type ReadWalOptions, readSchema } from "./portions.js";

export interface DumpOptions extends ReadWalOptions {
  format?: "text" | "jsonl" | "csv" | "json";
}

const schema = { ...readSchema, format: oneOf("text", "jsonl", "csv", "json") };

/** The records as lines, formatted natively, about a megabyte at a time. */
export function dump(
  wal: WalInput,
  options?: DumpOptions,
): AsyncGenerator<Buffer, WalRange, undefined> {
  const input = Input.of(wal, checkOptions(options, schema));
  return portions(input, addon().nextText);
}
