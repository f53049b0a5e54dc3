import type { Conditions, Prediction, ReplayResult } from "../../core/bindings/simulate.js";
import type { DiskPreset } from "../../core/disk.js";
import { formatCount, formatSeconds } from "../../core/format.js";
import { MB } from "../../core/units.js";
import { renderReplay } from "./replay.js";
import { renderTable } from "./table.js";
import { wrap } from "./wrap.js";

export interface DemoResult extends ReplayResult {
  /** The same WAL and policies on a cloud volume, by `analyze`. */
  predicted: { disk: DiskPreset; conditions: Conditions; policies: Prediction[] };
}

const NEXT = `Next, on a database host, see what would make your own server open sooner. It only reads:

  walahead analyze "$PGDATA" --disk measure`;

function renderCloud({ policies: measured, predicted }: DemoResult): string {
  const { disk, conditions, policies } = predicted;
  const { iops, bytesPerSecond, latencySeconds } = conditions;
  const standard = policies.find(({ policy }) => policy === "window")?.secondsUntilOpen ?? 0;
  return [
    wrap(
      `A cloud volume caps the requests. Here is the time until the server opens on Amazon's ${disk} ` +
        `(${formatCount(iops)} IOPS, ${bytesPerSecond / MB} MiB/s, ${latencySeconds * 1000} ms), ` +
        "predicted and not measured:",
    ),
    renderTable(
      ["policy", "this disk, measured", `${disk}, predicted`, "speed vs window"],
      policies.map(({ policy, secondsUntilOpen }, i) => [
        policy,
        formatSeconds(measured[i]?.secondsUntilOpen ?? 0),
        formatSeconds(secondsUntilOpen),
        `${(standard / secondsUntilOpen).toFixed(1)}x`,
      ]),
    ),
  ].join("\n\n");
}

export function renderDemo(result: DemoResult): string {
  return [renderReplay(result, {}), renderCloud(result), NEXT].join("\n\n");
}
