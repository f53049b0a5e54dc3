import { type Command, Option } from "commander";
import { optionError } from "../core/options.js";
import { type ProbeOptions, probe } from "../status/probe.js";
import { type RecoveryStatus, type StatusOptions, status } from "../status/status.js";
import { withPgdata } from "./default-input.js";
import { addExample, type Flags, PGDATA_HELP } from "./flags.js";
import { drawLiveLine, eraseLiveLine } from "./render/live-line.js";
import { renderStatus, renderStatusLine } from "./render/status.js";
import { printResult, toJson, withTerminal } from "./terminal.js";

type StatusFlags = Flags<StatusOptions & ProbeOptions> & { watch?: boolean; probe?: boolean };

/** A log gets a line this often, and whenever the advice changes. */
const LOG_INTERVAL_MS = 10_000;

function textWatcher(): (status: RecoveryStatus) => void {
  const isLive = process.stdout.isTTY;
  let [advice, largestLag, nextLineAt] = ["", 0, 0];
  return (current) => {
    largestLag = Math.max(largestLag, current.lagBytes ?? 0);
    const news = `${current.phase} ${current.remedy} ${current.whyNoEta} ${current.streaming}`;
    if (news !== advice) {
      if (isLive) eraseLiveLine();
      process.stdout.write(`${advice && "\n"}${renderStatus(current)}\n`);
      [advice, nextLineAt] = [news, 0];
    }
    if (current.state !== "recovering") return;
    const line = renderStatusLine(current, largestLag);
    if (isLive) return drawLiveLine(line);
    if (performance.now() < nextLineAt) return;
    nextLineAt = performance.now() + LOG_INTERVAL_MS;
    process.stdout.write(`${line}\n`);
  };
}

async function runWatch(flags: Flags<StatusOptions>): Promise<void> {
  const onStatus = flags.json
    ? (current: RecoveryStatus) => void process.stdout.write(`${toJson(current)}\n`)
    : textWatcher();
  try {
    const last = await withTerminal(flags, (options) =>
      status({ ...options, onProgress: undefined, onStatus }),
    );
    if (last.state === "stopped") process.exitCode = 1;
  } finally {
    if (process.stdout.isTTY && !flags.json) eraseLiveLine();
  }
}

async function runProbe({
  wal: _,
  timeline: __,
  ...flags
}: Flags<StatusOptions & ProbeOptions>): Promise<void> {
  const result = await withTerminal(flags, probe);
  await printResult(
    result,
    flags.json,
    ({ healthy, reason }) => `${healthy ? "ok" : "failing"}: ${reason}`,
  );
  if (!result.healthy) process.exitCode = 1;
}

async function run({ watch, probe: probes, ...given }: StatusFlags): Promise<void> {
  const flags = withPgdata(given);
  if (probes) return runProbe(flags);
  if (flags.stuckAfter !== undefined)
    throw optionError("stuckAfter", "is of no use without --probe");
  if (watch) return runWatch(flags);
  await printResult(await withTerminal(flags, status), flags.json, renderStatus);
}

export function define(command: Command): void {
  command
    .description(
      "Say how far a server's recovery is, when it will end, what holds it back and what to do. " +
        "It needs no connection. Run it as the server's user.",
    )
    .option("--pgdata <dir>", PGDATA_HELP)
    .option("--wal <dir...>", "archives with WAL that is not in pg_wal yet")
    .option("--watch", "go on until the server opens or stops, with a live bar")
    .addOption(
      new Option(
        "--probe",
        "exit 0 while it is open or getting on, 1 if it is stopped or stuck",
      ).conflicts("watch"),
    )
    .option("--stuck-after <time>", "for --probe: how long a silent fetch may take (default: 10s)")
    .option("--dsn <dsn>", "how to connect, where that is possible (default: from postmaster.pid)")
    .option("--timeline <n>", "the timeline that recovery aims for (default: as it is set)")
    .option("--assume-version <major>", "read a development build as this version")
    .option("--json", "print one JSON document; with --watch, one object a line");
  addExample(
    command,
    "status",
    "status --pgdata /srv/restored --wal /mnt/archive --watch",
    "status --probe",
  ).action(run);
}
