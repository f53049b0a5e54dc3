import type { Command } from "commander";
import { formatSeconds } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { asSystemError } from "../core/system-error.js";
import { checkRequest } from "../recover/recover.js";
import { actAsOwner, runRecovery } from "../recover/run.js";
import type { RecoverOptions, RecoverResult } from "../recover/types.js";
import type { RecoveryStatus } from "../status/status.js";
import { withPgdata } from "./default-input.js";
import { addExample, addJsonFlag, addTargetFlags, type Flags } from "./flags.js";
import { drawLiveLine, eraseLiveLine } from "./render/live-line.js";
import { renderStatusLine } from "./render/status.js";
import { wrap } from "./render/wrap.js";
import { Interrupted, printResult, withTerminal } from "./terminal.js";

const LOG_INTERVAL_MS = 10_000;

const OUTCOMES = {
  open: "The server is open",
  paused: "The server has reached its recovery target",
  "caught-up": "The standby has caught up",
};

function render({
  outcome,
  seconds,
  endLsn,
  lastCommitTime,
  timeline,
  isRunning,
  dryRun,
  next,
}: RecoverResult): string {
  const waits = outcome !== "paused" ? "" : isRunning ? ", and is paused" : ", and has shut down";
  const lines = dryRun
    ? [
        `Nothing was changed.${seconds === null ? "" : ` The predicted time is ${formatSeconds(seconds)}.`}`,
      ]
    : [
        `${OUTCOMES[outcome]}${waits}. It took ${formatSeconds(seconds ?? 0)}.`,
        `Last commit:  ${lastCommitTime ?? "unknown"}`,
        `Replayed to:  ${endLsn === null ? "unknown" : formatLsn(endLsn)}`,
        `Timeline:     ${timeline ?? "unknown"}`,
      ];
  return [...lines, ...(next ? [next] : [])].join("\n");
}

/** On a terminal a live bar; in a log, a line now and then. Advice is given when replay stands still. */
function statusPrinter(say: (text: string) => void): (status: RecoveryStatus) => void {
  let [largestLag, nextLineAt, advice] = [0, performance.now() + LOG_INTERVAL_MS, ""];
  return (status) => {
    largestLag = Math.max(largestLag, status.lagBytes ?? 0);
    const line = renderStatusLine(status, largestLag);
    const isDue = performance.now() >= nextLineAt;
    if (isDue) nextLineAt = performance.now() + LOG_INTERVAL_MS;
    if (isDue && status.replayBytesPerSecond === 0 && status.remedy && status.remedy !== advice) {
      advice = status.remedy;
      say(advice);
    }
    if (process.stdout.isTTY) drawLiveLine(line);
    else if (isDue) say(line);
  };
}

async function run(flags: Flags<RecoverOptions>): Promise<void> {
  const erase = (): void => void (process.stdout.isTTY && !flags.json && eraseLiveLine());
  const say = (text: string): void => {
    erase();
    if (!flags.json) process.stdout.write(`${text}\n`);
  };
  const result = await withTerminal(flags, async ({ onProgress: _, ...options }) => {
    const [request, listener] = checkRequest({
      ...options,
      onStep: ({ title }) => say(wrap(`- ${title}`, "  ")),
      onStatus: flags.json ? undefined : statusPrinter(say),
      onWarning(message) {
        erase();
        options.onWarning(message);
      },
    });
    await actAsOwner(request);
    return runRecovery(request, listener);
  }).catch((error) => {
    erase();
    if (error instanceof Interrupted && !flags.dryRun)
      process.stderr.write(
        "walahead: the server goes on. Run this again to finish, and to take the temporary settings back.\n",
      );
    throw asSystemError(error);
  });
  erase();
  await printResult(result, flags.json, render);
}

export function define(command: Command): void {
  command
    .description(
      "Start a cluster's server, or join one that is recovering, and get it open as soon as " +
        "possible. A restore waits through an outage of its archive, and stops at a gap.",
    )
    .option("--pgdata <dir>", "the data directory (default: $PGDATA, or the one that runs)")
    .option("--bindir <dir>", "the folder of postgres (default: found by the cluster's version)")
    .option("--log <file>", "the server's log (default: log/server.log in the data directory)")
    .option("--restore-command <command>", "restore a base backup with this: 'cmd %f %p'");
  addTargetFlags(command)
    .option("--target-action <action>", "promote, pause or shutdown (default: the cluster's)")
    .option("--new-timeline", "after a crash: open sooner, on a new timeline")
    .option("--wal <dir...>", "the archive's folders, so that the time left is known")
    .option("--dry-run", "change nothing; print the plan and the predicted time")
    .option("--cluster-restore-command", "for --dry-run: run that command to read the archive");
  addExample(
    addJsonFlag(command),
    "recover --pgdata /srv/restored",
    "recover --pgdata /srv/backup --restore-command 'cp /mnt/archive/%f %p' --target-name before-deploy",
  ).action((flags: Flags<RecoverOptions>) => run(withPgdata(flags)));
}
