// Proves that a cluster is a cleanly stopped primary, and keeps it so.
//
// A running server installs segments with a rename that replaces. If a file of ours had taken the
// name meanwhile, and a backend had committed into it, those commits would vanish. So segments are
// added and removed only under postmaster.pid, the lock that the server itself takes to start.

import { randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  openSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { addon } from "../core/addon.js";
import type { Control } from "../core/bindings/cluster.js";
import { refusal } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { asSystemError, hasErrno } from "../core/system-error.js";
import { readControl } from "../postgres/control.js";

/** Stands where a server writes its status, so that a later run knows a stale lock for ours. */
const LOCK_STATUS = "walahead prealloc";
/** Base backups skip names that begin with pgsql_tmp. */
const LOCK_DRAFT_PREFIX = "pgsql_tmp.walahead.";
/** The server removes names that begin with xlogtemp. when it recovers from a crash. */
const SEGMENT_DRAFT_PREFIX = "xlogtemp.walahead.";

const START_AND_STOP = "Start the server, let it recover, and stop it cleanly first.";

/**
 * The id that goes in the lock. The server tests it with kill(), which also succeeds for a killed
 * process that nobody has reaped, and some containers never reap. Linux takes a thread's id there
 * too, and frees it at death, so this is one of the threads that Node starts with and keeps.
 */
function holderId(): number {
  const threads = existsSync("/proc/self/task") ? readdirSync("/proc/self/task").map(Number) : [];
  const others = threads.includes(process.pid) ? threads.filter((id) => id !== process.pid) : [];
  return others.length > 0 ? Math.min(...others) : process.pid;
}

const HOLDER = holderId();

function requireNoRecovery(pgdata: string, { state }: Control): void {
  const signal = ["standby.signal", "recovery.signal"].find((name) =>
    existsSync(join(pgdata, name)),
  );
  if (signal || state === "archive-recovery" || state === "shut-down-in-recovery") {
    throw refusal(
      `${pgdata} is a standby or in archive recovery (${signal ?? `its state is ${state}`}), ` +
        "where an empty segment could pass for WAL that is missing. Run this on the primary.",
    );
  }
}

function requireNoProcess(pgdata: string): void {
  const holder = addon().lockHolder(pgdata);
  if (!holder?.isAlive) return;
  if (holder.status !== LOCK_STATUS) {
    throw refusal(
      `a server is running in ${pgdata} (process ${holder.pid}), and changing its pg_wal could ` +
        spelled`lose commits. Stop it first; or, to add segments while it runs, use --via-server.`,
    );
  }
  if (holder.pid !== HOLDER) {
    throw refusal(`another prealloc (process ${holder.pid}) is at work in ${pgdata}. Let it end.`);
  }
}

export function requireStoppedPrimary(pgdata: string): Control {
  const control = readControl(pgdata);
  requireNoRecovery(pgdata, control);
  requireNoProcess(pgdata);
  if (existsSync(join(pgdata, "backup_label"))) {
    throw refusal(`${pgdata} is a base backup: it has a backup_label. ${START_AND_STOP}`);
  }
  const holder = addon().lockHolder(pgdata);
  const serversLock = holder && holder.status !== LOCK_STATUS;
  if (control.state !== "shut-down" || serversLock) {
    const sign = serversLock ? "its postmaster.pid remains" : `its state is ${control.state}`;
    throw refusal(
      `${pgdata} was not shut down cleanly (${sign}): it has crashed, or is running in another ` +
        `container, and recovery needs its segments as they are. ${START_AND_STOP}`,
    );
  }
  return control;
}

const draftPath = (folder: string, prefix: string): string =>
  join(folder, prefix + randomBytes(8).toString("hex"));

/** A new name under which to fill a segment. */
export const segmentDraft = (walFolder: string): string =>
  draftPath(walFolder, SEGMENT_DRAFT_PREFIX);

/** Temporary files of ours. One may be a second link to live WAL, so they are only unlinked. */
export function drafts(pgdata: string): string[] {
  const named = (folder: string, prefix: string) =>
    readdirSync(folder)
      .filter((name) => name.startsWith(prefix))
      .map((name) => join(folder, name));
  return [
    ...named(pgdata, LOCK_DRAFT_PREFIX),
    ...named(join(pgdata, "pg_wal"), SEGMENT_DRAFT_PREFIX),
  ];
}

export function removeDrafts(pgdata: string): void {
  for (const path of drafts(pgdata)) rmSync(path, { force: true });
}

/** Holds postmaster.pid. Every method is synchronous, so that it can run as the process exits. */
export class StartLock {
  readonly #pgdata: string;
  readonly #path: string;
  readonly #control: Control;

  /** `control` is what the caller planned by; `mode` is that of the cluster's files. */
  constructor(pgdata: string, control: Control, mode: number) {
    this.#pgdata = pgdata;
    this.#path = join(pgdata, "postmaster.pid");
    this.#control = control;
    this.#take(mode);
    process.once("exit", this.release);
  }

  // An empty postmaster.pid would stop the server from ever starting, so the file gets its name
  // only when it is whole. The server takes over a whole one as soon as its process has gone.
  #take(mode: number): void {
    const draft = draftPath(this.#pgdata, LOCK_DRAFT_PREFIX);
    const started = Math.floor(Date.now() / 1000);
    const lines = [HOLDER, this.#pgdata, started, 0, "", "", "", LOCK_STATUS];
    try {
      const fd = openSync(draft, "wx", mode);
      try {
        writeFileSync(fd, `${lines.join("\n")}\n`);
        fsyncSync(fd);
      } finally {
        closeSync(fd);
      }
      const holder = addon().lockHolder(this.#pgdata);
      if (holder?.status === LOCK_STATUS && (holder.pid === HOLDER || !holder.isAlive)) {
        rmSync(this.#path, { force: true });
      }
      linkSync(draft, this.#path);
    } catch (error) {
      // Someone else was quicker: say who.
      if (hasErrno(error, "EEXIST", "ENOENT")) requireStoppedPrimary(this.#pgdata);
      throw asSystemError(error, this.#path);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  #isHeld(): boolean {
    const holder = addon().lockHolder(this.#pgdata);
    return holder?.pid === HOLDER && holder.status === LOCK_STATUS;
  }

  /** Call before each change: a server in another container cannot see us, and breaks the lock. */
  verify(): void {
    const { checkpointLsn } = requireStoppedPrimary(this.#pgdata);
    if (this.#isHeld() && checkpointLsn === this.#control.checkpointLsn) return;
    throw refusal(
      `a server was started in ${this.#pgdata} meanwhile, or postmaster.pid was removed. ` +
        "Nothing is damaged; run this again once the server is stopped.",
    );
  }

  readonly release = (): void => {
    process.off("exit", this.release);
    try {
      removeDrafts(this.#pgdata);
    } finally {
      if (this.#isHeld()) rmSync(this.#path);
    }
  };
}
