// Notices when `follow` cannot help, or could help more, and says so without nagging.

import type { ReadAheadStatus } from "../core/bindings/planner.js";
import { formatBytes, formatCount } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { BLOCK_BYTES, MB } from "../core/units.js";
import { configuresDirectIo, DIRECT_IO_WARNING } from "../postgres/direct-io.js";
import type { Observation, ServerWatch } from "../postgres/watch.js";
import type { WarningKind } from "./follow-status.js";

/** A condition that comes and goes is mentioned no more often than this. */
const REPEAT_MS = 10 * 60_000;
/** A server that has just started needs a moment before it shows a position. */
const POSITION_GRACE_MS = 3000;
/** Below this there is too little in the horizon for sorting and merging to save many reads. */
const USEFUL_HORIZON_BYTES = 8 * MB;
/** Replay may overtake us once or twice. This many segments in a row is a pattern. */
const BLIND_SEGMENTS = 3;
/** Fewer wasted reads are not worth a change of settings. */
const WASTED_READS = 1000;

const RESTORE_PREFETCH = "ALTER SYSTEM RESET recovery_prefetch; SELECT pg_reload_conf();";

export const PREFETCH_REMINDER =
  "recovery_prefetch is off, so nothing reads ahead for this server now. " +
  `If you turned it off for walahead, turn it back on: ${RESTORE_PREFETCH}`;

/** Counters that only grow, as far as they bear on the server's own prefetcher. */
export interface PrefetchEvidence {
  prefetched: number;
  supplied: number;
  /** Blocks that redo really needs, by the planner's count. */
  needed: number;
  /** What the startup process made the disks read, if we may know. */
  bytesRead?: number;
}

/**
 * The server wastes a read when it prefetches a page that an image is about to supply. That takes
 * a prefetch which redo does not need, an image, and a request that reached the disk.
 */
export function wastedReads(before: PrefetchEvidence, now: PrefetchEvidence): number {
  const fromDisk =
    now.bytesRead === undefined || before.bytesRead === undefined
      ? Number.POSITIVE_INFINITY
      : Math.floor((now.bytesRead - before.bytesRead) / BLOCK_BYTES);
  const unneeded = now.prefetched - before.prefetched - now.needed;
  return Math.max(0, Math.min(unneeded, now.supplied - before.supplied, fromDisk));
}

export class Advisor {
  /** The conditions that hold now. */
  readonly active = new Set<WarningKind>();
  readonly #watch: ServerWatch;
  readonly #warn: (message: string, kind: WarningKind) => void;
  readonly #saidAt = new Map<WarningKind, number>();
  readonly #directIoConfigured: boolean;
  #positionKnownAt = performance.now();
  #prefetchBaseline: PrefetchEvidence | undefined;
  #segment = 0n;
  #sawBeyondSegment = true;
  #blindSegments = 0;

  constructor(pgdata: string, watch: ServerWatch, warn: (text: string, kind: WarningKind) => void) {
    this.#watch = watch;
    this.#warn = warn;
    this.#directIoConfigured = configuresDirectIo(pgdata);
  }

  /** Says that a condition holds, or with no message that it does not. */
  set(kind: WarningKind, message: string | false | undefined): void {
    if (!message) return void this.active.delete(kind);
    if (this.active.has(kind)) return;
    this.active.add(kind);
    const now = performance.now();
    if (now - (this.#saidAt.get(kind) ?? -REPEAT_MS) < REPEAT_MS) return;
    this.#saidAt.set(kind, now);
    this.#warn(message, kind);
  }

  /** `plan` is undefined while no planner is at work. */
  review(seen: Observation, plan: ReadAheadStatus | undefined, hasSpool: boolean): void {
    const { refusal } = this.#watch.session;
    const directIo = seen.state !== "primary" && (seen.directIo ?? this.#directIoConfigured);
    this.set("direct-io", directIo && DIRECT_IO_WARNING);
    this.set("no-connection", refusal && `${refusal} Going on without SQL meanwhile.`);
    this.set("unknown-position", this.#unknownPosition(seen));
    this.set("small-horizon", plan && smallHorizon(seen, plan));
    this.set("no-wal-ahead", plan && !hasSpool && this.#noWalAhead(seen, plan));
    this.set("restore-failing", plan && this.#restoreFailing(seen, plan));
    this.set("prefetch-waste", plan && this.#prefetchWaste(seen, plan));
    this.set("evictions", plan && evictions(plan));
    this.set(
      "unknown-residency",
      plan?.residencyKnown === false &&
        "this user is not allowed to see which pages are cached, so some are read that need not be. " +
          "Run walahead as the server's user, as in: sudo -u postgres walahead follow ...",
    );
  }

  #unknownPosition({ state, source, position, unseenPid }: Observation): string | undefined {
    const isUnknown = unseenPid !== undefined || (state === "recovering" && source === "control");
    if (!isUnknown) this.#positionKnownAt = performance.now();
    if (performance.now() - this.#positionKnownAt < POSITION_GRACE_MS) return undefined;
    const why =
      unseenPid === undefined
        ? "the server takes no connection, and its startup process cannot be seen"
        : `postmaster.pid names process ${unseenPid}, which has died or cannot be seen from here`;
    return (
      `the replay position is unknown: ${why}. Reading ahead from ${formatLsn(position)}, which ` +
      "replay may have passed already. Run walahead as the server's user and in its container, " +
      "or give --dsn."
    );
  }

  /** A server that fetches its segments one by one leaves none in pg_wal to read ahead in. */
  #noWalAhead({ position, control }: Observation, plan: ReadAheadStatus): string | undefined {
    const size = BigInt(control.segmentSize);
    const segment = position / size;
    if (segment !== this.#segment) {
      this.#blindSegments = this.#sawBeyondSegment ? 0 : this.#blindSegments + 1;
      // A streaming standby that has caught up has nothing ahead either, and that is well.
      if (this.#blindSegments >= BLIND_SEGMENTS && this.#watch.isStreaming() !== false) {
        this.#blindSegments = 0;
      }
      this.#segment = segment;
      this.#sawBeyondSegment = false;
    }
    this.#sawBeyondSegment ||= plan.horizonFull || plan.scannedLsn > (segment + 1n) * size;
    if (this.#blindSegments < BLIND_SEGMENTS || control.state !== "archive-recovery") return;
    return (
      "no WAL can be seen beyond the segment that is being replayed, so there is little to read " +
      "ahead in. The server takes its WAL from an archive: put walahead-restore in its " +
      "restore_command, or check that --wal or --restore-command is given and reaches that archive."
    );
  }

  /** A standby that streams is past the end of its archive, where every fetch fails. */
  #restoreFailing({ sample }: Observation, { fetchTrouble }: ReadAheadStatus): string | undefined {
    if (fetchTrouble === null || sample?.streaming) return undefined;
    return (
      `--restore-command has not fetched a single segment: ${fetchTrouble}. Unless the archive ` +
      "really ends there, try the command by hand, as this user."
    );
  }

  #prefetchWaste({ sample, startup }: Observation, plan: ReadAheadStatus): string | undefined {
    if (!sample?.recoveryPrefetch || sample.recoveryPrefetch === "off") {
      this.#prefetchBaseline = undefined;
      return undefined;
    }
    const now = {
      prefetched: sample.prefetched,
      supplied: sample.supplied,
      needed: plan.blocks + plan.cachedBlocks + plan.pendingBlocks,
      bytesRead: startup?.bytesRead(),
    };
    // The server's counters can be reset.
    if (!this.#prefetchBaseline || now.prefetched < this.#prefetchBaseline.prefetched) {
      this.#prefetchBaseline = now;
    }
    const wasted = wastedReads(this.#prefetchBaseline, now);
    if (wasted < WASTED_READS) return undefined;
    return (
      `the server's own prefetcher has asked for about ${formatCount(wasted)} pages that redo ` +
      "does not need. Turn it off while walahead runs: ALTER SYSTEM SET recovery_prefetch = off; " +
      `SELECT pg_reload_conf(); Turn it back on when walahead stops: ${RESTORE_PREFETCH}`
    );
  }
}

function smallHorizon(seen: Observation, plan: ReadAheadStatus): string | undefined {
  if (!plan.horizonFull) return undefined;
  // Without SQL the position moves a segment at a time, so the horizon must hold a segment's worth.
  const endsInSegment =
    seen.source === "process" &&
    plan.idle &&
    plan.warmedLsn >= seen.position &&
    plan.scannedLsn - seen.position < seen.control.segmentSize / 2;
  if (plan.horizonBytes >= USEFUL_HORIZON_BYTES && !endsInSegment) return undefined;
  return (
    `only ${formatBytes(plan.horizonBytes)} may be read ahead of replay, which is too little to help much. ` +
    "Raise --max-cache, as in --max-cache 256MB, or give walahead a higher memory limit."
  );
}

function evictions({ evictedBlocks, horizonBytes }: ReadAheadStatus): string | undefined {
  if (evictedBlocks * BLOCK_BYTES < USEFUL_HORIZON_BYTES) return undefined;
  return (
    `${formatCount(evictedBlocks)} pages that were read ahead left the cache before replay used them, so ` +
    `only ${formatBytes(horizonBytes)} is read ahead now. Free some memory, or lower --max-cache.`
  );
}
