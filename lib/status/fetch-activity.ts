// What can be seen from outside of a running restore command.

import {
  childrenOf,
  descriptorsOf,
  numberIn,
  openFileOf,
  readText,
  startedAt,
  threadsOf,
} from "../linux/proc.js";

export interface FetchActivity {
  /** When its youngest process began. */
  startedAt: number;
  /** Changes while it moves data, or wakes up for any reason. Undefined if that is hidden. */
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

/** What comes through a socket is in no count of bytes, but it wakes its reader. */
function workOf(pid: number): number {
  const io = readText(`/proc/${pid}/io`);
  const wakings = threadsOf(pid).map(
    (thread) =>
      numberIn(readText(`/proc/${pid}/task/${thread}/status`), "voluntary_ctxt_switches") ?? 0,
  );
  const bytes = (numberIn(io, "rchar") ?? Number.NaN) + (numberIn(io, "wchar") ?? 0);
  return wakings.reduce((sum, each) => sum + each, bytes);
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
