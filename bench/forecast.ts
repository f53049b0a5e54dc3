// What `analyze` and `status` foretell, beside what real servers then do.

import { Argument } from "commander";
import { FORECAST_DRILLS, type ForecastDrillName } from "./forecast/drills.js";
import {
  compareTimeLeft,
  STATUS_COLUMNS,
  type StatusMode,
  type StatusRow,
} from "./forecast/time-left.js";
import { compareUntilOpen, OPEN_COLUMNS, type OpenRow } from "./forecast/until-open.js";
import {
  benchmarkCommand,
  chosenInstallations,
  listOption,
  repeatOption,
  runBenchmark,
  versionsOption,
} from "./support/command.js";
import { printResults } from "./support/report.js";

interface Options {
  drills: ForecastDrillName[];
  versions?: number[];
  asked: StatusMode[];
  prefetch: string[];
  skipOff?: boolean;
  repeat: number;
  json?: boolean;
}

const DRILL_NAMES = Object.keys(FORECAST_DRILLS);

const command = benchmarkCommand("bench:forecast", "Compare forecasts with real recoveries.")
  .addArgument(new Argument("<command>", "whose forecasts").choices(["analyze", "status"]))
  .addOption(listOption("--drills <list>", DRILL_NAMES, DRILL_NAMES))
  .addOption(versionsOption("major versions of PostgreSQL (default: the newest installed)"))
  .addOption(listOption("--asked <list>", ["once", "watch"], ["once", "watch"]))
  .addOption(listOption("--prefetch <list>", ["on", "off"], ["on"]))
  .option("--skip-off", "for analyze: leave out the recoveries with prefetch off")
  .addOption(repeatOption())
  .parse();
const options = command.opts<Options>();

await runBenchmark(async () => {
  const openRows: OpenRow[] = [];
  const statusRows: StatusRow[] = [];
  for (const installation of chosenInstallations(options.versions)) {
    for (const drill of options.drills) {
      if (command.args[0] === "analyze") {
        openRows.push(await compareUntilOpen(installation, drill, options));
        continue;
      }
      for (const prefetch of options.prefetch) {
        for (const mode of options.asked)
          statusRows.push(await compareTimeLeft(installation, drill, mode, prefetch));
      }
    }
  }
  if (openRows.length > 0) printResults(openRows, OPEN_COLUMNS, options);
  else printResults(statusRows, STATUS_COLUMNS, options);
  const missed =
    openRows.some(({ misses }) => misses.length > 0) ||
    statusRows.some((row) => row.right < row.answers);
  if (missed) process.exitCode = 1;
});
