// `status` beside real recoveries that it cannot connect to: its time left, its delay and its cost.

import { setTimeout as sleep } from "node:timers/promises";
import type { RecoveryStatus } from "../../lib/index.js";
import { DISKS, withDisk } from "../../test/harness/disks/disks.js";
import type { Cluster, Installation } from "../../test/harness/postgres/index.js";
import { readText } from "../../test/harness/proc.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { type Column, formatSeconds, progress } from "../support/report.js";
import { type Drill, FORECAST_DRILLS, type ForecastDrillName } from "./drills.js";

const TOLERANCE = 0.25;
const SLACK_SECONDS = 2;
const JUDGED_FROM = 0.25;
/** Between single calls. */
const PAUSE_MS = 1000;
/** The cost of --watch is taken from this report on, when Node has started and the first forecast is made. */
const SETTLED_REPORTS = 2;

export type StatusMode = "once" | "watch";

export interface StatusRow {
  drill: ForecastDrillName;
  mode: StatusMode;
  prefetch: string;
  seconds: number;
  /** Those given after a quarter of the time, and how many of them were right. */
  answers: number;
  right: number;
  /** Of the answer that used most of its tolerance. */
  worst: string;
  slowestAnswer?: number;
  coreShare?: number;
}

export const STATUS_COLUMNS: Column<StatusRow>[] = [
  { title: "drill", cell: (row) => row.drill, align: "left" },
  { title: "prefetch", cell: (row) => row.prefetch, align: "left" },
  { title: "asked", cell: (row) => row.mode, align: "left" },
  { title: "until open", cell: (row) => formatSeconds(row.seconds) },
  { title: "right", cell: (row) => `${row.right} of ${row.answers}` },
  { title: "worst: said, true", cell: (row) => row.worst },
  { title: "slowest answer", cell: (row) => formatSeconds(row.slowestAnswer) },
  {
    title: "of a core",
    cell: (row) => (row.coreShare === undefined ? "" : `${(100 * row.coreShare).toFixed(1)}%`),
  },
];

/** With that of threads that have ended. 0 once the process has. */
function processCpuSeconds(pid: number): number {
  const [user = 0, system = 0] =
    readText(`/proc/${pid}/stat`)?.split(" ").slice(13, 15).map(Number) ?? [];
  return (user + system) / 100;
}

class Asker {
  readonly answers: RecoveryStatus[] = [];
  slowestAnswer: number | undefined;
  coreShare: number | undefined;
  isOver = false;
  readonly #args: string[];

  constructor(cluster: Cluster, archive: string | undefined) {
    this.#args = [
      "status",
      "--pgdata",
      cluster.dataDir,
      "--json",
      ...(archive ? ["--wal", archive] : []),
    ];
  }

  async askAgainAndAgain(): Promise<void> {
    for (await sleep(PAUSE_MS); !this.isOver; await sleep(PAUSE_MS)) {
      const began = performance.now();
      const { stdout } = await spawnWalahead(this.#args).outcome;
      this.slowestAnswer = Math.max(this.slowestAnswer ?? 0, (performance.now() - began) / 1000);
      if (stdout) this.answers.push(JSON.parse(stdout));
    }
  }

  async watch(): Promise<void> {
    const child = spawnWalahead([...this.#args, "--watch"]);
    const lines = (): string[] => child.stdout.split("\n").slice(0, -1);
    let first: { at: number; cpu: number } | undefined;
    for (; child.running; await sleep(250)) {
      if (lines().length < SETTLED_REPORTS) continue;
      const sample = { at: performance.now() / 1000, cpu: processCpuSeconds(child.pid) };
      first ??= sample;
      if (sample.cpu > 0 && sample !== first)
        this.coreShare = (sample.cpu - first.cpu) / (sample.at - first.at);
    }
    this.answers.push(...lines().map((line) => JSON.parse(line)));
  }
}

export async function compareTimeLeft(
  installation: Installation,
  name: ForecastDrillName,
  mode: StatusMode,
  prefetch: string,
): Promise<StatusRow> {
  const drill: Drill = FORECAST_DRILLS[name];
  const subject = await drill.subject(installation);
  let asker: Asker | undefined;
  let asking: Promise<void> | undefined;
  let startedAt = 0;
  const companion = (cluster: Cluster): undefined => {
    startedAt = Date.now() / 1000;
    asker = new Asker(cluster, subject.archive);
    asking = mode === "watch" ? asker.watch() : asker.askAgainAndAgain();
  };
  const settings = {
    hot_standby: false,
    ...(installation.major >= 15 && { recovery_prefetch: prefetch }),
  };
  const { secondsUntilOpen: seconds = 0 } = await withDisk(
    DISKS[drill.disk],
    async (disk) => {
      try {
        return await subject.recover(disk, { settings, companion });
      } finally {
        if (asker) asker.isOver = true;
        await asking;
      }
    },
    drill.memoryBytes,
  );

  const judged = (asker?.answers ?? []).flatMap(
    ({ time, etaSeconds: said, phase, cause, whyNoEta }) => {
      const left = startedAt + seconds - Date.parse(time) / 1000;
      progress(
        `  ${formatSeconds(left)} s left, said ${formatSeconds(said)}: ${phase}, ${whyNoEta ?? cause}`,
      );
      const error =
        said === null
          ? Number.POSITIVE_INFINITY
          : Math.abs(said - left) / Math.max(left * TOLERANCE, SLACK_SECONDS);
      return left > 0 && left <= seconds * (1 - JUDGED_FROM) ? { said, left, error } : [];
    },
  );
  const [worst] = judged.toSorted((a, b) => b.error - a.error);
  return {
    ...{ drill: name, mode, prefetch, seconds, answers: judged.length },
    right: judged.filter(({ error }) => error <= 1).length,
    worst: worst ? `${formatSeconds(worst.said)}, ${formatSeconds(worst.left)}` : "",
    slowestAnswer: asker?.slowestAnswer,
    coreShare: asker?.coreShare,
  };
}
