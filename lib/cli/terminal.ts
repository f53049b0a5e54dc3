// What a running command shows and listens to: progress, warnings, results and Ctrl-C.

import { fstatSync, statSync } from "node:fs";
import { constants } from "node:os";
import type { SingleBar } from "cli-progress";
import type { Progress } from "../core/bindings/runtime.js";
import { attempt } from "../core/errors.js";
import type { JobOptions } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import type { Flags } from "./flags.js";
import { onStopSignal, type StopSignal } from "./signals.js";

/** The command was stopped by a signal, and has cleaned up. */
export class Interrupted extends Error {
  readonly exitCode: number;

  constructor(signal: StopSignal) {
    super(signal);
    this.exitCode = 128 + constants.signals[signal];
  }
}

async function makeBar(): Promise<SingleBar | undefined> {
  if (!process.stderr.isTTY) return undefined;
  const { SingleBar } = await import("cli-progress");
  return new SingleBar({
    format: "[{bar}] {percentage}% {phase}",
    barsize: 30,
    clearOnComplete: true,
    linewrap: true,
  });
}

type TerminalJob = Required<Omit<JobOptions, "onVerbose">> & Pick<JobOptions, "onVerbose">;

/**
 * Turns flags into options for library work, with a progress bar and messages on standard error.
 * A signal cancels the work.
 */
export async function withTerminal<Options extends object, T>(
  { json: _, verbose, ...options }: Flags<Options>,
  work: (options: Omit<Flags<Options>, "json" | "verbose"> & TerminalJob) => Promise<T>,
): Promise<T> {
  const bar = await makeBar();
  const controller = new AbortController();
  const onProgress = ({ phase, done, total }: Progress): void => {
    if (!bar?.isActive) bar?.start(1, 0, { phase });
    bar?.update(total > 0 ? done / total : 0, { phase });
  };
  const printer =
    (level: string) =>
    (message: string): void => {
      bar?.stop();
      process.stderr.write(`walahead: ${level}: ${message}\n`);
    };
  const onWarning = printer("warning");
  const onVerbose = verbose ? printer("verbose") : undefined;
  const stopListening = onStopSignal((signal) => controller.abort(new Interrupted(signal)));
  try {
    return await work({ ...options, signal: controller.signal, onProgress, onWarning, onVerbose });
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    bar?.stop();
    stopListening();
  }
}

/** In every result, a bigint is an LSN. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(
    value,
    (_, field) => (typeof field === "bigint" ? formatLsn(field) : field),
    indent,
  );
}

/** Whether that output is standard output, which then has room for nothing else. */
function isStandardOutput(path: string): boolean {
  const [named, ours] = [attempt(() => statSync(path)), fstatSync(process.stdout.fd)];
  return path === "-" || (named?.dev === ours.dev && named.ino === ours.ino);
}

/** Prints the result as JSON, or as text. `render` may load what only text needs. */
export async function printResult<T>(
  result: T,
  json: boolean | undefined,
  render: (result: T) => string | Promise<string>,
  output?: string,
): Promise<void> {
  (output && isStandardOutput(output) ? process.stderr : process.stdout).write(
    `${json ? toJson(result, 2) : await render(result)}\n`,
  );
}
