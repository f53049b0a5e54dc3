// What each kind of work costs on this server, learned from watching it.

import type { IoTotals, MeasuredDisk } from "../core/bindings/device.js";
import type { Stretch, Work } from "../core/bindings/forecast.js";
import { diskPresets } from "../core/disk.js";
import { KB } from "../core/units.js";
import type { Looks, Pace } from "./looks.js";
import { coveredBetween, workBetween } from "./work.js";

export type Rates = Pick<MeasuredDisk, "iops" | "bytesPerSecond">;

export interface Prices {
  /** Real seconds for each one of the model's processor time. */
  cpuScale: number;
  /** What redo waits for a read. */
  readSeconds: number;
  readBytesPerSecond: number;
  /** What a segment from the archive costs, beyond replaying it. */
  segmentSeconds: number;
  writing: Rates;
}

/** Below this share of the time, waiting for the disk says little about its speed. */
const TELLING_SHARE = 0.25;
const NEARLY_ALL = 1 - TELLING_SHARE;
/** A deep queue that yields less may be held by latency, and not by the cap that writes will meet. */
const TELLING_IOPS = 1000;
/** Between fetches, so many reads a second tell their price whatever their share. */
const TELLING_READS = 100;
/** Writes whose mean lies between these are a mixture, which shows neither cap. */
const [SHORT_WRITE_BYTES, LONG_WRITE_BYTES] = [32 * KB, 128 * KB];
const LEAST_WINDOW_SECONDS = 0.4;

export function redoSeconds(work: Work, prices: Prices): number {
  const reading = Math.max(
    work.requests * prices.readSeconds,
    work.bytes / prices.readBytesPerSecond,
  );
  return work.cpuSeconds * prices.cpuScale + reading;
}

export function checkpointSeconds(parts: Work[], { writing }: Prices): number {
  const seconds = ({ requests, bytes, cpuSeconds }: Work): number =>
    Math.max(requests / writing.iops, bytes / writing.bytesPerSecond, cpuSeconds);
  return parts.reduce((sum, part) => sum + seconds(part), 0);
}

export interface Lesson {
  looks: Looks;
  stretches: Stretch[];
  /** Where replay is, and how fast it has got there. */
  position: bigint;
  segmentSize: number;
  pace?: Pace;
  isRestoring: boolean;
  /** How many reads the server keeps in flight. */
  depth: number;
}

/** A price, once learned, stands until there is a newer one. */
export class PriceList {
  /** From a trial of the disk, or from whoever else knows. */
  disk: Partial<MeasuredDisk> = {};
  caps: Partial<Record<keyof IoTotals, number | null>> = {};
  #depth = 1;
  #cpuScale = 1;
  #segmentSeconds = 0;
  #readSeconds: number | undefined;
  /** What the device gave while it was kept busy, and the most bytes that it has been seen to move. */
  #busyIops: number | undefined;
  #seenBytesPerSecond = 0;
  #writing: Partial<Rates> = {};

  learnFromRedo(lesson: Lesson): void {
    const { looks, depth } = lesson;
    this.#depth = depth;
    if (looks.seconds < LEAST_WINDOW_SECONDS) return;
    const { reads, readBytes, writes } = this.#noteTraffic(looks);
    // Where reads are the traffic, a write waits behind them or for the page that one of them locks.
    const diskShare =
      looks.hiddenDiskShare() +
      looks.share("reads", "other-reads", ...(reads >= writes / 4 ? ["writes" as const] : []));
    const isBound = diskShare >= TELLING_SHARE && reads > 0;
    const isTelling = isBound || (lesson.isRestoring && reads >= TELLING_READS * looks.seconds);
    if (isTelling) {
      // With no pace to price the processor by, a server that does little but read spends that on
      // its reads too.
      const share = diskShare + (diskShare >= NEARLY_ALL && !lesson.pace ? looks.share("cpu") : 0);
      const merged = merging(lesson, readBytes / reads);
      // Single reads beyond what its cgroup allows are someone else's.
      const most = merged === 1 && this.caps.reads ? this.caps.reads * looks.seconds : reads;
      this.#readSeconds = (share * looks.seconds) / Math.min(reads, most) / merged;
      const iops = (reads + writes) / looks.seconds;
      if (isBound && !lesson.isRestoring && depth > 1 && iops >= TELLING_IOPS)
        this.#busyIops = iops;
    }
    this.#learnFromPace(lesson, isTelling ? diskShare : 0);
  }

  /** Short writes show the cap on requests, and long ones that on bytes. */
  learnFromCheckpoint(looks: Looks): void {
    if (looks.seconds < LEAST_WINDOW_SECONDS) return;
    const { writes, writeBytes } = this.#noteTraffic(looks);
    const note = (cap: keyof Rates, amount: number): void => {
      this.#writing[cap] = Math.max(this.#writing[cap] ?? 0, amount / looks.seconds);
    };
    if (writeBytes < writes * SHORT_WRITE_BYTES) note("iops", writes);
    if (writeBytes > writes * LONG_WRITE_BYTES) note("bytesPerSecond", writeBytes);
  }

  /** `standIn` takes the place of whatever is not known of the disk. */
  prices(standIn: Rates & Pick<MeasuredDisk, "latencySeconds">): Prices {
    const { caps, disk } = this;
    // A cap on reads alone hides the disk behind it, which must be much faster than the cap.
    const rest = caps.reads || caps.readBytes ? diskPresets.nvme : standIn;
    const iops = disk.iops ?? (caps.reads ? undefined : this.#busyIops) ?? rest.iops;
    const bytesPerSecond = Math.max(
      disk.bytesPerSecond ?? rest.bytesPerSecond,
      this.#seenBytesPerSecond,
    );
    const latency = (disk.latencySeconds ?? rest.latencySeconds) + (disk.firstTouchSeconds ?? 0);
    const capped = (rate: number, cap?: number | null): number => Math.min(rate, cap ?? rate);
    return {
      cpuScale: this.#cpuScale,
      readSeconds:
        this.#readSeconds ?? Math.max(1 / capped(iops, caps.reads), latency / this.#depth),
      readBytesPerSecond: capped(bytesPerSecond, caps.readBytes),
      segmentSeconds: this.#segmentSeconds,
      writing: {
        iops: capped(iops, caps.writes),
        bytesPerSecond: capped(bytesPerSecond, caps.writeBytes),
        ...this.#writing,
      },
    };
  }

  #noteTraffic(looks: Looks): IoTotals {
    const grown = (name: keyof IoTotals): number => looks.growth(({ io }) => io?.[name]) ?? 0;
    const [readBytes, writeBytes] = [grown("readBytes"), grown("writeBytes")];
    this.#seenBytesPerSecond = Math.max(
      this.#seenBytesPerSecond,
      (readBytes + writeBytes) / looks.seconds,
    );
    return { reads: grown("reads"), writes: grown("writes"), readBytes, writeBytes };
  }

  /** What is not spent on reads goes with the segments in a restore, and otherwise with the records. */
  #learnFromPace(
    { looks, stretches, pace, segmentSize, isRestoring }: Lesson,
    diskShare: number,
  ): void {
    const covered = pace ? coveredBetween(stretches, pace.from, pace.to) : 0;
    if (!pace || (covered === 0 && !isRestoring)) return;
    const bytes = Number(pace.to - pace.from);
    const modelled =
      (workBetween(stretches, pace.from, pace.to).cpuSeconds * bytes) / (covered || 1);
    if (isRestoring) {
      const seconds = pace.seconds * (1 - diskShare);
      this.#cpuScale = Math.min(seconds / modelled || 1, 1);
      this.#segmentSeconds = (Math.max(seconds - modelled, 0) * segmentSize) / bytes;
      return;
    }
    const idle = looks.share(
      "caught-up",
      "not-streaming",
      "stream",
      "archive",
      "pause",
      "apply-delay",
      "conflict",
      "frozen",
    );
    const busyShare = 1 - diskShare - idle;
    if (busyShare >= TELLING_SHARE && modelled > 0)
      this.#cpuScale = (pace.seconds * busyShare) / modelled;
  }
}

/** How many of the server's own reads one real read stands for, as when `follow` merges them. */
function merging({ stretches, position, segmentSize }: Lesson, realBytes: number): number {
  const { requests, bytes } = workBetween(stretches, position, position + BigInt(segmentSize));
  const ratio = requests > 0 ? realBytes / (bytes / requests) : 1;
  return ratio >= 2 ? ratio : 1;
}
