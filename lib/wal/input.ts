// WAL that is not in a file is written to a private one, since the reader needs to seek.
import { createWriteStream } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { addon } from "../core/addon.js";
import type { Handle } from "../core/bindings/runtime.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import { closeHandle } from "../core/handle.js";
import { throwIfAborted } from "../core/job.js";
import type { Parsed } from "../core/options.js";
import { sourceRequest, type Wal, type walSchema } from "./source.js";

/** Paths, or the bytes of one file: consecutive segments, a trace or text, compressed or not. */
export type WalInput = Wal | Uint8Array | AsyncIterable<Uint8Array | string>;

type Options = Parsed<typeof walSchema>;
type Content = Exclude<WalInput, Wal>;

function isContent(wal: unknown): wal is Content {
  return wal instanceof Uint8Array || Symbol.asyncIterator in Object(wal);
}

async function spool(content: Content, path: string, signal?: AbortSignal): Promise<void> {
  try {
    const chunks = content instanceof Uint8Array ? [content] : content;
    await pipeline(chunks, createWriteStream(path, { mode: 0o600 }), { signal });
  } catch (cause) {
    throwIfAborted(signal);
    // The stream's own failure is the caller's, and stays as it is.
    const { syscall, code } = Object(cause) as NodeJS.ErrnoException;
    if (syscall !== "write") throw cause;
    throw new WalaheadError(
      code === "ENOSPC" ? "NO_SPACE" : "IO",
      `could not keep the input in ${path}: ${messageOf(cause)}. Set TMPDIR to a folder with room.`,
      { cause },
    );
  }
}

/** Checks the input at once. `open` gives the request for the addon, and `close` cleans up. */
export class Input<O extends Options> {
  readonly #request: O & { paths: string[] };
  readonly #content: Content | undefined;
  #folder: Handle | undefined;

  constructor(wal: unknown, options: O) {
    this.#content = isContent(wal) ? wal : undefined;
    this.#request = sourceRequest(this.#content ? "input" : wal, options);
  }

  async open(): Promise<O & { paths: string[] }> {
    if (!this.#content) return this.#request;
    const folder = addon().makeSpoolFolder(tmpdir());
    this.#folder = folder.handle;
    const path = join(folder.path, "input");
    await spool(this.#content, path, this.#request.signal);
    return { ...this.#request, paths: [path] };
  }

  close(): void {
    if (this.#folder) closeHandle(this.#folder);
  }

  async use<T>(work: (request: O & { paths: string[] }) => Promise<T>): Promise<T> {
    try {
      return await work(await this.open());
    } finally {
      this.close();
    }
  }
}
