// Notices when `follow` cannot help, or could help more, and says so without nagging.

import type { ReadAheadStatus } from "../core/bindings/planner.js";
import { formatBytes, formatCount } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { BLOCK_BYTES, GB, MB } from "../core/units.js";
import { freeMemory } from "../linux/free-memory.js";
import { DIRECT_IO_WARNING } from "../postgres/direct-io.js";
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
/** A loss of pages is over once there has been none for this long. */
const EVICTIONS_LAST_MS = 60_000;

const RESTORE_PREFETCH = "ALTER SYSTEM RESET recovery_prefetch; SELECT pg_reload_conf();";

export const PREFETCH_REMINDER =
  "recovery_prefetch is off, so nothing reads ahead for this server now. " +
  `If you turned it off for walahead, turn it back on: ${RESTORE_PREFETCH}`;

export interface Circumstances {
  seen: Observation;
  watch: ServerWatch;
  /** walahead-restore supplies the server. */
  hasSpool: boolean;
  /** The server's own prefetcher is at work. */
  prefetches: boolean;
  /** It reads past the page cache, or is set to. */
  directIo: boolean;
}

export class Advisor {
  /** The conditions that hold now. */
  readonly active = new Set<WarningKind>();
  readonly #warn: (message: string, kind: WarningKind) => void;
  readonly #saidAt = new Map<WarningKind, number>();
  #positionKnownAt = performance.now();
  #evictions = { blocks: 0, at: Number.NEGATIVE_INFINITY };
  #segment = 0n;
  #sawBeyondSegment = true;
  #blindSegments = 0;

  constructor(warn: (text: string, kind: WarningKind) => void) {
    this.#warn = warn;
  }

  /** What held for one data directory says nothing of the next. */
  forgetCluster(): void {
    this.active.clear();
    this.#saidAt.delete("failure");
    this.#positionKnownAt = performance.now();
    this.#evictions.at = Number.NEGATIVE_INFINITY;
    this.#sawBeyondSegment = true;
    this.#blindSegments = 0;
  }

  /** Says that a condition holds, or with no message that it does not. True if it has warned. */
  set(kind: WarningKind, message: string | false | undefined): boolean {
    if (!message) this.active.delete(kind);
    if (!message || this.active.has(kind)) return false;
    this.active.add(kind);
    const now = performance.now();
    if (now - (this.#saidAt.get(kind) ?? -REPEAT_MS) < REPEAT_MS) return false;
    this.#saidAt.set(kind, now);
    this.#warn(message, kind);
    return true;
  }

  /** `plan` is undefined while no planner is at work. */
  review(
    { seen, watch, hasSpool, prefetches, directIo }: Circumstances,
    plan: ReadAheadStatus | undefined,
  ): void {
    const { refusal } = watch.session;
    this.set("direct-io", directIo && DIRECT_IO_WARNING);
    this.set("no-connection", refusal && `${refusal} Going on without SQL meanwhile.`);
    this.set("unknown-position", this.#unknownPosition(seen));
    this.set("small-horizon", plan && smallHorizon(plan));
    this.set("no-wal-ahead", plan && !hasSpool && this.#noWalAhead(seen, watch, plan));
    this.set("restore-failing", plan && this.#restoreFailing(seen, plan));
    this.set("prefetch-waste", plan && prefetches && prefetchWaste(seen, plan));
    this.set("evictions", plan && this.#lostPages(plan));
    this.set(
      "unknown-residency",
      plan?.residencyKnown === false &&
        "it cannot be seen which pages are cached, so some are read that need not be. On ZFS that is " +
          "always so. Elsewhere, run walahead as the server's user: sudo -u postgres walahead follow ...",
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
  #noWalAhead(
    { position, control }: Observation,
    watch: ServerWatch,
    plan: ReadAheadStatus,
  ): string | undefined {
    const size = BigInt(control.segmentSize);
    const segment = position / size;
    if (segment !== this.#segment) {
      this.#blindSegments = this.#sawBeyondSegment ? 0 : this.#blindSegments + 1;
      // A streaming standby that has caught up has nothing ahead either, and that is well.
      if (this.#blindSegments >= BLIND_SEGMENTS && watch.stream().streams !== false) {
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
      "restore_command, or check that --wal, --restore-command or --cluster-restore-command is given and reaches that archive."
    );
  }

  /** A standby that streams is past the end of its archive, where every fetch fails. */
  #restoreFailing({ sample }: Observation, { fetchTrouble }: ReadAheadStatus): string | undefined {
    if (fetchTrouble === null || sample?.streaming) return undefined;
    return (
      `the restore command has not fetched a single segment: ${fetchTrouble}. Unless the archive ` +
      "really ends there, try the command by hand, as this user."
    );
  }

  #lostPages({ evictedBlocks, horizonBytes, outgrown }: ReadAheadStatus): string | undefined {
    const now = performance.now();
    // A new planner counts from 0 again.
    if (evictedBlocks < this.#evictions.blocks) this.#evictions.blocks = 0;
    if ((evictedBlocks - this.#evictions.blocks) * BLOCK_BYTES >= USEFUL_HORIZON_BYTES) {
      this.#evictions = { blocks: evictedBlocks, at: now };
    }
    if (now - this.#evictions.at > EVICTIONS_LAST_MS) return undefined;
    const free = freeMemory();
    const cause =
      outgrown || free < GB
        ? `The page cache has only ${formatBytes(free)}: more memory would make recovery faster.`
        : `${formatBytes(free)} of memory is free, so look for something that drops cached pages.`;
    return (
      `${formatCount(evictedBlocks)} pages that were read ahead left the cache before replay used them, so ` +
      `only ${formatBytes(horizonBytes)} is read ahead now. ${cause}`
    );
  }
}

/** The two cases in which turning the server's prefetcher off has been measured to help. */
function prefetchWaste(
  { sample }: Observation,
  { luredBlocks, blocks, outgrown, residencyKnown }: ReadAheadStatus,
): string | undefined {
  const isLured = luredBlocks >= Math.max(WASTED_READS, blocks / 4);
  if (!residencyKnown || !(isLured || outgrown)) return undefined;
  const harm = isLured
    ? `asks for ${formatCount(luredBlocks)} pages that redo does not need`
    : "keeps walahead from choosing what stays in a page cache that is too small for this recovery";
  const [turnOff, turnOn] = sample
    ? ["ALTER SYSTEM SET recovery_prefetch = off; SELECT pg_reload_conf();", RESTORE_PREFETCH]
    : [
        "put recovery_prefetch = off in postgresql.conf, and run pg_ctl reload.",
        "remove that line.",
      ];
  return (
    `the server's own prefetcher ${harm}. ` +
    `Turn it off while walahead runs: ${turnOff} Turn it back on when walahead stops: ${turnOn}`
  );
}

/** The default is never this small, and evictions never make it so. */
function smallHorizon({ horizonFull, maxCache }: ReadAheadStatus): string | undefined {
  if (!horizonFull || maxCache >= USEFUL_HORIZON_BYTES) return undefined;
  return (
    `only ${formatBytes(maxCache)} may be read ahead of replay, which is too little to help much. ` +
    "Raise --max-cache, as in --max-cache 256MB, or leave it out."
  );
}
