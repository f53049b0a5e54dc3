// Notices when `follow` cannot help, or could help more, and says so without nagging.

import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { PlannerStatus, ReadAheadStatus } from "../core/bindings/read-ahead.js";
import { formatBytes, formatCount } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { spelled } from "../core/spelled.js";
import { BLOCK_BYTES, GB, MB } from "../core/units.js";
import { whyPrefetchOffBeside } from "./prefetch.js";

export const WARNING_KINDS = [
  "direct-io",
  "evictions",
  "failure",
  "no-connection",
  "no-wal-ahead",
  "other-reader",
  "prefetch-waste",
  "restore-failing",
  "small-horizon",
  "unknown-position",
  "unknown-residency",
] as const;

export type WarningKind = (typeof WARNING_KINDS)[number];

/** A condition that comes and goes is mentioned no more often than this. */
const REPEAT_MS = 10 * 60_000;
/** A server that has just started needs a moment before it shows a position. */
const POSITION_GRACE_MS = 3000;
/** Below this there is too little in the horizon for sorting and merging to save many reads. */
const USEFUL_HORIZON_BYTES = 8 * MB;
/** Replay may overtake us once or twice. This many segments in a row is a pattern. */
const BLIND_SEGMENTS = 3;

/** A loss of pages is over once there has been none for this long. */
const EVICTIONS_LAST_MS = 60_000;

const RESTORE_PREFETCH = "ALTER SYSTEM RESET recovery_prefetch; SELECT pg_reload_conf();";

export const PREFETCH_REMINDER =
  "recovery_prefetch is off, so nothing reads ahead for this server now. " +
  `If you turned it off for walahead, turn it back on: ${RESTORE_PREFETCH}`;

export const DIRECT_IO_WARNING =
  'the server reads its data files with direct I/O (debug_io_direct includes "data"), so it ' +
  "never uses the page cache and reading ahead cannot help. Reset that setting and restart it.";

/** For one data directory: what holds for it says nothing of the next. */
export class FollowWarnings {
  /** The conditions that hold now. */
  readonly active = new Set<WarningKind>();
  readonly #warn: (message: string, kind: WarningKind) => void;
  readonly #saidAt = new Map<WarningKind, number>();
  #positionKnownAt = performance.now();
  #evictions: { blocks: number; at: number } | undefined;
  #segment = 0n;
  #sawBeyondSegment = true;
  #blindSegments = 0;

  constructor(warn: (text: string, kind: WarningKind) => void) {
    this.#warn = warn;
  }

  /** Says that a condition holds, or with no message that it does not.  */
  set(kind: WarningKind, message: string | false | null | undefined): void {
    if (!message) this.active.delete(kind);
    if (!message || this.active.has(kind)) return;
    this.active.add(kind);
    const now = performance.now();
    if (now - (this.#saidAt.get(kind) ?? -REPEAT_MS) < REPEAT_MS) return;
    this.#saidAt.set(kind, now);
    this.#warn(message, kind);
  }

  review(server: ServerSnapshot, { plan, totals, failure, awaitsTurn }: ReadAheadStatus): void {
    const { state, directIo, sqlRefusal, usesWalaheadRestore, prefetches } = server;
    this.set("failure", failure && `reading ahead failed, and will be retried: ${failure.message}`);
    this.set("direct-io", state !== "primary" && directIo && DIRECT_IO_WARNING);
    this.set("no-connection", sqlRefusal && `${sqlRefusal} Going on without SQL meanwhile.`);
    this.set("unknown-position", this.#unknownPosition(server));
    this.set(
      "other-reader",
      awaitsTurn &&
        "another walahead is reading ahead for this server. This one waits until that ends.",
    );
    this.set("small-horizon", plan && smallHorizon(plan));
    this.set("no-wal-ahead", plan && !usesWalaheadRestore && this.#noWalAhead(server, plan));
    this.set("restore-failing", plan && restoreFailing(server, plan));
    this.set("prefetch-waste", plan && prefetches && prefetchWaste(server, plan));
    this.set("evictions", plan && this.#lostPages(totals.evictedBlocks, plan));
    this.set(
      "unknown-residency",
      plan?.residencyKnown === false &&
        "it cannot be seen which pages are cached, so some are read that need not be. On ZFS that is " +
          "always so. Elsewhere, run walahead as the server's user: sudo -u postgres walahead follow ...",
    );
  }

  #unknownPosition({ state, source, position, unseenPid }: ServerSnapshot): string | undefined {
    const isUnknown = unseenPid !== null || (state === "recovering" && source === "control");
    if (!isUnknown) this.#positionKnownAt = performance.now();
    if (performance.now() - this.#positionKnownAt < POSITION_GRACE_MS) return undefined;
    const why =
      unseenPid === null
        ? "the server takes no connection, and its startup process cannot be seen"
        : `postmaster.pid names process ${unseenPid}, which has died or cannot be seen from here`;
    return (
      `the replay position is unknown: ${why}. Reading ahead from ${formatLsn(position)}, which ` +
      "replay may have passed already. Run walahead as the server's user and in its container, " +
      spelled`or give --dsn.`
    );
  }

  /** A server that fetches its segments one by one leaves none in pg_wal to read ahead in. */
  #noWalAhead(
    { position, control, settings, streaming }: ServerSnapshot,
    plan: PlannerStatus,
  ): string | undefined {
    const size = BigInt(control.segmentSize);
    const segment = position / size;
    if (segment !== this.#segment) {
      this.#blindSegments = this.#sawBeyondSegment ? 0 : this.#blindSegments + 1;
      // A streaming standby that has caught up has nothing ahead either, and that is well.
      if (this.#blindSegments >= BLIND_SEGMENTS && settings.isStandby && streaming !== false) {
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
      spelled`restore_command, or check that --wal, --restore-command or --cluster-restore-command is given and reaches that archive.`
    );
  }

  #lostPages(evictedBlocks: number, { horizonBytes, outgrown }: PlannerStatus): string | undefined {
    const now = performance.now();
    this.#evictions ??= { blocks: evictedBlocks, at: Number.NEGATIVE_INFINITY };
    if ((evictedBlocks - this.#evictions.blocks) * BLOCK_BYTES >= USEFUL_HORIZON_BYTES) {
      this.#evictions = { blocks: evictedBlocks, at: now };
    }
    if (now - this.#evictions.at > EVICTIONS_LAST_MS) return undefined;
    const free = addon().freeMemory();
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

/** A standby that streams is past the end of its archive, where every fetch fails. */
function restoreFailing(
  { streaming }: ServerSnapshot,
  { fetchTrouble }: PlannerStatus,
): string | undefined {
  if (fetchTrouble === null || streaming) return undefined;
  return (
    `the restore command has not fetched a single segment: ${fetchTrouble}. Unless the archive ` +
    "really ends there, try the command by hand, as this user."
  );
}

function prefetchWaste({ source }: ServerSnapshot, plan: PlannerStatus): string | undefined {
  const { wastedPrefetches, residencyKnown } = plan;
  const why = whyPrefetchOffBeside(plan);
  if (!residencyKnown || !why) return undefined;
  const harm =
    why === "wasted-reads"
      ? `asks for ${formatCount(wastedPrefetches)} pages that redo does not need`
      : "keeps walahead from choosing what stays in a page cache that is too small for this recovery";
  const [turnOff, turnOn] =
    source === "sql"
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
function smallHorizon({ horizonFull, maxCache }: PlannerStatus): string | undefined {
  if (!horizonFull || maxCache >= USEFUL_HORIZON_BYTES) return undefined;
  return (
    `only ${formatBytes(maxCache)} may be read ahead of replay, which is too little to help much. ` +
    spelled`Raise --max-cache, as to 256MB, or leave it out.`
  );
}
