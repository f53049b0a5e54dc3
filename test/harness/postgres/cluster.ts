// A throw-away PostgreSQL cluster that listens only on a Unix socket in a folder of its own.

import { appendFileSync, closeSync, existsSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { readText, worksIn } from "../proc.js";
import { copyForServer, giveToServer, serverAccount } from "./account.js";
import { atExit, type TemporaryFolder, temporaryFolder } from "./cleanup.js";
import type { Installation } from "./installations.js";
import { Child, type LaunchOptions, run, sleepSync, waitFor } from "./processes.js";

export type Settings = Record<string, string | number | boolean>;

export interface PlacementOptions {
  /** Where the cluster's folder is made. The system's temporary folder by default. */
  parent?: string;
  settings?: Settings;
}

export interface CreateOptions extends PlacementOptions {
  /** The WAL segment size in MB, 16 by default. */
  segmentMb?: number;
  /** Data checksums: off by default, in every version. */
  checksums?: boolean;
}

export interface StartOptions {
  /** The folders of a cgroup to run the server in. */
  cgroup?: string[];
  /** False returns at once, without waiting until the server takes connections. */
  wait?: boolean;
  /** More arguments for `postgres`. They override the socket's folder, the port and the addresses. */
  args?: string[];
  /** More variables, for the commands that it runs. */
  env?: NodeJS.ProcessEnv;
}

// From version 19 on, the server pads an LSN with zeros.
const PG_LSN = 3220;
pg.types.setTypeParser(PG_LSN, (text) => text.replace(/\/0+(?=.)/, "/"));

const SUPERUSER = "postgres";
const DATABASE = "postgres";
const PORT = 5432;
/** Recovery on a throttled disk takes minutes. */
const START_TIMEOUT_MS = 30 * 60_000;

export class Cluster {
  readonly installation: Installation;
  /** Holds the socket, the log and the data directory. The server may write here. */
  readonly folder: string;
  readonly dataDir: string;
  readonly walDir: string;
  readonly logFile: string;
  readonly port = PORT;
  /** A connection URI for the superuser. */
  readonly dsn: string;
  readonly #temporary: TemporaryFolder;
  #server: Child | undefined;
  #endOutsider: (() => void) | undefined;
  #session: Promise<pg.Client> | undefined;

  private constructor(installation: Installation, parent?: string, dataDir?: string) {
    this.installation = installation;
    this.#temporary = temporaryFolder("pg", parent);
    this.folder = this.#temporary.path;
    giveToServer(this.folder);
    this.dataDir = dataDir ?? join(this.folder, "data");
    this.walDir = join(this.dataDir, "pg_wal");
    this.logFile = join(this.folder, "server.log");
    const host = encodeURIComponent(this.folder);
    this.dsn = `postgresql://${SUPERUSER}@${host}:${PORT}/${DATABASE}`;
  }

  /** Runs initdb. The server is not started, and runs with fsync off unless told otherwise. */
  static create(installation: Installation, options: CreateOptions = {}): Promise<Cluster> {
    const { segmentMb = 16, checksums = false } = options;
    const args = ["--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8"];
    args.push(`--username=${SUPERUSER}`, `--wal-segsize=${segmentMb}`);
    if (checksums) args.push("--data-checksums");
    else if (installation.major >= 18) args.push("--no-data-checksums");
    const settings = { fsync: false, ...options.settings };
    return Cluster.#build(installation, { ...options, settings }, (cluster) =>
      cluster.tool("initdb", [...args, cluster.dataDir]),
    );
  }

  /** A stopped cluster made from a copy of a data directory that no server is writing to. */
  static copyOf(
    installation: Installation,
    dataDir: string,
    options: PlacementOptions = {},
  ): Promise<Cluster> {
    return Cluster.#build(installation, options, async (cluster) => {
      await copyForServer(dataDir, cluster.dataDir);
      rmSync(join(cluster.dataDir, "postmaster.pid"), { force: true });
    });
  }

  /** Runs a server on a data directory that stays the caller's: `dispose` leaves it in place. */
  static attach(installation: Installation, dataDir: string): Cluster {
    return new Cluster(installation, undefined, dataDir);
  }

  static async #build(
    installation: Installation,
    options: PlacementOptions,
    fill: (cluster: Cluster) => Promise<unknown>,
  ): Promise<Cluster> {
    const cluster = new Cluster(installation, options.parent);
    try {
      await fill(cluster);
      cluster.configure(options.settings ?? {});
      return cluster;
    } catch (error) {
      await cluster.dispose();
      throw error;
    }
  }

  get running(): boolean {
    return this.#server?.running ?? false;
  }

  /** The postmaster's process id, while it runs. */
  get pid(): number | undefined {
    return this.running ? this.#server?.pid : undefined;
  }

  /** Everything that the server has logged, over all its starts. */
  log(): string {
    return existsSync(this.logFile) ? readFileSync(this.logFile, "utf8") : "";
  }

  /** Adds settings. They take effect with the next `start` or `reload`. */
  configure(settings: Settings): void {
    const lines = Object.entries(settings).map(
      ([name, value]) => `${name} = '${String(value).replace(/['\\]/g, "$&$&")}'\n`,
    );
    appendFileSync(join(this.dataDir, "postgresql.auto.conf"), lines.join(""));
  }

  /** Adds settings and waits until our session has them. */
  async reload(settings: Settings = {}): Promise<void> {
    const loadTime = () => this.value("select pg_conf_load_time()::text");
    const before = await loadTime();
    this.configure(settings);
    await this.sql("select pg_reload_conf()");
    await waitFor("the settings to be read", async () => (await loadTime()) !== before);
  }

  async start({ cgroup, wait = true, args: more = [], env }: StartOptions = {}): Promise<this> {
    if (this.running) throw new Error(`the server of ${this.dataDir} is already running`);
    const args = ["-D", this.dataDir, "-k", this.folder, "-p", String(PORT), "-h", "", ...more];
    const output = openSync(this.logFile, "a");
    this.#server = this.spawnTool("postgres", args, { cgroup, env, output, stopSignal: "SIGQUIT" });
    closeSync(output);
    if (wait) await this.waitUntilReady();
    return this;
  }

  /**
   * For a server that another program will start: puts its socket in our folder, and has `kill` and
   * `dispose` end it.
   */
  expectOutsideStart(): void {
    this.configure({ unix_socket_directories: this.folder, port: PORT, listen_addresses: "" });
    appendFileSync(this.logFile, "");
    giveToServer(this.logFile);
    this.#endOutsider = atExit(() => this.#signalOutsider("SIGQUIT"));
  }

  /** The process in postmaster.pid, if it is this cluster's. */
  get postmaster(): number | undefined {
    const pid = Number.parseInt(readText(join(this.dataDir, "postmaster.pid")) ?? "", 10);
    return pid > 0 && worksIn(pid, this.dataDir) ? pid : undefined;
  }

  #signalOutsider(signal: NodeJS.Signals): void {
    const pid = this.#endOutsider && this.postmaster;
    if (!pid) return;
    process.kill(pid, signal);
    while (worksIn(pid, this.dataDir)) sleepSync(5);
  }

  /** Waits until the server takes connections, or is a standby that never will. */
  async waitUntilReady(): Promise<void> {
    const pidFile = join(this.dataDir, "postmaster.pid");
    const isReady = () => {
      if (!this.running) throw new Error(`the server has ended:\n${this.log().slice(-2000)}`);
      const lines = existsSync(pidFile) ? readFileSync(pidFile, "utf8").split("\n") : [];
      return Number(lines[0]) === this.pid && /^(ready|standby)/.test(lines[7] ?? "");
    };
    await waitFor("the server to start", isReady, { timeoutMs: START_TIMEOUT_MS });
  }

  /** A clean ("fast") shutdown. */
  stop(): Promise<void> {
    return this.#shutDown("SIGINT");
  }

  /** A crash: no checkpoint, so the next start recovers. Unlike SIGKILL it leaks no memory. */
  kill(): Promise<void> {
    return this.#shutDown("SIGQUIT");
  }

  async restart(options: StartOptions = {}): Promise<void> {
    await this.stop();
    await this.start(options);
  }

  async #shutDown(signal: NodeJS.Signals): Promise<void> {
    this.#session = undefined;
    await this.#server?.stop(signal);
    this.#signalOutsider(signal);
  }

  /** A new connection, which the caller ends. */
  async connect(database = DATABASE, user = SUPERUSER): Promise<pg.Client> {
    const client = new pg.Client({ host: this.folder, port: PORT, user, database, ssl: false });
    // Servers are stopped under idle connections all the time; a query still reports its failure.
    client.on("error", () => {});
    await client.connect();
    return client;
  }

  #connectedSession(): Promise<pg.Client> {
    if (this.#session) return this.#session;
    const session = this.connect();
    const forget = () => {
      if (this.#session === session) this.#session = undefined;
    };
    session.then((client) => client.on("end", forget), forget);
    this.#session = session;
    return session;
  }

  /** Runs SQL in one lasting session and returns the rows of its last statement. */
  async sql<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]> {
    const client = await this.#connectedSession();
    const results = [await client.query(text, values)].flat();
    return results.at(-1)?.rows ?? [];
  }

  /** Runs statements one by one, as VACUUM and CREATE DATABASE require. */
  async execute(...statements: string[]): Promise<void> {
    for (const statement of statements) await this.sql(statement);
  }

  /** The first column of the first row. LSNs and 64-bit integers come as strings. */
  async value<T = string>(text: string, values?: unknown[]): Promise<T> {
    const [row] = await this.sql(text, values);
    if (!row) throw new Error(`no row came from: ${text}`);
    return Object.values(row)[0] as T;
  }

  /** Starts one of the installation's programs as the server's user, aimed at this cluster. */
  spawnTool(name: string, args: readonly string[], options: LaunchOptions = {}): Child {
    return new Child(join(this.installation.binDir, name), args, this.#launchOptions(options));
  }

  /** As `spawnTool`, but waits, returns the standard output, and throws on failure. */
  tool(name: string, args: readonly string[], options: LaunchOptions = {}): Promise<string> {
    return run(join(this.installation.binDir, name), args, this.#launchOptions(options));
  }

  #launchOptions(options: LaunchOptions): LaunchOptions {
    // Nothing else is inherited: the caller's PG* variables may name a server that matters.
    const env = {
      PATH: process.env.PATH,
      LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
      LC_ALL: "C",
      TZ: "UTC",
      PGHOST: this.folder,
      PGPORT: String(PORT),
      PGUSER: SUPERUSER,
      PGDATABASE: DATABASE,
      ...options.env,
    };
    return { account: serverAccount, cwd: this.folder, ...options, env };
  }

  /** A stopped, file-by-file copy. If this server runs, it must be idle; the copy then recovers. */
  copy(options: PlacementOptions = {}): Promise<Cluster> {
    return Cluster.copyOf(this.installation, this.dataDir, options);
  }

  /** A stopped standby of this running server, which streams from it once started. */
  standby(options: PlacementOptions = {}): Promise<Cluster> {
    const args = ["--checkpoint=fast", "--no-sync", "--write-recovery-conf"];
    return Cluster.#build(this.installation, options, (standby) =>
      this.tool("pg_basebackup", [...args, "--pgdata", standby.dataDir]),
    );
  }

  async promote(): Promise<void> {
    await this.tool("pg_ctl", ["promote", "--wait", "--timeout=600", "-D", this.dataDir]);
  }

  /** The end of the WAL that this primary has written out. */
  currentLsn(): Promise<string> {
    return this.value("select pg_current_wal_lsn()");
  }

  /** Waits until this standby has replayed up to `lsn`. */
  async waitForReplay(lsn: string, timeoutMs = 60_000): Promise<void> {
    const reached = () => this.value<boolean>("select pg_last_wal_replay_lsn() >= $1", [lsn]);
    await waitFor(`replay to reach ${lsn}`, reached, { timeoutMs });
  }

  /** Waits until this standby has been sent the WAL up to `lsn`. */
  async waitForReceipt(lsn: string): Promise<void> {
    const reached = () => this.value<boolean>("select pg_last_wal_receive_lsn() >= $1", [lsn]);
    await waitFor(`the WAL up to ${lsn} to arrive`, reached);
  }

  /** Ends the server and removes its folder. */
  async dispose(): Promise<void> {
    await this.kill();
    this.#endOutsider?.();
    this.#temporary.remove();
  }
}
