// The things that a DBA can change: what each means to the model, and what to paste.

import { addon } from "../core/addon.js";
import type { Prediction, Scenario } from "../core/bindings/simulate.js";
import type { DiskPreset } from "../core/disk.js";
import { formatCount, shellWord } from "../core/format.js";
import { MB, sizeText } from "../core/units.js";
import { releaseOf } from "../postgres/releases.js";
import { DEEP_IO_CONCURRENCY, type PrefetchEvidence, whyPrefetchOff } from "./prefetch.js";
import { printLineFor, RESTORE_JOBS, throughWalaheadRestore } from "./restore-setting.js";

export type RemedyAction =
  | "recover"
  | "walahead-restore"
  | "follow"
  | "recovery_prefetch"
  | "maintenance_io_concurrency"
  | "shared_buffers"
  | "iops"
  | "throughput";

export interface Remedy {
  /** Later versions may add actions. */
  action: RemedyAction;
  /** One sentence. */
  title: string;
  /** For postgresql.conf, by name. */
  settings: Record<string, string>;
  /** For a shell. Words in capitals are to be filled in. */
  commands: string[];
  /** It needs no more memory and no dearer disk. */
  free: boolean;
  /** @internal */
  id: string;
  /** @internal */
  scenario: Scenario;
  /**
   * The ids of simpler remedies.
   * @internal
   */
  mustBeat?: string[];
  /** @internal */
  skipsCheckpoint?: boolean;
}

/**
 * The recovery as it is.
 * @internal
 */
export interface Standing {
  scenario: Scenario;
  prefetch: PrefetchEvidence;
  hasRestoreCommand: boolean;
  isFollowed: boolean;
  /** It is a restore, or a backup that is about to be one. */
  isRestore: boolean;
  /** What happens when the WAL that was read has been replayed, for a server that is no standby. */
  ending: "opens" | "needs-signal" | "pauses" | "shuts-down" | "unknown";
  version: number;
  isStandby: boolean;
  segmentSize: number;
  touchedBytes: number;
  /** These two may be unknown. */
  pgdata?: string;
  preset?: DiskPreset;
}

const TUNED = { ioConcurrency: DEEP_IO_CONCURRENCY, decodeBuffer: 16 * MB };
/** What gzip gives on one core. Most archives are compressed, and most codecs are no slower. */
const UNPACKED_BYTES_PER_SECOND = 200 * MB;
const UNKNOWN_COMMAND = "YOUR_RESTORE_COMMAND %f %p";

/**
 * How soon one segment follows another under walahead-restore. Waiting overlaps, but unpacking has
 * only the cores that redo leaves.
 * @internal
 */
export function fetchInterval(fetchSeconds: number, segmentSize: number): number {
  const unpacking = Math.min(fetchSeconds, segmentSize / UNPACKED_BYTES_PER_SECOND);
  return Math.max(
    fetchSeconds / RESTORE_JOBS,
    unpacking / Math.max(addon().availableCores() - 1, 1),
  );
}

const remedy = (
  action: RemedyAction,
  title: string,
  scenario: Scenario,
  rest: Partial<Remedy>,
): Remedy => ({
  action,
  id: action,
  title,
  scenario,
  settings: {},
  commands: [],
  free: true,
  ...rest,
});

/** For a step that reads ahead. */
function prefetchOff({ scenario, prefetch, touchedBytes }: Standing): Record<string, string> {
  const isOutgrown = touchedBytes > scenario.sharedBuffers + scenario.pageCache;
  const isAdvised = whyPrefetchOff({ ...prefetch, isReadAhead: true, isOutgrown });
  return isAdvised && scenario.policy !== "off" ? { recovery_prefetch: "off" } : {};
}

function prefetchSettings({ scenario, version, prefetch }: Standing): Remedy[] {
  if (!releaseOf(version).hasPrefetcher) return [];
  const isOff = scenario.policy === "off";
  const setting = whyPrefetchOff(prefetch) ? "off" : "on";
  const flip = remedy(
    "recovery_prefetch",
    `Turn recovery_prefetch ${setting}. A reload is enough.`,
    { ...scenario, policy: isOff ? "window" : "off" },
    { settings: { recovery_prefetch: setting } },
  );
  const ioConcurrency = Math.max(scenario.ioConcurrency, TUNED.ioConcurrency);
  const decodeBuffer = Math.max(scenario.decodeBuffer, TUNED.decodeBuffer);
  const deepen = remedy(
    "maintenance_io_concurrency",
    "Let the server's prefetcher look further ahead. The second setting needs a restart.",
    { ...scenario, policy: "window", ioConcurrency, decodeBuffer },
    {
      settings: {
        maintenance_io_concurrency: String(ioConcurrency),
        wal_decode_buffer_size: sizeText(decodeBuffer),
        ...(isOff && { recovery_prefetch: "on" }),
      },
      mustBeat: isOff ? [flip.id] : [],
    },
  );
  return isOff === (setting === "off") ? [deepen] : [flip, deepen];
}

function follow(standing: Standing): Remedy {
  const { scenario, pgdata } = standing;
  const where = pgdata === undefined ? "" : ` --pgdata ${shellWord(pgdata)}`;
  return remedy(
    "follow",
    "Run walahead follow beside the server, as its user.",
    { ...scenario, policy: "merged" },
    {
      settings: prefetchOff(standing),
      commands: [`walahead follow${where}`],
      mustBeat: ["recovery_prefetch", "maintenance_io_concurrency"],
    },
  );
}

/** Where it has no checkpoint to spare and no archive to fetch from, it is `follow` with the server's start. */
function recover(standing: Standing): Remedy[] {
  const { scenario, segmentSize, pgdata, isStandby, isRestore, ending } = standing;
  if (isStandby || !(isRestore || scenario.fetchSeconds > 0)) return [];
  const fetching = scenario.fetchSeconds > 0 && {
    fetchIntervalSeconds: fetchInterval(scenario.fetchSeconds, segmentSize),
  };
  const command =
    ending === "needs-signal" ? ` --restore-command ${shellWord(UNKNOWN_COMMAND)}` : "";
  return [
    remedy(
      "recover",
      "Let walahead recover run the restore. It fetches and reads ahead, and does not wait for the end-of-recovery checkpoint.",
      { ...scenario, ...fetching, policy: "merged" },
      {
        commands: [
          `walahead recover --pgdata ${pgdata === undefined ? "PGDATA" : shellWord(pgdata)}${command}`,
        ],
        skipsCheckpoint: true,
      },
    ),
  ];
}

/** It reads pages ahead too. The second remedy counts on that. */
function restoreAhead(standing: Standing): Remedy[] {
  const { scenario, segmentSize, pgdata, hasRestoreCommand } = standing;
  if (scenario.fetchSeconds === 0 || scenario.fetchIntervalSeconds !== undefined) return [];
  const ahead = {
    ...scenario,
    fetchIntervalSeconds: fetchInterval(scenario.fetchSeconds, segmentSize),
  };
  // The cluster's own command may hold a key, so it is in no report.
  const commands = pgdata !== undefined && hasRestoreCommand ? [printLineFor(pgdata)] : [];
  const settings: Record<string, string> =
    commands.length > 0 ? {} : { restore_command: throughWalaheadRestore(UNKNOWN_COMMAND) };
  const where =
    commands.length > 0 ? " The command below prints the line for postgresql.auto.conf." : "";
  const title = `Put walahead-restore around the restore command, so that WAL is fetched ahead.${where}`;
  return [
    remedy("walahead-restore", title, ahead, { settings, commands }),
    remedy(
      "walahead-restore",
      title,
      { ...ahead, policy: "merged" },
      {
        id: "warming",
        commands,
        settings: { ...settings, ...prefetchOff(standing) },
        mustBeat: ["walahead-restore"],
      },
    ),
  ];
}

/** Memory for them comes out of the page cache. A quarter of it all is the usual most. */
function resizeBuffers({ scenario, touchedBytes }: Standing, current: Prediction): Remedy[] {
  const memory = scenario.sharedBuffers + scenario.pageCache;
  const inMegabytes = (bytes: number): number => Math.ceil(bytes / MB) * MB;
  const resize = (bytes: number, title: string, free: boolean): Remedy =>
    remedy(
      "shared_buffers",
      `${title} It needs a restart.`,
      { ...scenario, sharedBuffers: bytes, pageCache: memory - bytes },
      { settings: { shared_buffers: sizeText(bytes) }, free },
    );
  const larger = inMegabytes(Math.min(touchedBytes, memory / 4));
  const smaller = inMegabytes(Math.max(scenario.sharedBuffers / 16, 128 * MB));
  return [
    ...(larger > scenario.sharedBuffers
      ? [resize(larger, "Give the server more shared buffers.", false)]
      : []),
    ...(current.scanSeconds > 0 && smaller < scenario.sharedBuffers
      ? [
          resize(
            smaller,
            "Recover with fewer shared buffers, which are searched for each dropped table.",
            true,
          ),
        ]
      : []),
  ];
}

/** The volumes whose caps can be raised by themselves, while they are in use. */
function raiseCommands(preset: DiskPreset | undefined, cap: "iops" | "throughput", to: number) {
  if (preset === "gp3" || (preset === "io2" && cap === "iops")) {
    return [`aws ec2 modify-volume --volume-id VOLUME --${cap} ${Math.round(to)}`];
  }
  if (preset !== "azure-v2") return [];
  const flag =
    cap === "iops" ? `iops-read-write ${to}` : `mbps-read-write ${Math.round((to * MB) / 1e6)}`;
  return [`az disk update --resource-group GROUP --name DISK --disk-${flag}`];
}

function fasterDisk({ scenario, preset }: Standing): Remedy[] {
  const [iops, bytesPerSecond] = [2 * Math.round(scenario.iops), 2 * scenario.bytesPerSecond];
  return [
    remedy(
      "iops",
      `Raise the disk to ${formatCount(iops)} IOPS.`,
      { ...scenario, iops },
      {
        commands: raiseCommands(preset, "iops", iops),
        free: false,
      },
    ),
    remedy(
      "throughput",
      `Raise the disk to ${formatCount(bytesPerSecond / MB)} MiB/s.`,
      { ...scenario, bytesPerSecond },
      { commands: raiseCommands(preset, "throughput", bytesPerSecond / MB), free: false },
    ),
  ];
}

/** @internal */
export function remediesFor(standing: Standing, current: Prediction): Remedy[] {
  // Without the archive's next segments, follow sees nothing to read ahead for.
  const seesAhead = standing.scenario.fetchSeconds === 0 || standing.scenario.fetchIntervalSeconds;
  return [
    ...recover(standing),
    ...restoreAhead(standing),
    ...(seesAhead && !standing.isFollowed ? [follow(standing)] : []),
    ...prefetchSettings(standing),
    ...resizeBuffers(standing, current),
    ...fasterDisk(standing),
  ];
}
