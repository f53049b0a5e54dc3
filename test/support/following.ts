// A small cluster with something to read ahead for, and a `follow` to watch.

import { spawnSync } from "node:child_process";
import { readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type FollowStatus, pageCache } from "../../lib/index.js";
import {
  Child,
  Cluster,
  type Installation,
  type LaunchOptions,
  type Settings,
  waitFor,
} from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { startCli } from "./cli.js";
import { loadedBytes } from "./page-cache.js";

/** In each of the tables `touched` and `untouched`, at one row a page. */
export const PAGES = 2000;
export const TABLE_BYTES = PAGES * 8192;

export const TABLES = [
  "create table touched (id int, n int, filler char(900)) with (fillfactor = 10)",
  `insert into touched select id, 0, '' from generate_series(1, ${PAGES}) id`,
  "create table untouched with (fillfactor = 10) as table touched",
];
/** Changes every page of `touched`, in about 2 MB of WAL. */
export const TOUCH_EVERY_PAGE =
  "update touched set n = n + 1, filler = repeat(md5(random()::text), 28)";

/** A stopped cluster with both tables and the role `watcher`. Its WAL has no page images. */
export async function makeTemplate(installation: Installation): Promise<Cluster> {
  const settings = { full_page_writes: false, autovacuum: false, wal_keep_size: "1GB" };
  const cluster = await Cluster.create(installation, { segmentMb: 1, settings });
  await cluster.start();
  await cluster.execute("create role watcher login", ...TABLES);
  await cluster.stop();
  return cluster;
}

export async function touchEveryPage(primary: Cluster): Promise<void> {
  await primary.sql(TOUCH_EVERY_PAGE);
}

/** A commit, at which a standby with an apply delay stops. */
export async function commitSomething(primary: Cluster): Promise<void> {
  await primary.sql("select pg_logical_emit_message(true, 'test', '')");
}

/** Relative to the data directory. */
export function fileOf(cluster: Cluster, table: string): Promise<string> {
  return cluster.value("select pg_relation_filepath($1)", [table]);
}

export async function evictFile(cluster: Cluster, file: string): Promise<void> {
  await pageCache("evict", join(cluster.dataDir, file));
}

export function cachedBytes(cluster: Cluster, file: string): Promise<number | null> {
  return loadedBytes(join(cluster.dataDir, file));
}

export function contentsOf(cluster: Cluster): Promise<string> {
  return cluster.value("select md5(string_agg(t::text, '' order by id)) from touched t");
}

/** With these a standby receives everything, and replays nothing past the first commit. */
export const HELD_BACK: Settings = { recovery_min_apply_delay: "1h" };

export const OWN_PID_NAMESPACE = ["--pid", "--kill-child", "--mount-proc"];
export const canHideProcesses = spawnSync("unshare", [...OWN_PID_NAMESPACE, "true"]).status === 0;

export type LoggedStatus = Omit<FollowStatus, "replayLsn"> & { replayLsn: string };
type Followed = Pick<Cluster, "dataDir" | "log">;
type Line = { event: string; message: string; kind?: string };

/** `walahead follow --json` beside a cluster, as the role `watcher`, until the test ends. */
export class Following {
  readonly child: Child;
  readonly #cluster: Followed;

  constructor(
    cluster: Followed,
    /** Or a `follow --json` that has been started in another way. */
    flags: string[] | Child = [],
    options: LaunchOptions & { hideProcesses?: boolean } = {},
  ) {
    const args = ["follow", "--pgdata", cluster.dataDir, "--json", "--status-interval", "0"];
    const env = { PATH: process.env.PATH, PGUSER: "watcher", ...options.env };
    if (flags instanceof Child) this.child = flags;
    else if (options.hideProcesses) {
      const command = [...OWN_PID_NAMESPACE, process.execPath, WALAHEAD_BIN, ...args, ...flags];
      this.child = new Child("unshare", command, { env, stopSignal: "SIGKILL" });
      onTestFinished(this.child.stopSync);
    } else this.child = startCli([...args, ...flags], { ...options, env });
    this.#cluster = cluster;
  }

  lines(): Line[] {
    const whole = (text: string) => text.split("\n").slice(0, -1);
    return [...whole(this.child.stdout), ...whole(this.child.stderr)].map((l) => JSON.parse(l));
  }

  /** Waits until the latest status is as wanted. */
  until(wanted: (status: LoggedStatus) => boolean): Promise<LoggedStatus> {
    return this.#waitFor(String(wanted), () => {
      const status = this.lines().findLast(({ event }) => event === "status") as
        | LoggedStatus
        | undefined;
      return status && wanted(status) && status;
    });
  }

  /** Waits for an event or a kind of warning, and returns its message. */
  said(name: string): Promise<string> {
    const find = () => this.lines().find(({ event, kind }) => event === name || kind === name);
    return this.#waitFor(name, () => find()?.message);
  }

  /** The files of the cluster that it has open. */
  openFiles(): string[] {
    const folder = `/proc/${this.child.pid}/fd`;
    const target = (descriptor: string) => {
      try {
        return readlinkSync(join(folder, descriptor));
      } catch {
        return "";
      }
    };
    return readdirSync(folder)
      .map(target)
      .filter((path) => path.startsWith(this.#cluster.dataDir));
  }

  async #waitFor<T>(what: string, probe: () => T) {
    const whileRunning = () => {
      if (!this.child.running) throw new Error("follow has ended");
      return probe();
    };
    return waitFor(what, whileRunning, { timeoutMs: 30_000 }).catch((cause) => {
      const { stdout, stderr } = this.child;
      const logs = [stdout.slice(-2000), stderr, this.#cluster.log().slice(-2000)];
      throw new Error([cause.message, ...logs].join("\n"), { cause });
    });
  }
}
