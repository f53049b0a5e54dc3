// `follow` beyond crash recovery: behind a loaded primary, from a slow archive, and at rest.

import { DISK_NAMES, DISKS, type DiskName, withDisk } from "../test/harness/disks/disks.js";
import { requireInstallation } from "../test/harness/postgres/index.js";
import { benchArchive } from "./follow/archive.js";
import { benchFootprint } from "./follow/footprint.js";
import { benchStandby } from "./follow/standby.js";
import {
  benchmarkCommand,
  positiveInteger,
  repeatOption,
  runBenchmark,
} from "./support/command.js";

interface Options {
  disk: DiskName;
  repeat: number;
  seconds: number;
  rate: number;
  pageImages?: boolean;
  segments: number;
  json?: boolean;
}

const command = benchmarkCommand("bench:follow", "Measure follow beside real standbys.");
command
  .addArgument(command.createArgument("<scenario>").choices(["standby", "archive", "footprint"]))
  .addOption(command.createOption("--disk <name>").choices(DISK_NAMES).default("500"))
  .addOption(repeatOption())
  .option("--seconds <n>", "standby: of load; footprint: of rest", positiveInteger, 15)
  .option("--rate <n>", "standby: transactions a second", positiveInteger, 1500)
  .option("--page-images", "standby: leave full_page_writes on")
  .option("--segments <n>", "footprint: segments of 1 MB to follow", positiveInteger, 2000)
  .parse();
const options = command.opts<Options>();

await runBenchmark(async () => {
  const installation = requireInstallation();
  const [scenario] = command.args;
  if (scenario === "footprint") return benchFootprint(installation, options);
  const spec = DISKS[options.disk];
  const bench = scenario === "standby" ? benchStandby : benchArchive;
  await withDisk(spec, (disk) => bench(installation, disk, options));
});
