// A small archive to restore from, and a restore command that records its runs and can misbehave.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import {
  archiveAll,
  archivingTo,
  backUp,
  signalRecovery,
  throughWalahead,
  waitUntilOpen,
} from "../harness/postgres/archives.js";
import {
  Cluster,
  giveToServer,
  type Installation,
  run,
  type Settings,
  temporaryFolder,
  waitFor,
} from "../harness/postgres/index.js";
import { segmentNames } from "../harness/postgres/recording.js";
import { allProcesses, readText, statOf, titleOf, worksIn } from "../harness/proc.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import { contentsOf, makeTemplate, touchEveryPage } from "./following.js";
import { disposeAfterTest } from "./servers.js";
import { tempFolder } from "./temp.js";

export interface Source {
  installation: Installation;
  /** It goes on running, and archiving. */
  primary: Cluster;
  base: string;
  archive: string;
  /** As they were when the source was made. */
  segments: string[];
  contents: string;
  /** At the restore point "middle". */
  contentsInMiddle: string;
  dispose(): Promise<void>;
}

const firstSegmentOf = (base: string): string =>
  /file (\w+)/.exec(readFileSync(join(base, "backup_label"), "utf8"))?.[1] ?? "";

/** About 30 segments of 1 MB, with no page images after the backup. */
export async function makeSource(installation: Installation, rounds = 6): Promise<Source> {
  const folder = temporaryFolder("archive");
  const [base, archive] = [join(folder.path, "base"), join(folder.path, "wal")];
  const primary = await makeTemplate(installation);
  primary.configure({ ...archivingTo(archive), wal_log_hints: true });
  await backUp(await primary.start(), base);
  const load = async () => {
    for (let round = 0; round < rounds; round++) await touchEveryPage(primary);
    return contentsOf(primary);
  };
  const contentsInMiddle = await load();
  await primary.sql("select pg_create_restore_point('middle')");
  const contents = await load();
  await archiveAll(primary, archive);
  const segments = segmentNames(archive).filter((name) => name >= firstSegmentOf(base));
  const dispose = () => primary.dispose().finally(folder.remove);
  return { installation, primary, base, archive, segments, contents, contentsInMiddle, dispose };
}

/** A table `t` with 40 commits of one row, each in a segment of its own, and a restore point "row-N" after each. */
export async function makeRowSource(installation: Installation, rows = 40): Promise<Source> {
  const folder = temporaryFolder("archive");
  const [base, archive] = [join(folder.path, "base"), join(folder.path, "wal")];
  const settings = { ...archivingTo(archive), autovacuum: false, wal_log_hints: true };
  const primary = await (await Cluster.create(installation, { segmentMb: 1, settings })).start();
  await primary.sql("create table t (n int, filler text)");
  await backUp(primary, base);
  for (let n = 1; n <= rows; n++) {
    await primary.sql(`insert into t values (${n})`);
    await primary.sql(`select pg_create_restore_point('row-${n}'), pg_switch_wal()`);
  }
  await archiveAll(primary, archive);
  const segments = segmentNames(archive).filter((name) => name >= firstSegmentOf(base));
  const dispose = () => primary.dispose().finally(folder.remove);
  return { installation, primary, base, archive, segments, dispose } as Source;
}

/** The same backup, with a copy of the archive that lasts for the test and may be changed. */
export async function withOwnArchive(source: Source): Promise<Source> {
  const archive = join(tempFolder(), "wal");
  await run("cp", ["--archive", source.archive, archive]);
  return { ...source, archive };
}

/** A source for a whole suite, whose tests must leave its archive as it is. */
export function suiteSource(
  installation: Installation,
  rounds?: number,
  make = makeSource,
): Source {
  const source = {} as Source;
  beforeAll(async () => void Object.assign(source, await make(installation, rounds)));
  afterAll(() => source.dispose?.());
  return source;
}

export interface RestoreOptions {
  /**
   * Shell code that runs before the file is copied, and may exit instead. It has $name, $path, $file
   * (in the archive), $work (a folder), $ahead (1 in a prefetch) and `first` (true once for each name).
   */
  before?: string;
  /** In place of the recording command. */
  command?(cluster: Cluster): string;
  /** Without walahead-restore. */
  plain?: boolean;
  /** The server's shell waits for `allow("go")` before it asks for this segment. It does not stand still. */
  holdAt?: string;
  flags?: string;
  standby?: boolean;
  settings?: Settings;
  parent?: string;
}

export interface CommandRun {
  name: string;
  ahead: boolean;
  restartPoint: string;
  pid: number;
  /** Undefined if it has not ended, or was killed. */
  status?: number;
  /** The most that ran while it did, itself included. */
  company: number;
}

const script = (archive: string, work: string, before: string) => `#!/bin/sh
name=$1 path=$2 file=${archive}/$1 work=${work} ahead=1
case $path in *.fetch-* | */walahead-fetch) ;; *) ahead=0 ;; esac
first() { mkdir $work/seen-$name 2>/dev/null; }
echo begin $$ $name $ahead $3 >> $work/runs
trap 'echo end $$ $? >> $work/runs' EXIT
trap 'exit 143' TERM
${before}
cp $file $path
`;

export class Restoring {
  private constructor(
    readonly cluster: Cluster,
    readonly work: string,
  ) {}

  /** A stopped copy of the backup, set to restore through walahead-restore. It lasts for the test. */
  static async prepare(source: Source, options: RestoreOptions = {}): Promise<Restoring> {
    const cluster = disposeAfterTest(
      await Cluster.copyOf(source.installation, source.base, { parent: options.parent }),
    );
    const work = join(cluster.folder, "work");
    mkdirSync(work);
    giveToServer(work);
    writeFileSync(join(work, "fetch"), script(source.archive, work, options.before ?? ""), {
      mode: 0o755,
    });
    const restoring = new Restoring(cluster, work);
    const command = options.command?.(cluster) ?? restoring.command;
    const hold = options.holdAt
      ? `until [ %f != ${options.holdAt} -o -e ${work}/go ]; do sleep 0.02; done; `
      : "";
    cluster.configure({
      restore_command:
        hold +
        (options.plain ? command : throughWalahead(walaheadRestore(), command, options.flags)),
      ...options.settings,
    });
    signalRecovery(cluster, options.standby ? "standby" : "recovery");
    return restoring;
  }

  static async start(source: Source, options: RestoreOptions = {}): Promise<Restoring> {
    const restoring = await Restoring.prepare(source, options);
    await restoring.cluster.start({ wait: false });
    return restoring;
  }

  get command(): string {
    return `${this.work}/fetch %f %p %r`;
  }

  get spool(): string {
    return join(this.cluster.walDir, "walahead-spool");
  }

  /** The segments that are ready in the spool. */
  spooled(): string[] {
    const folder = join(this.spool, "segments");
    return existsSync(folder) ? segmentNames(folder) : [];
  }

  /** Makes a file for the command to wait for. */
  allow(what: string): void {
    writeFileSync(join(this.work, what), "");
  }

  runs(): CommandRun[] {
    const path = join(this.work, "runs");
    const runs: CommandRun[] = [];
    const going = new Map<string, CommandRun>();
    for (const line of existsSync(path) ? readFileSync(path, "utf8").split("\n") : []) {
      const [event, pid, detail, ahead, restartPoint] = line.split(" ");
      if (event === "begin") {
        runs.push({
          name: detail,
          ahead: ahead === "1",
          restartPoint,
          pid: Number(pid),
          company: 0,
        });
        going.set(pid, runs.at(-1));
        for (const each of going.values()) each.company = Math.max(each.company, going.size);
      } else if (event === "end") {
        going.get(pid).status = Number(detail);
        going.delete(pid);
      }
    }
    return runs;
  }

  /** Whatever works in the data directory and is not the server: ours, and the commands that we run. */
  processes(): number[] {
    return allProcesses().filter(
      (pid) =>
        worksIn(pid, this.cluster.dataDir) &&
        statOf(pid) &&
        !/^postgres/.test(statOf(pid)?.name ?? "postgres"),
    );
  }

  /** The keeper and the supplier, in that order. Clients are in the server's session. */
  background(): number[] {
    const sessionOf = (pid: number) =>
      Number(readText(`/proc/${pid}/stat`)?.split(") ")[1]?.split(" ")[3]);
    const ours = this.processes().filter((pid) =>
      titleOf(pid)?.split(" ")[0].endsWith("walahead-restore"),
    );
    const keeper = ours.find(
      (pid) => sessionOf(pid) === pid && statOf(pid)?.parent !== this.cluster.pid,
    );
    return keeper ? [keeper, ...ours.filter((pid) => statOf(pid)?.parent === keeper)] : [];
  }

  async expectNothingLeft(): Promise<void> {
    await waitFor("our processes to end", () => this.processes().length === 0, {
      timeoutMs: 30_000,
    });
    expect(
      await run("find", [
        `${this.cluster.dataDir}/`,
        `${this.cluster.walDir}/`,
        "-mindepth",
        "1",
        "-name",
        "*walahead*",
      ]),
    ).toBe("");
  }

  /** The lines that walahead-restore has written to the server's log. */
  said(): string[] {
    return this.cluster.log().match(/(?<=^walahead-restore: ).*/gm) ?? [];
  }

  /** How many rows of `t` the server opens with, or that it stops unpromoted. */
  async outcome(logOffset = 0): Promise<number | "stopped"> {
    const { cluster } = this;
    const isOpen = () => cluster.log().includes("ready to accept connections", logOffset);
    await waitFor("the server to open or stop", () => isOpen() || !cluster.running, {
      timeoutMs: 100_000,
    });
    if (isOpen()) return cluster.value<number>("select count(*)::int from t");
    expect(cluster.log().slice(logOffset)).not.toContain("selected new timeline");
    return "stopped";
  }

  /** Stops the server if it runs, and starts it with these settings. */
  async outcomeOfRestart(settings: Settings = {}): Promise<number | "stopped"> {
    await this.cluster.stop();
    this.cluster.configure(settings);
    const logOffset = this.cluster.log().length;
    await this.cluster.start({ wait: false });
    return this.outcome(logOffset);
  }

  /** The server opens with these contents, and nothing of ours is left. */
  async expectRestored(contents: string): Promise<void> {
    await waitUntilOpen(this.cluster);
    expect(await contentsOf(this.cluster)).toBe(contents);
    await this.expectNothingLeft();
  }
}

/** Does the same at once with walahead-restore and with the plain command. */
export async function withAndWithout<T>(restore: (plain: boolean) => Promise<T>) {
  const [ours, plain] = await Promise.all([restore(false), restore(true)]);
  return { ours, plain };
}

/** Kills a process that may have ended by itself. */
export function killHard(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {}
}
