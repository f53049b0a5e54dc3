import type { NativeJob, Progress } from "./bindings/runtime.js";
import { WalaheadError } from "./errors.js";
import { callback, type Parser, reject } from "./options.js";

/** What all long work accepts. If a callback throws, the work stops and rejects with that. */
export interface JobOptions {
  /** Stops the work, which cleans up and then rejects with the code `ABORTED`. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  onWarning?: (message: string) => void;
  /** Gets what `--verbose` prints: what was opened, and what was decided and why. */
  onVerbose?: (message: string) => void;
}

const signal: Parser<AbortSignal> = (value, name) =>
  value instanceof AbortSignal ? value : reject(name, "an AbortSignal", value);

export const jobSchema = {
  signal,
  onProgress: callback<(progress: Progress) => void>(),
  onWarning: callback<(message: string) => void>(),
  onVerbose: callback<(message: string) => void>(),
};

const POLL_MS = 100;

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new WalaheadError("ABORTED", "cancelled", { cause: signal.reason });
}

/** Settles only once the native thread has ended and cleaned up. `onPoll` is one more callback. */
export async function runJob<Result>(
  start: () => NativeJob<Result>,
  { signal, onProgress, onWarning, onVerbose }: JobOptions,
  onPoll?: () => void,
): Promise<Result> {
  throwIfAborted(signal);
  const job = start();
  const thrown: unknown[] = [];
  const report = (): void => {
    if (thrown.length > 0) return;
    const { warnings, notes, ...progress } = job.poll();
    try {
      for (const note of notes) onVerbose?.(note);
      for (const warning of warnings) onWarning?.(warning);
      if (progress.phase !== "") onProgress?.(progress);
      onPoll?.();
    } catch (error) {
      thrown.push(error);
      job.cancel();
    }
  };
  const timer = setInterval(report, POLL_MS);
  signal?.addEventListener("abort", job.cancel);
  await Promise.allSettled([job.result]);
  clearInterval(timer);
  signal?.removeEventListener("abort", job.cancel);
  report();
  if (thrown.length > 0) throw thrown[0];
  throwIfAborted(signal);
  return job.result;
}
