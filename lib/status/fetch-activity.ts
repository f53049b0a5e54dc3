// What can be seen from outside of a running restore command.

import {
  childrenOf,
  descriptorsOf,
  numberIn,
  openFileOf,
  readText,
  startedAt,
} from "../linux/proc.js";

export interface FetchActivity {
  /** When its youngest process began. */
  startedAt: number;
  /** Changes while it moves data, or polls for a file. Undefined if that is hidden. */
  work: number | undefined;
  /** It talks to another process of this host, which may be doing the fetch. */
  delegates: boolean;
  /** It has started a process of its own besides. */
  delegateHasChild: boolean;
}

const family = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(family)];

/** Their inodes. The standard three descriptors are the server's. */
const socketsOf = (pid: number): string[] =>
  descriptorsOf(pid)
    .filter((descriptor) => descriptor > 2)
    .flatMap((descriptor) => /^socket:\[(\d+)/.exec(openFileOf(pid, descriptor) ?? "")?.[1] ?? []);

function hasLocalSocket(pid: number): boolean {
  const local = readText(`/proc/${pid}/net/unix`) ?? "";
  return socketsOf(pid).some((inode) => new RegExp(` ${inode}\\b`).test(local));
}

/** A client wakes up now and then while its server says nothing, so with a socket only data counts. */
function workOf(pid: number): number {
  const io = readText(`/proc/${pid}/io`);
  const wakings =
    socketsOf(pid).length > 0
      ? 0
      : numberIn(readText(`/proc/${pid}/status`), "voluntary_ctxt_switches");
  return (numberIn(io, "rchar") ?? Number.NaN) + (numberIn(io, "wchar") ?? 0) + (wakings ?? 0);
}

export function fetchActivityOf(pid: number): FetchActivity {
  const all = family(pid);
  const delegating = all.filter(hasLocalSocket);
  const work = all.reduce((sum, each) => sum + workOf(each), 0);
  return {
    startedAt: Math.max(...all.map((each) => startedAt(each) ?? Number.POSITIVE_INFINITY)),
    work: Number.isNaN(work) ? undefined : work,
    delegates: delegating.length > 0,
    delegateHasChild: delegating.every((each) => childrenOf(each).length > 0),
  };
}
