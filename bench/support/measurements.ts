// Real recoveries take minutes, so their figures can be kept in a file of JSON lines and reused.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { type RigSpec, withDisk } from "../../test/harness/disks/disks.js";
import type { Installation } from "../../test/harness/postgres/index.js";
import { resolveAlias } from "./cases.js";
import { type Measurement, RecoveryBench } from "./real-recovery.js";
import { formatCount, formatSeconds, progress } from "./report.js";
import type { Workload } from "./workloads.js";

export interface KeptMeasurement extends Measurement {
  version: string;
  disk: string;
  case: string;
  prefetch: boolean;
}

export class Measurements {
  readonly #installation: Installation;
  readonly #file: string | undefined;
  readonly #runs: KeptMeasurement[];

  constructor(installation: Installation, file?: string) {
    this.#installation = installation;
    this.#file = file;
    const lines = file && existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
    this.#runs = lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  of(disk: string, workload: Workload, prefetch: boolean): Measurement[] {
    return this.#runs.filter(
      (run) =>
        run.version === this.#installation.version &&
        run.disk === disk &&
        resolveAlias(run.case) === workload.name &&
        run.prefetch === prefetch,
    );
  }

  /** Recovers each workload until there are `repeat` runs of it with prefetch off, and with it on. */
  async complete(name: string, spec: RigSpec, workloads: Workload[], repeat: number) {
    const nextSetting = (workload: Workload) => {
      const [off, on] = [this.of(name, workload, false), this.of(name, workload, true)];
      return Math.min(off.length, on.length) < repeat ? on.length < off.length : undefined;
    };
    const wanted = workloads.filter((workload) => nextSetting(workload) !== undefined);
    if (wanted.length === 0) return;
    await withDisk(spec, async (disk) => {
      for (const workload of wanted) {
        await RecoveryBench.with(this.#installation, workload, disk, async (bench) => {
          for (let on = nextSetting(workload); on !== undefined; on = nextSetting(workload)) {
            const where = { disk: name, case: workload.name, prefetch: on };
            const run = await bench.measure({ prefetch: on });
            this.#keep({ version: this.#installation.version, ...where, ...run });
          }
        });
      }
    });
  }

  #keep(run: KeptMeasurement): void {
    this.#runs.push(run);
    if (this.#file) appendFileSync(this.#file, `${JSON.stringify(run)}\n`);
    progress(
      `disk ${run.disk}, case ${run.case}, prefetch ${run.prefetch ? "on" : "off"}: ` +
        `${formatSeconds(run.seconds)} s, ${formatCount(run.reads)} reads`,
    );
  }
}
