// The system call in which a process is blocked. Only root may see that, or its own user unless Yama
// forbids it, as on Ubuntu.

import { readText } from "./proc.js";

const KINDS = ["reads", "writes", "lock", "timer", "event"] as const;

export interface SystemCall {
  kind: (typeof KINDS)[number] | "other";
  /** For reads and writes. */
  descriptor: number;
  /** For an event. Negative if there is none. */
  timeoutMs: number;
}

/**
 * Reads: read, pread, preadv, fadvise. Writes: pwrite, pwritev, the three syncs, fallocate.
 * Lock: futex, semtimedop. Timer: pselect, clock_nanosleep, select. Event: epoll_pwait, epoll_wait.
 */
const NUMBERS: Record<string, Record<(typeof KINDS)[number], number[]>> = {
  x64: {
    reads: [0, 17, 295, 221],
    writes: [18, 296, 74, 75, 277, 285],
    lock: [202, 220],
    timer: [270, 230, 23],
    event: [281, 232],
  },
  arm64: {
    reads: [63, 67, 69, 223],
    writes: [68, 70, 82, 83, 84, 47],
    lock: [98, 192],
    timer: [72, 115],
    event: [22],
  },
};

/** Undefined if it is hidden. */
export function systemCallOf(pid: number): SystemCall | undefined {
  const words = readText(`/proc/${pid}/syscall`)?.split(" ");
  if (!words) return undefined;
  const [number, descriptor, , , timeout = "0"] = words;
  const kind = KINDS.find((each) => NUMBERS[process.arch]?.[each].includes(Number(number)));
  const timeoutMs = Number(BigInt.asIntN(32, BigInt(timeout)));
  return { kind: kind ?? "other", descriptor: Number(descriptor), timeoutMs };
}
