// Parses a text file, once, into the records that the core reads.

import { addon } from "../../core/addon.js";
import type { ParsedText, TextFile } from "../../core/bindings/text.js";
import { WalaheadError } from "../../core/errors.js";
import { type JobOptions, runJob, throwIfAborted } from "../../core/job.js";
import { spelled } from "../../core/spelled.js";
import { AnyText, UnknownText } from "./any-text.js";
import { BadLine } from "./bad-line.js";
import { linesOf } from "./lines.js";
import { Reading } from "./reading.js";

export interface ConvertOptions extends JobOptions {
  assumeVersion?: number;
  /** Nothing after this LSN, or after this many records, is needed. */
  end?: bigint;
  records?: number;
}

type Write = (bytes: Uint8Array) => Promise<void>;

/** However little is needed, this much is searched for lines that tell the version. */
const CLUE_BYTES = 8 * 2 ** 20;

const NOT_CARRIED = {
  pg_waldump: "pg_waldump's text does not carry page images",
  pg_walinspect: "pg_walinspect's rows do not carry the records that a query left out",
};

async function parse(file: TextFile, reading: Reading, options: ConvertOptions, write: Write) {
  const { signal, onProgress, end, records = Number.POSITIVE_INFINITY } = options;
  let done = 0;
  async function* bytes(): AsyncGenerator<Buffer> {
    for (;;) {
      const portion = await runJob(() => addon().readTextFile(file.handle), {});
      if (portion.length === 0) return;
      done += portion.length;
      yield portion;
    }
  }
  const text = new AnyText(reading);
  const hasEnough = (): boolean =>
    done >= CLUE_BYTES &&
    (reading.records > records || (end !== undefined && (reading.open?.lsn ?? 0n) >= end));
  for await (const lines of linesOf(bytes(), () => reading.line + 1)) {
    throwIfAborted(signal);
    text.read(lines);
    onProgress?.({ phase: "parsing text", done, total: file.size });
    await write(Buffer.concat(reading.spool.splice(0)));
    if (hasEnough()) return reading.finish();
  }
  text.end();
  reading.finish();
}

/**
 * Undefined if it is no text that we know. A fault in the text is returned, for the core to throw
 * after the records before it.
 */
export async function convert(
  file: TextFile,
  name: string,
  options: ConvertOptions,
  write: Write,
): Promise<Omit<ParsedText, "spool"> | undefined> {
  const reading = new Reading();
  let failure = "";
  try {
    await parse(file, reading, options, write);
  } catch (error) {
    if (error instanceof UnknownText) return undefined;
    if (error instanceof BadLine)
      failure = `${name}, line ${error.line ?? reading.line}: ${error.message}. Correct or remove that line.`;
    else if (error instanceof WalaheadError && error.code === "BAD_INPUT") failure = error.message;
    else throw error;
  }
  const { spool, remarks, versions, describer } = reading;
  await write(Buffer.concat(spool));
  const version = options.assumeVersion ?? versions.newest;
  if (describer) {
    remarks.add(
      `${NOT_CARRIED[describer]}, relation sizes, WILL_INIT (inferred from each record's type) ` +
        spelled`or the version (taken as ${version}; see --assume-version), so counters are close but not exact`,
    );
  }
  for (const message of remarks.messages(name)) options.onWarning?.(message);
  return { version, failure };
}
