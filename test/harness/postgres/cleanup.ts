// Undoes what a test or a benchmark set up, however the process ends.
//
// Actions are synchronous, because nothing else runs in an "exit" handler, and they run newest
// first, so that a server is stopped before the disk under it is unmounted.

import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

/** The actions still to run, oldest first, and whether each goes before all others. */
const pending = new Map<() => void, boolean>();
let handlersInstalled = false;

function runPending(): void {
  const ordered = [...pending].reverse().sort(([, a], [, b]) => Number(b) - Number(a));
  for (const [undo] of ordered) {
    try {
      undo();
    } catch (error) {
      console.error(`could not clean up: ${(error as Error).message}`);
    }
  }
}

function installHandlers(): void {
  if (handlersInstalled) return;
  handlersInstalled = true;
  process.on("exit", runPending);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      runPending();
      process.exit(128 + constants.signals[signal]);
    });
  }
}

/** Runs `action` when the process ends. The result runs it now instead; it never runs twice. */
export function atExit(action: () => void, { first = false } = {}): () => void {
  installHandlers();
  const undo = () => {
    if (pending.delete(undo)) action();
  };
  pending.set(undo, first);
  return undo;
}

export interface TemporaryFolder {
  path: string;
  remove(): void;
}

/** A new folder that a server's user may enter, removed at the latest when the process ends. */
export function temporaryFolder(label: string, parent: string = tmpdir()): TemporaryFolder {
  mkdirSync(parent, { recursive: true });
  const path = mkdtempSync(join(parent, `walahead-${label}-`));
  chmodSync(path, 0o755);
  return { path, remove: atExit(() => rmSync(path, { recursive: true, force: true })) };
}
