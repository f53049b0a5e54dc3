// Child processes that never outlive us, optionally as another user or inside a cgroup.

import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { atExit } from "./cleanup.js";

export interface Account {
  uid: number;
  gid: number;
}

export interface LaunchOptions {
  account?: Account;
  /** The folders of a cgroup, which the process joins before it runs. */
  cgroup?: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** A file descriptor that takes both output streams, instead of collecting them. */
  output?: number;
  /** Sent if the process still runs when we end. SIGTERM by default. */
  stopSignal?: NodeJS.Signals;
}

export interface Outcome {
  /** Null when a signal ended the process. */
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

const STOP_TIMEOUT_MS = 10_000;

/** Blocks the thread: for clean-up code, which cannot await. */
export function sleepSync(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

function isAlive(pid: number): boolean {
  try {
    // With the event loop blocked nobody reaps the child, so it ends as a zombie.
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** A process that we started. */
export class Child {
  /** What it has printed so far. */
  stdout = "";
  stderr = "";
  running = true;
  /** Settles when it has ended, and rejects only if it could not be started. */
  readonly outcome: Promise<Outcome>;
  /** Ends it and blocks until it has gone. */
  readonly stopSync: () => void;
  readonly #process: ChildProcess;

  constructor(command: string, args: readonly string[], options: LaunchOptions = {}) {
    const { account, cgroup, cwd, env, output = "pipe", stopSignal = "SIGTERM" } = options;
    // The child may lack the right to join the cgroup, so a shell waits until we have moved it.
    const gated = ["-c", 'read -r _ && exec "$@" </dev/null', "sh", command, ...args];
    this.#process = spawn(cgroup ? "sh" : command, cgroup ? gated : args, {
      ...account,
      cwd,
      env,
      stdio: [cgroup ? "pipe" : "ignore", output, output],
    });
    this.#process.stdout?.setEncoding("utf8").on("data", (text) => {
      this.stdout += text;
    });
    this.#process.stderr?.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    this.stopSync = atExit(() => this.#terminate(stopSignal));
    this.outcome = new Promise((resolve, reject) => {
      this.#process.on("error", reject);
      this.#process.on("close", (status, signal) => {
        this.running = false;
        this.stopSync();
        resolve({ status, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
    if (cgroup) {
      for (const folder of cgroup) writeFileSync(join(folder, "cgroup.procs"), String(this.pid));
      this.#process.stdin?.end("\n");
    }
  }

  get pid(): number {
    if (this.#process.pid === undefined) throw new Error("the process could not be started");
    return this.#process.pid;
  }

  /** Sends a signal and waits for the end. */
  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<Outcome> {
    this.#process.kill(signal);
    return this.outcome;
  }

  #terminate(signal: NodeJS.Signals): void {
    if (!this.running || !this.#process.kill(signal)) return;
    const deadline = Date.now() + STOP_TIMEOUT_MS;
    while (isAlive(this.pid) && Date.now() < deadline) sleepSync(5);
    this.#process.kill("SIGKILL");
  }
}

/** Runs a program to its end and returns its standard output. A failure throws. */
export async function run(
  command: string,
  args: readonly string[],
  options: LaunchOptions = {},
): Promise<string> {
  const { status, signal, stdout, stderr } = await new Child(command, args, options).outcome;
  if (status === 0) return stdout;
  const cause = signal ?? `status ${status}`;
  throw new Error(`${basename(command)} ${args.join(" ")} ended with ${cause}:\n${stderr}`);
}

/** Polls until `probe` gives something truthy, and returns that. */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutMs = 60_000, intervalMs = 20 } = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const found = await probe();
    if (found) return found as Exclude<NonNullable<T>, false>;
    if (Date.now() > deadline) throw new Error(`waited ${timeoutMs / 1000} s in vain for ${what}`);
    await sleep(intervalMs);
  }
}
