// What the server writes to its log from now on: walahead-restore's news, and why it has stopped.

import { readFileSync, readlinkSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { attempt } from "../core/errors.js";
import { withDescriptor } from "../core/files.js";
import { printable } from "../core/format.js";
import { KB } from "../core/units.js";
import type { Listener } from "./types.js";

const MOST_BYTES = 256 * KB;
const KEPT_LINES = 200;
const SHOWN_LINES = 8;
const OUR_PREFIX = "walahead-restore: ";

/** Its first line and its last. */
const ROUTINE = /^[\w-]+: (fetching WAL ahead|supplied \d)/;

const sizeOf = (path: string): number | undefined =>
  attempt(() => {
    const file = statSync(path);
    return file.isFile() ? file.size : undefined;
  });

export class ServerLog {
  /** The file that it writes to at present, if that is known. */
  path: string | undefined;
  readonly #pgdata: string;
  readonly #offsets = new Map<string, number>();
  #lines: string[] = [];

  /** `output` is the file that takes the server's standard error. */
  constructor(pgdata: string, output: string | undefined) {
    this.#pgdata = pgdata;
    for (const path of [output, this.#collected()]) {
      if (path === undefined) continue;
      this.#offsets.set(path, sizeOf(path) ?? 0);
    }
    this.path = output;
  }

  /** For a server that is running. */
  static of(pgdata: string, postmaster: number | undefined): ServerLog {
    const output = attempt(() => readlinkSync(`/proc/${postmaster}/fd/2`));
    return new ServerLog(pgdata, output && sizeOf(output) !== undefined ? output : undefined);
  }

  /** Where logging_collector writes. */
  #collected(): string | undefined {
    const list = attempt(() => readFileSync(resolve(this.#pgdata, "current_logfiles"), "utf8"));
    const name = /^\w+ (.+)/.exec(list ?? "")?.[1];
    return name && resolve(this.#pgdata, name);
  }

  /** Passes on what walahead-restore has said. */
  read({ onWarning, onVerbose }: Listener): void {
    const collected = this.#collected();
    if (collected && !this.#offsets.has(collected)) this.#offsets.set(collected, 0);
    const fresh = [...this.#offsets].flatMap(([path, offset]) => {
      const size = sizeOf(path) ?? 0;
      const bytes = Buffer.alloc(Math.min(Math.max(size - offset, 0), MOST_BYTES));
      if (bytes.length === 0) return [];
      const start = size - bytes.length;
      attempt(() => withDescriptor(path, (fd) => readSync(fd, bytes, 0, bytes.length, start)));
      const end = bytes.lastIndexOf("\n") + 1;
      this.#offsets.set(path, start + end);
      this.path = path;
      return bytes.toString("utf8", 0, end).split("\n").filter(Boolean);
    });
    this.#lines = [...this.#lines, ...fresh].slice(-KEPT_LINES);
    for (const line of fresh.filter((each) => each.startsWith(OUR_PREFIX)))
      (ROUTINE.test(line) ? onVerbose : onWarning)?.(printable(line.slice(OUR_PREFIX.length)));
  }

  includes(text: string): boolean {
    return this.#lines.some((line) => line.includes(text));
  }

  /** Its errors, or else its last lines, which is all that a translated log allows. */
  reason(): string[] {
    // Clients that try to connect are refused with FATAL too. A changed setting may hold a secret.
    const lines = this.#lines.filter(
      (line) =>
        !/ changed to "|the database system is|Consistent recovery|Hot standby mode is|Recovery snapshot is/.test(
          line,
        ),
    );
    const errors = lines.filter(
      (line, i) => /\b(FATAL|PANIC)\b/.test(line) || (/\b(DETAIL|HINT):/.test(line) && i > 0),
    );
    const at = lines.indexOf(errors.at(0) ?? "");
    // The line before a FATAL often has the cause.
    const shown = at < 0 ? lines : [...lines.slice(Math.max(at - 2, 0), at), ...errors];
    return shown.slice(-SHOWN_LINES).map(printable);
  }
}
