// A server's processes as /proc shows them, and above all the one that replays WAL.
import { constants, readlinkSync } from "node:fs";
import { uptime } from "node:os";
import { parseLsn } from "../core/lsn.js";
import { now } from "../core/timing.js";
import {
  allProcesses,
  attempt,
  childrenOf,
  descriptorsOf,
  openFileOf,
  readText,
  statOf,
  titleOf,
  worksIn,
} from "../linux/proc.js";
import { systemCallOf } from "../linux/system-call.js";
import type { Postmaster } from "./postmaster.js";

// A title is "postgres: [cluster_name: ]kind activity". Version 13 pads the kind with spaces, and
// in 14 the startup process is "performing" the last checkpoint itself.
const STARTUP_TITLE = /^postgres: (?:.*: )?startup(?: +((?:recovering|waiting|performing)\b.*))?$/;
const RECEIVER_TITLE = /^postgres: (?:.*: )?walreceiver\b/;
const SEGMENT_FILE = /\/([0-9A-F]{24})(?: \(deleted\))?$/;
const RELATION_FILE = /\/(?:global|\d+)\/\d+(?:_fsm|_vm)?(?:\.\d+)?$/;

/** What a startup process's title says that it is doing. */
export interface Activity {
  segment?: string;
  /** The segment is not open yet, and may not exist. */
  awaitsSegment: boolean;
  /** A query is in the way of replay. */
  awaitsQuery: boolean;
}

/** Undefined for the title of any other process. */
export function parseStartupTitle(title: string): Activity | undefined {
  const match = STARTUP_TITLE.exec(title);
  if (!match) return undefined;
  const activity = match[1] ?? "";
  return {
    segment: /\b[0-9A-F]{24}\b/.exec(activity)?.[0],
    awaitsSegment: activity.startsWith("waiting for "),
    awaitsQuery: activity.endsWith("waiting"),
  };
}

/** A process id may have been used again, or come from another PID namespace. */
export function isPostmasterOf(pid: number, pgdata: string): boolean {
  const name = statOf(pid)?.name;
  return name !== undefined && /postgres|postmaster/.test(name) && worksIn(pid, pgdata) !== false;
}

/** The postmaster's id as we see it: from a host, that of a container's is not `namedPid`. */
export function findPostmaster(pgdata: string, namedPid: number): number | undefined {
  if (isPostmasterOf(namedPid, pgdata)) return namedPid;
  return allProcesses().find(
    (pid) =>
      isPostmasterOf(pid, pgdata) && worksIn(pid, pgdata) && !titleOf(pid)?.startsWith("postgres:"),
  );
}

/** Linux gives the host's PID namespace, in which every process can be seen, this number. */
const HOST_NAMESPACE = "pid:[4026531836]";

/** For a postmaster that we cannot find: whether it has died. Otherwise it may be in another container. */
export function hasDied({ sharedMemory, writtenAt }: Postmaster): boolean {
  const rows = readText("/proc/sysvipc/shm")?.split("\n") ?? [];
  const attached = rows
    .map((row) => row.trim().split(/ +/).map(Number))
    .find(([key, id]) => key === sharedMemory?.key && id === sharedMemory?.id)?.[6];
  if (attached !== undefined) return attached === 0;
  const seesAll =
    attempt(() => readlinkSync("/proc/self/ns/pid")) === HOST_NAMESPACE && statOf(1) !== undefined;
  return seesAll || writtenAt < now() - uptime();
}

export function kindOfFile(path: string): "relation" | "wal" | "other" {
  if (RELATION_FILE.test(path)) return "relation";
  return SEGMENT_FILE.test(path) || path.endsWith("/RECOVERYXLOG") ? "wal" : "other";
}

export class WalReceiver {
  readonly #pid: number;

  private constructor(pid: number) {
    this.#pid = pid;
  }

  static find(postmasterPid: number): WalReceiver | undefined {
    const pid = childrenOf(postmasterPid).find((child) =>
      RECEIVER_TITLE.test(titleOf(child) ?? ""),
    );
    return pid === undefined ? undefined : new WalReceiver(pid);
  }

  /** Undefined once the process has ended. One that a signal has stopped does not stream. */
  stream(): { streams?: boolean; received?: bigint } | undefined {
    const title = titleOf(this.#pid) ?? "";
    if (!RECEIVER_TITLE.test(title)) return undefined;
    const received = parseLsn(/streaming (\S+)/.exec(title)?.[1] ?? "");
    if (statOf(this.#pid)?.state === "T" || title.endsWith("idle"))
      return { streams: false, received };
    if (received !== undefined) return { streams: true, received };
    // Its title says nothing until WAL has come. While it connects, it waits with no time limit.
    const call = systemCallOf(this.#pid);
    return { streams: call?.kind === "event" ? call.timeoutMs >= 0 : undefined };
  }
}

export class StartupProcess {
  readonly pid: number;
  #walDescriptor = 0;

  private constructor(pid: number) {
    this.pid = pid;
  }

  static find(postmasterPid: number): StartupProcess | undefined {
    const pid = childrenOf(postmasterPid).find((child) => parseStartupTitle(titleOf(child) ?? ""));
    return pid === undefined ? undefined : new StartupProcess(pid);
  }

  /** Undefined once the process has ended. */
  activity(): Activity | undefined {
    return parseStartupTitle(titleOf(this.pid) ?? "");
  }

  /** For a server with update_process_title off. Only its own user, or root, can see this. */
  openSegment(): string | undefined {
    const segmentAt = (descriptor: number): string | undefined =>
      SEGMENT_FILE.exec(openFileOf(this.pid, descriptor) ?? "")?.[1];
    // There can be a thousand descriptors, and the next segment mostly takes the last one's.
    if (!segmentAt(this.#walDescriptor)) {
      this.#walDescriptor = descriptorsOf(this.pid).find(segmentAt) ?? 0;
    }
    return segmentAt(this.#walDescriptor);
  }

  /** Undefined until it has a relation open that we may look at. */
  usesDirectIo(): boolean | undefined {
    const descriptor = descriptorsOf(this.pid).find((each) =>
      RELATION_FILE.test(openFileOf(this.pid, each) ?? ""),
    );
    if (descriptor === undefined) return undefined;
    const info = readText(`/proc/${this.pid}/fdinfo/${descriptor}`) ?? "";
    const flags = /^flags:\s+([0-7]+)/m.exec(info)?.[1];
    return flags ? (Number.parseInt(flags, 8) & constants.O_DIRECT) !== 0 : undefined;
  }
}
