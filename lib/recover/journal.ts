// Every change that `recover` makes in a data directory, and how to take it back. The journal is on
// disk before the change is, so the next run can clean up wherever this one dies.

import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { addon } from "../core/addon.js";
import { attempt } from "../core/errors.js";
import { syncPath } from "../core/files.js";
import { hasErrno } from "../core/system-error.js";
import type { Shortcut } from "./plan.js";
import type { Settings } from "./types.js";

export interface Entry {
  /** From flags. These define the restore, so they stay until the server has opened. */
  asked: Settings;
  /** For speed and safety. These go when `recover` ends. */
  chosen: Settings;
  /** The settings that decide where the recovery ends, as they were when it was planned. */
  goal?: Settings;
  shortcut?: Shortcut;
  /** The recovery ends on a new timeline. */
  promotes?: boolean;
  /** There was no recovery.signal, and none was asked for. */
  isCrash?: boolean;
}

interface Stored extends Entry {
  /** postgresql.auto.conf without our lines, a character for each byte. Null if there was none. */
  before: string | null;
  /** All that we may have added to it. */
  lines: string[];
}

const HEADING = "# The lines below are temporary. To remove them, run walahead recover again.";
const MARK_NOTE =
  "\nThis is a restore, which that command opens. If this is standby.signal, and you want a real standby, empty it.\n";

/** In the form that ALTER SYSTEM gives every line when it rewrites the file. */
const lineOf = ([name, value]: [string, string]): string =>
  Buffer.from(
    addon()
      .settingLine(name, value)
      .replace(/^(\w+) = (\w+)$/, "$1 = '$2'"),
  ).toString("latin1");

/** Counted from 1. Others may have edited the file since, so a line is ours only if it is there once too often. */
function ownLinesIn(text: string, { before, lines }: Stored): number[] {
  const [all, theirs] = [text.split("\n"), before?.split("\n") ?? []];
  const count = (some: string[], line: string) => some.filter((each) => each === line).length;
  return lines
    .filter((line) => count(all, line) > count(theirs, line))
    .map((line) => all.lastIndexOf(line) + 1);
}

function withoutOwnLines(text: string, stored: Stored): string {
  const own = ownLinesIn(text, stored);
  const rest = text
    .split("\n")
    .filter((_, index) => !own.includes(index + 1))
    .join("\n");
  return rest === `${stored.before}\n` ? (stored.before ?? "") : rest;
}

export class Journal {
  readonly folder: string;
  readonly pgdata: string;
  readonly #mode: number;
  #stored: Stored | undefined;

  constructor(pgdata: string) {
    this.pgdata = pgdata;
    this.#mode = statSync(pgdata).mode & 0o750;
    this.folder = join(pgdata, "walahead-recover");
    if (existsSync(this.#path)) this.#stored = JSON.parse(readFileSync(this.#path, "utf8"));
  }

  get #path(): string {
    return join(this.folder, "journal.json");
  }

  #signal(kind: "recovery" | "standby"): string {
    return join(this.pgdata, `${kind}.signal`);
  }

  #isMarked(kind: "recovery" | "standby"): boolean {
    return (
      attempt(() => readFileSync(this.#signal(kind), "utf8").startsWith(addon().restoreMark())) ??
      false
    );
  }

  /** What is in force, from this run or an earlier one. */
  get entry(): Entry | undefined {
    return this.#stored;
  }

  /**
   * Whether the entry is for the recovery that is under way. The server removes its signal file as it
   * opens, so a mark cannot outlive its recovery. A journal can, and can be copied into a backup.
   */
  get isPending(): boolean {
    return this.#stored !== undefined && (this.#isMarked("recovery") || this.#isMarked("standby"));
  }

  get pendingAsked(): Settings {
    return (this.isPending && this.#stored?.asked) || {};
  }

  /** Where our settings stand in postgresql.auto.conf. */
  get ownLines(): number[] {
    const text = attempt(() => readFileSync(join(this.pgdata, "postgresql.auto.conf"), "latin1"));
    return text && this.#stored ? ownLinesIn(text, this.#stored) : [];
  }

  makeFolder(): void {
    if (mkdirSync(this.folder, { recursive: true, mode: this.#mode })) syncPath(this.pgdata);
  }

  #replace(path: string, text: string, encoding: BufferEncoding = "utf8"): void {
    const target = attempt(() => realpathSync(path)) ?? path;
    const draft = `${target}.walahead`;
    const earlier = attempt(() => statSync(target));
    writeFileSync(draft, text, { encoding, mode: earlier?.mode ?? this.#mode & 0o640 });
    // A file's time shows whether someone has edited it since the server started.
    if (earlier) utimesSync(draft, earlier.atime, earlier.mtime);
    syncPath(draft);
    renameSync(draft, target);
    syncPath(dirname(target));
  }

  /** Makes these our only settings. The server gets them at its next start or reload. */
  write({ asked, chosen, goal, shortcut, promotes, isCrash }: Entry): void {
    const file = join(this.pgdata, "postgresql.auto.conf");
    const found = existsSync(file) ? readFileSync(file, "latin1") : null;
    let before = found !== null && this.#stored ? withoutOwnLines(found, this.#stored) : found;
    if (before === "" && this.#stored?.before === null) before = null;
    // A target that is emptied after another has been set would undo that one.
    const added = Object.entries({ ...asked, ...chosen })
      .toSorted(([, a], [, b]) => Number(b === "") - Number(a === ""))
      .map(lineOf);
    const lines = [...new Set([HEADING, ...(this.#stored?.lines ?? []), ...added])];
    this.#stored = { asked, chosen, goal, shortcut, promotes, isCrash, before, lines };
    this.makeFolder();
    this.#replace(this.#path, JSON.stringify(this.#stored));
    // The core reads this, so that nothing is written early for a checkpoint that nobody waits for.
    const note = join(this.folder, "no-checkpoint");
    if (shortcut) writeFileSync(note, "");
    else rmSync(note, { force: true });

    const start = before && !before.endsWith("\n") ? `${before}\n` : (before ?? "");
    const text = added.length > 0 ? `${start}${[HEADING, ...added].join("\n")}\n` : before;
    if (text === null) rmSync(file, { force: true });
    else if (text !== found) this.#replace(file, text, "latin1");
  }

  /** In place, since a running server may remove it at any moment. */
  #rewriteSignal(text: string): void {
    const path = this.#signal("recovery");
    try {
      truncateSync(path);
      writeFileSync(path, text, { flag: "r+" });
      syncPath(path);
    } catch (error) {
      if (!hasErrno(error, "ENOENT")) throw error;
    }
  }

  /** Call after `write`, so that no server finds the signal without its settings. */
  markSignal({ isRunning }: { isRunning: boolean }): void {
    const mark = addon().restoreMark() + MARK_NOTE;
    const isStandbyMode = this.#stored?.shortcut === "standby";
    if (this.#isMarked("recovery") && !isStandbyMode) return;
    if (isRunning) return void this.#rewriteSignal(mark);
    if (this.#stored?.isCrash) return void this.#replace(this.#signal("standby"), mark);
    this.#replace(this.#signal("recovery"), mark);
    if (!isStandbyMode) return;
    // Never both, of which some servers remove only one.
    renameSync(this.#signal("recovery"), this.#signal("standby"));
    syncPath(this.pgdata);
  }

  /** Leaves only what was asked for, if that is still to come. Not for a server in our standby mode. */
  takeBack({ keepsFolder = false } = {}): void {
    const asked = this.pendingAsked;
    if (this.#isMarked("standby")) {
      if (this.#stored?.isCrash) rmSync(this.#signal("standby"));
      else renameSync(this.#signal("standby"), this.#signal("recovery"));
      syncPath(this.pgdata);
    }
    if (this.#stored) {
      if (this.#stored.shortcut) rmSync(join(this.pgdata, "promote"), { force: true });
      this.write({ asked, chosen: {}, goal: this.#stored.goal });
      if (Object.keys(asked).length > 0) return;
      if (this.#isMarked("recovery")) this.#rewriteSignal("");
      this.#stored = undefined;
    }
    for (const name of ["postgresql.auto.conf", "recovery.signal", "standby.signal"])
      rmSync(join(this.pgdata, `${name}.walahead`), { force: true });
    rmSync(keepsFolder ? this.#path : this.folder, { recursive: true, force: true });
  }
}
