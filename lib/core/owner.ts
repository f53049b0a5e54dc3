// Work on a data directory as its owner. A library must not change its host's user, so there the
// work is done by a child process.

import { fork } from "node:child_process";
import { statSync } from "node:fs";
import { userInfo } from "node:os";
import { fileURLToPath } from "node:url";
import { addon, speakAsCommand, speaksAsCommand } from "./addon.js";
import { attempt, type ErrorCode, messageOf, WalaheadError } from "./errors.js";
import { throwIfAborted } from "./job.js";
import { asSystemError } from "./system-error.js";

/** Node has this on Linux, though its types do not say so. */
interface WithInitgroups {
  initgroups(user: number, group: number): void;
}

interface ChildMessage {
  /** The request is sent only now, so that a child whose caller died early does nothing. */
  ready?: true;
  call?: { name: string; value: unknown };
  result?: unknown;
  failure?: { code: ErrorCode; message: string };
}

type Callbacks = Record<string, ((value: never) => void) | undefined>;

const FOR_COMMAND = "for-command";

export function isOwnerOf(pgdata: string): boolean {
  try {
    return statSync(pgdata).uid === process.geteuid?.();
  } catch (error) {
    throw asSystemError(error);
  }
}

/** For good. The owner may be unable to read this package, so load every module first. */
export function becomeOwnerOf(pgdata: string): void {
  if (isOwnerOf(pgdata)) return;
  const { uid, gid } = statSync(pgdata);
  if (process.geteuid?.() !== 0) {
    throw new WalaheadError(
      "REFUSED",
      `${pgdata} belongs to user ${uid}, whose server could not write to files of yours. ` +
        "Run this as that user, or as root.",
    );
  }
  addon();
  try {
    (process as unknown as WithInitgroups).initgroups(uid, gid);
  } catch {
    // The owner has no account here, as with a container's volume.
    process.setgroups?.([]);
  }
  process.setgid?.(gid);
  process.setuid?.(uid);
  // A restore command looks for its keys under HOME.
  const { username, homedir } = attempt(userInfo) ?? { username: String(uid), homedir: "/" };
  Object.assign(process.env, { USER: username, LOGNAME: username, HOME: homedir });
}

/**
 * Runs a module of dist/ that calls `serveParent`, and settles only once that process has ended.
 * The child may call each of `callbacks`.
 */
export async function runChild<Result>(
  module: string,
  request: { pgdata: string },
  callbacks: Callbacks,
  signal?: AbortSignal,
): Promise<Result> {
  throwIfAborted(signal);
  // By way of the package's root, so that it is also found from the TypeScript sources.
  const path = fileURLToPath(new URL(`../../dist/${module}`, import.meta.url));
  const child = fork(path, speaksAsCommand() ? [FOR_COMMAND] : [], {
    // The host's preloads and inspector port are not for the child.
    env: { ...process.env, NODE_OPTIONS: "" },
    execArgv: [],
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    serialization: "advanced",
  });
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
      if (message.call) callbacks[message.call.name]?.(message.call.value as never);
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
  if (last.result) return last.result as Result;
  if (last.failure) throw new WalaheadError(last.failure.code, last.failure.message);
  throw new WalaheadError(
    "IO",
    `the process at work in ${request.pgdata} ended early (${ending}). The cluster is whole; ` +
      `run this again to finish.\n${complaints}`.trimEnd(),
  );
}

/** The child's side. `caller` gives one of the parent's callbacks, by its name. */
export function serveParent<Request extends { pgdata: string }>(
  work: (request: Request, caller: (name: string) => (value: unknown) => void) => Promise<object>,
): void {
  if (process.argv.includes(FOR_COMMAND)) speakAsCommand();
  const send = (message: ChildMessage, then?: () => void) =>
    void process.send?.(message, () => then?.());
  // Exit handlers then run, also if the parent is killed.
  for (const event of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "disconnect"])
    process.on(event, () => process.exit(1));

  process.once("message", async (request: Request) => {
    const message = await work(request, (name) => (value) => send({ call: { name, value } })).then(
      (result): ChildMessage => ({ result }),
      (thrown): ChildMessage => {
        const error = asSystemError(thrown, request.pgdata);
        const code = error instanceof WalaheadError ? error.code : "IO";
        return { failure: { code, message: messageOf(error) } };
      },
    );
    send(message, () => process.exit(0));
  });
  send({ ready: true });
}
