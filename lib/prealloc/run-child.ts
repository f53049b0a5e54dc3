// The caller's side of child.ts.
import { fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Progress } from "../core/bindings/runtime.js";
import { type ErrorCode, messageOf, WalaheadError } from "../core/errors.js";
import { type JobOptions, throwIfAborted } from "../core/job.js";
import type { FileRequest, Outcome } from "./types.js";

export interface ChildMessage {
  /** The request is sent only now, so that a child whose caller died early never takes the lock. */
  ready?: true;
  progress?: Progress;
  warning?: string;
  note?: string;
  outcome?: Outcome;
  failure?: { code: ErrorCode; message: string };
}

/** By way of the package's root, so that it is also found from the TypeScript sources. */
const CHILD = fileURLToPath(new URL("../../dist/prealloc/child.js", import.meta.url));

/** Settles only once the child has cleaned up and ended. */
export async function runChild(
  request: FileRequest,
  { signal, onProgress, onWarning, onVerbose }: JobOptions,
): Promise<Outcome> {
  throwIfAborted(signal);
  // The host's preloads and inspector port are not for the child.
  const env = { ...process.env, NODE_OPTIONS: "" };
  const child = fork(CHILD, { env, execArgv: [], stdio: ["ignore", "ignore", "pipe", "ipc"] });
  const stop = (): void => void child.kill("SIGTERM");
  const thrown: unknown[] = [];
  let last: ChildMessage = {};
  let complaints = "";
  child.stderr?.on("data", (text) => {
    complaints += text;
  });
  child.on("message", (message: ChildMessage) => {
    last = message;
    if (thrown.length > 0) return;
    try {
      if (message.ready) child.send(request, () => {});
      if (message.progress) onProgress?.(message.progress);
      if (message.warning) onWarning?.(message.warning);
      if (message.note) onVerbose?.(message.note);
    } catch (error) {
      thrown.push(error);
      stop();
    }
  });
  signal?.addEventListener("abort", stop);
  const ending = await new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(messageOf(error)));
    child.on("close", (status, killer) => resolve(killer ?? `status ${status}`));
  });
  signal?.removeEventListener("abort", stop);

  if (thrown.length > 0) throw thrown[0];
  throwIfAborted(signal);
  if (last.outcome) return last.outcome;
  if (last.failure) throw new WalaheadError(last.failure.code, last.failure.message);
  throw new WalaheadError(
    "IO",
    `the process at work in ${request.pgdata} ended early (${ending}). The cluster is whole; ` +
      `run this again to finish.\n${complaints}`.trimEnd(),
  );
}
