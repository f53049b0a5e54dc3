import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import type { Command } from "commander";
import { addon } from "../core/addon.js";
import { closeHandle } from "../core/handle.js";
import type { JobOptions } from "../core/job.js";
import { asSystemError } from "../core/system-error.js";
import { analyze } from "../simulate/analyze.js";
import { replay } from "../simulate/replay.js";
import { addExample, addJsonFlag, addScratchFlag, type Flags } from "./flags.js";
import { type DemoResult, renderDemo } from "./render/demo.js";
import { printResult, withTerminal } from "./terminal.js";

const CAPTURE = fileURLToPath(new URL("../../demo", import.meta.url));
const CLOUD_DISK = "gp3";

type DemoOptions = JobOptions & { scratch?: string };

/** Replay could read it compressed, but on so little WAL its times would then be those of gzip. */
async function replayUnpacked({ scratch, ...job }: DemoOptions): Promise<DemoResult> {
  const { path: folder, handle } = addon().makeSpoolFolder(tmpdir());
  try {
    for (const name of readdirSync(CAPTURE)) {
      const segment = gunzipSync(readFileSync(join(CAPTURE, name)));
      writeFileSync(join(folder, basename(name, ".gz")), segment);
    }
    const result = await replay(folder, { scratch, ...job });
    const { conditions, policies } = await analyze(folder, { disk: CLOUD_DISK, ...job });
    return {
      ...result,
      endDetail: result.endDetail.replace(`${folder}/`, ""),
      predicted: { disk: CLOUD_DISK, conditions, policies },
    };
  } finally {
    closeHandle(handle);
  }
}

async function runDemo(flags: Flags<{ scratch?: string }>): Promise<void> {
  const result = await withTerminal(flags, replayUnpacked).catch((error) => {
    throw asSystemError(error, tmpdir());
  });
  await printResult(result, flags.json, renderDemo);
}

export function define(command: Command): void {
  command.description(
    "Replay the WAL that comes with walahead under each policy: an update of a table with several " +
      "indexes, and then random updates without page images, from a real PostgreSQL 18. Then " +
      "predict what the same WAL costs on a cloud volume.",
  );
  addJsonFlag(addScratchFlag(command)).action(runDemo);
  addExample(command, "demo --scratch /data/tmp");
}
