// `analyze` against whole recoveries: the time until the server opens, and what its first advice gains.

import { MB } from "../../lib/core/units.js";
import type { AnalyzeResult, Step } from "../../lib/index.js";
import {
  DISKS,
  type Disk,
  diskArguments,
  type RigSpec,
  withDisk,
} from "../../test/harness/disks/disks.js";
import type { Installation } from "../../test/harness/postgres/index.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { jsonOf } from "../support/replay.js";
import {
  type Column,
  formatPercent,
  formatSeconds,
  interleave,
  isWithin,
  median,
  progress,
} from "../support/report.js";
import {
  type Drill,
  FORECAST_DRILLS,
  type ForecastDrillName,
  type Subject,
  type Treatment,
} from "./drills.js";

const TOLERANCE = 0.25;
/** A shorter recovery is mostly the processor's work, which the model has only roughly. */
const SHORTEST_JUDGED_SECONDS = 4;
const LEAST_SHARE_OF_PROMISE = 2 / 3;
/** What a server on default settings takes of a memory limit: its shared memory and its processes. */
const SERVER_BYTES = 152 * MB;

type Pair = { real: number; predicted: number };

export interface OpenRow {
  drill: ForecastDrillName;
  off?: Pair;
  window: Pair;
  advice: string;
  /** In seconds. */
  promised?: number;
  gained?: number;
  misses: string[];
}

const pairColumns = (policy: "off" | "window"): Column<OpenRow>[] => [
  { title: `${policy}: real`, cell: (row) => formatSeconds(row[policy]?.real) },
  { title: "predicted", cell: (row) => formatSeconds(row[policy]?.predicted) },
];

export const OPEN_COLUMNS: Column<OpenRow>[] = [
  { title: "drill", cell: (row) => row.drill, align: "left" },
  ...pairColumns("off"),
  ...pairColumns("window"),
  { title: "first advice", cell: (row) => row.advice, align: "left" },
  { title: "promised", cell: (row) => formatSeconds(row.promised) },
  { title: "gained", cell: (row) => formatSeconds(row.gained) },
  {
    title: "share",
    cell: ({ promised, gained = 0 }) => (promised ? formatPercent(gained / promised) : ""),
  },
  { title: "misses", cell: (row) => row.misses.join(", "), align: "left" },
];

/** A rig is described by its specification, and the plain disk is measured. */
function predict({ disk, memoryBytes }: Drill, subject: Subject): Promise<AnalyzeResult> {
  const spec: RigSpec | undefined = DISKS[disk];
  const flags = [
    ...(spec ? [...diskArguments(spec), "--separate-wal"] : ["--disk", "measure"]),
    ...(spec?.firstTouchMs ? ["--first-touch", `${spec.firstTouchMs}ms`] : []),
    ...(memoryBytes ? ["--page-cache", String(memoryBytes - SERVER_BYTES)] : []),
  ];
  return jsonOf(
    spawnWalahead(["analyze", ...subject.arguments, ...flags, "--policy", "off,window", "--json"]),
  );
}

function treatmentFor(
  { action, settings: { restore_command: _, ...settings } }: Step,
  disk: Disk,
): Treatment {
  const follow: Treatment["companion"] = (cluster) =>
    spawnWalahead(["follow", "--pgdata", cluster.dataDir], { cgroup: disk.cgroup });
  return {
    settings,
    throughWalahead: action === "walahead-restore",
    companion: action === "follow" ? follow : undefined,
  };
}

function raised(spec: RigSpec | undefined, { action }: Step): RigSpec | undefined {
  if (action !== "iops" && action !== "throughput") return undefined;
  if (!spec) throw new Error(`the plain disk's ${action} cannot be raised`);
  return { ...spec, [action]: 2 * spec[action] };
}

export async function compareUntilOpen(
  installation: Installation,
  name: ForecastDrillName,
  { repeat, skipOff }: { repeat: number; skipOff?: boolean },
): Promise<OpenRow> {
  const drill: Drill = FORECAST_DRILLS[name];
  const subject = await drill.subject(installation);
  const { policies, advice } = await predict(drill, subject);
  const [step] = advice.steps;
  const time = (spec: RigSpec | undefined, treatments: Record<string, (disk: Disk) => Treatment>) =>
    withDisk(
      spec,
      async (disk) => {
        const entries = Object.entries(treatments);
        const samples = await interleave(entries, repeat, async ([label, treatment]) => {
          const { secondsUntilOpen = 0 } = await subject.recover(disk, treatment(disk));
          progress(`${name}, ${label}: ${formatSeconds(secondsUntilOpen)} s`);
          return secondsUntilOpen;
        });
        return Object.fromEntries(entries.map(([label], i) => [label, median(samples[i] ?? [])]));
      },
      drill.memoryBytes,
    );
  const fasterDisk = step && raised(DISKS[drill.disk], step);
  const real = {
    ...(await time(DISKS[drill.disk], {
      window: () => ({}),
      ...(!skipOff && { off: () => ({ settings: { recovery_prefetch: "off" } }) }),
      ...(step && !fasterDisk && { advised: (disk: Disk) => treatmentFor(step, disk) }),
    })),
    ...(fasterDisk && (await time(fasterDisk, { advised: () => ({}) }))),
  };

  const pair = (policy: string): Pair => ({
    real: real[policy] ?? 0,
    predicted: policies.find((each) => each.policy === policy)?.secondsUntilOpen ?? 0,
  });
  const pairs = { window: pair("window"), ...(!skipOff && { off: pair("off") }) };
  const misses = Object.entries(pairs)
    .filter(
      ([, each]) =>
        each.real > SHORTEST_JUDGED_SECONDS && !isWithin(each.predicted, each.real, TOLERANCE),
    )
    .map(([policy]) => policy);
  const gained = step && pairs.window.real - (real.advised ?? 0);
  if (step && (gained ?? 0) < step.secondsSaved * LEAST_SHARE_OF_PROMISE) misses.push("advice");
  return {
    drill: name,
    ...pairs,
    advice: step?.action ?? "none",
    promised: step?.secondsSaved,
    gained,
    misses,
  };
}
