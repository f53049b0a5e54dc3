// WAL that is not in a file is written to a private one, since the reader needs to seek. So are
// the records of text, which is parsed here once, however often the core reads them.
import { createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { addon } from "../core/addon.js";
import type { Handle } from "../core/bindings/runtime.js";
import type { ParsedText } from "../core/bindings/text.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import { closeHandle } from "../core/handle.js";
import { runJob, throwIfAborted } from "../core/job.js";
import type { Parsed } from "../core/options.js";
import { hasErrno } from "../core/system-error.js";
import { sourceRequest, type Wal, type walSchema } from "./source.js";

/** Paths, or the bytes of one file: consecutive segments, a trace or text, compressed or not. */
export type WalInput = Wal | Uint8Array | AsyncIterable<Uint8Array | string>;

type Options = Parsed<typeof walSchema>;
type Content = Exclude<WalInput, Wal>;

function isContent(wal: unknown): wal is Content {
  return wal instanceof Uint8Array || Symbol.asyncIterator in Object(wal);
}

function noRoom(path: string, cause: unknown): WalaheadError {
  return new WalaheadError(
    hasErrno(cause, "ENOSPC") ? "NO_SPACE" : "IO",
    `could not keep the input in ${path}: ${messageOf(cause)}. Set TMPDIR to a folder with room.`,
    { cause },
  );
}

/** Passes `work` a function that appends to a new private file. */
async function writing<T>(
  path: string,
  work: (write: (bytes: Uint8Array) => Promise<void>) => Promise<T>,
): Promise<T> {
  const fail = (cause: unknown): never => {
    throw noRoom(path, cause);
  };
  const file = await open(path, "w", 0o600).catch(fail);
  try {
    return await work((bytes) => file.appendFile(bytes).catch(fail));
  } finally {
    await file.close();
  }
}

async function spool(content: Content, path: string, signal?: AbortSignal): Promise<void> {
  try {
    const chunks = content instanceof Uint8Array ? [content] : content;
    await pipeline(chunks, createWriteStream(path, { mode: 0o600 }), { signal });
  } catch (cause) {
    throwIfAborted(signal);
    // The stream's own failure is the caller's, and stays as it is.
    throw (Object(cause) as NodeJS.ErrnoException).syscall === "write"
      ? noRoom(path, cause)
      : cause;
  }
}

type Request<O> = O & Pick<SourceRequest, "paths" | "text">;

/** `open` gives the request for the addon, and `close` cleans up. */
export class Input<O extends Options> {
  readonly options: Request<O>;
  /** How long `open` took to parse text. */
  parseSeconds = 0;
  readonly #content: Content | undefined;
  #folder: { path: string; handle: Handle } | undefined;

  /** `options` have been through `sourceRequest`. `content` takes the place of their paths. */
  constructor(options: Request<O>, content?: Content) {
    this.options = options;
    this.#content = content;
  }

  /** Checks the input at once. */
  static of<O extends Options>(wal: unknown, options: O): Input<O> {
    const content = isContent(wal) ? wal : undefined;
    return new Input(sourceRequest(content ? "input" : wal, options), content);
  }

  #privatePath(name: string): string {
    this.#folder ??= addon().makeSpoolFolder(tmpdir());
    return join(this.#folder.path, name);
  }

  /** With `records`, text is parsed only until it has given that many. */
  async open(records?: number): Promise<Request<O>> {
    let { paths } = this.options;
    if (this.#content) {
      const path = this.#privatePath("input");
      await spool(this.#content, path, this.options.signal);
      paths = [path];
    }
    const [only] = paths.length === 1 && !this.options.restoreCommand ? paths : [];
    const text = only === undefined ? undefined : await this.#parseText(only, records);
    return { ...this.options, paths, text };
  }

  /** Undefined if the path is not text. */
  async #parseText(path: string, records?: number): Promise<ParsedText | undefined> {
    const file = await runJob(() => addon().openTextFile(path), { signal: this.options.signal });
    if (!file) return undefined;
    try {
      // Binary WAL does not wait for the parsers to load.
      const { convert } = await import("./text/convert.js");
      const spool = this.#privatePath("records");
      const options = { ...this.options, records };
      const began = performance.now();
      const parsed = await writing(spool, (write) => convert(file, path, options, write));
      this.parseSeconds = (performance.now() - began) / 1000;
      return parsed && { spool, ...parsed };
    } finally {
      closeHandle(file.handle);
    }
  }

  close(): void {
    if (this.#folder) closeHandle(this.#folder.handle);
  }

  async use<T>(work: (request: Request<O>) => Promise<T>): Promise<T> {
    try {
      return await work(await this.open());
    } finally {
      this.close();
    }
  }
}
