// Parses a text file, once, into the records that the core reads.

import { addon } from "../../core/addon.js";
import type { ParsedText, TextFile } from "../../core/bindings/text.js";
import { WalaheadError } from "../../core/errors.js";
import { type JobOptions, runJob, throwIfAborted } from "../../core/job.js";
import { AnyText, UnknownText } from "./any-text.js";
import { BadLine } from "./bad-line.js";
import { linesOf } from "./lines.js";
import { compare } from "./position.js";
import { Reading } from "./reading.js";
import { toPosition } from "./values.js";

export interface ConvertOptions extends JobOptions {
  assumeVersion?: number;
  /** Nothing after this LSN, or after this many records, is needed. */
  end?: bigint;
  records?: number;
}

/** However little is needed, this much is searched for lines that tell the version. */
const CLUE_BYTES = 8 * 2 ** 20;
const WRITE_BYTES = 512 * 1024;
const PROGRESS_MS = 100;

const NOT_CARRIED = {
  pg_waldump: "pg_waldump's text does not carry page images",
  pg_walinspect: "pg_walinspect's rows do not carry the records that a query left out",
};

class Conversion {
  readonly #reading = new Reading();
  readonly #file: TextFile;
  readonly #name: string;
  readonly #options: ConvertOptions;
  #bytes = 0;
  #reportedAt = Number.NEGATIVE_INFINITY;

  constructor(file: TextFile, name: string, options: ConvertOptions) {
    this.#file = file;
    this.#name = name;
    this.#options = options;
  }

  async *#portions(): AsyncGenerator<Buffer> {
    const { signal } = this.#options;
    for (;;) {
      const portion = await runJob(() => addon().readTextFile(this.#file.handle), { signal });
      if (portion.length === 0) return;
      this.#bytes += portion.length;
      yield portion;
    }
  }

  #report(): void {
    const { signal, onProgress } = this.#options;
    throwIfAborted(signal);
    if (performance.now() - this.#reportedAt < PROGRESS_MS) return;
    this.#reportedAt = performance.now();
    onProgress?.({ phase: "parsing text", done: this.#bytes, total: this.#file.size });
  }

  #hasEnough(): boolean {
    const { end, records = Number.POSITIVE_INFINITY } = this.#options;
    const { open } = this.#reading;
    if (this.#bytes < CLUE_BYTES || !open) return false;
    if (this.#reading.records > records) return true;
    return end !== undefined && compare(open.lsn, toPosition(`${end}`)) >= 0;
  }

  async #parse(write: (bytes: Uint8Array) => Promise<void>): Promise<void> {
    const reading = this.#reading;
    const text = new AnyText(reading);
    for await (const lines of linesOf(this.#portions(), () => reading.line + 1)) {
      text.read(lines);
      this.#report();
      if (reading.spool.size >= WRITE_BYTES) await write(reading.spool.take());
      if (this.#hasEnough()) return reading.finish();
    }
    text.end();
    reading.finish();
  }

  /** The message for a fault in the text. Any other error is thrown. */
  #explain(error: unknown): string {
    if (error instanceof BadLine) {
      const line = error.line ?? this.#reading.line;
      return `${this.#name}, line ${line}: ${error.message}. Correct or remove that line.`;
    }
    if (error instanceof UnknownText) {
      return (
        `${this.#name} is not WAL: it is text, but not the output of dump, pg_waldump or ` +
        'pg_walinspect, JSON Lines, or a table whose header has a "block" or "lsn" column. ' +
        "Give one of those, a data directory, a folder of WAL, segment files or a trace."
      );
    }
    if (error instanceof WalaheadError && error.code === "BAD_INPUT") return error.message;
    throw error;
  }

  async run(write: (bytes: Uint8Array) => Promise<void>): Promise<Omit<ParsedText, "spool">> {
    const { spool, remarks, versions } = this.#reading;
    const failure = await this.#parse(write).then(
      () => "",
      (error) => this.#explain(error),
    );
    await write(spool.take());
    const version = this.#options.assumeVersion ?? versions.newest;
    const { describer } = this.#reading;
    if (describer) {
      remarks.add(
        `${NOT_CARRIED[describer]}, relation sizes, WILL_INIT (inferred from each record's type) ` +
          `or the version (taken as ${version}; see --assume-version), so counters are close but not exact`,
      );
    }
    for (const message of remarks.messages(this.#name)) this.#options.onWarning?.(message);
    return { version, failure };
  }
}

/** A fault in the text is returned, for the core to throw after the records before it. */
export function convert(
  file: TextFile,
  name: string,
  options: ConvertOptions,
  write: (bytes: Uint8Array) => Promise<void>,
): Promise<Omit<ParsedText, "spool">> {
  return new Conversion(file, name, options).run(write);
}
