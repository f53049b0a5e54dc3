// Checks a request against the cluster, and makes the plan. It changes nothing.

import { join } from "node:path";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import { refusal, WalaheadError } from "../core/errors.js";
import { shellWord } from "../core/format.js";
import { runJob } from "../core/job.js";
import { type Cluster, isPinned, managerOf, readCluster, settingsAskedBy } from "./cluster.js";
import { checkJoin, staleTarget } from "./joining.js";
import type { Journal } from "./journal.js";
import { outcomeOf, type Plan, planFor } from "./plan.js";
import { type CommandLine, restoreProgram, serverCommandLine } from "./programs.js";
import type { Listener, Request, Settings } from "./types.js";

export interface Prepared extends Plan {
  cluster: Cluster;
  asked: Settings;
  /** Archives, or pg_wal if it is known to hold all of a restore's WAL. */
  wal: string[];
  /** Undefined for a server that is running. */
  commandLine?: CommandLine;
  isManaged?: boolean;
}

const isSubset = (some: Settings, all: Settings): boolean =>
  Object.entries(some).every(([name, value]) => all[name] === value);

export const logFileOf = ({ log }: Request, pgdata: string): string =>
  log ?? join(pgdata, "log", "server.log");

/** `earlier` is what the journal held when this run began. */
function settleAsked(
  request: Request,
  found: Cluster,
  journal: Journal,
  earlier: Settings,
): Settings {
  const { pgdata, recovery, isRunning } = found;
  const flags = settingsAskedBy(request, found);
  const pending = journal.pendingAsked;
  const { recovery_target_action: action, ...definition } = flags;
  if (Object.keys(flags).length === 0) return pending;
  if (recovery.isStandby) {
    throw refusal(
      `${pgdata} is a standby, and recover does not promote one. To make it a restore, stop it and rename standby.signal to recovery.signal.`,
    );
  }
  if (isRunning) {
    const isKnown =
      isSubset(definition, pending) &&
      (!action || action === "promote" || action === pending.recovery_target_action);
    if (!isKnown)
      throw refusal(
        `a server is running in ${pgdata}, and takes a new restore command or target only as it starts. Stop it first, or leave those flags out.`,
      );
    return pending;
  }
  if (!recovery.restores && (!recovery.isBackup || Object.keys(definition).length === 0)) {
    // The same command is given again, after a run that died once its server had opened.
    if (Object.keys(earlier).length > 0 && isSubset(definition, earlier)) return {};
    throw refusal(
      `${pgdata} is no base backup that is being restored, so these flags would turn a cluster in use into a restore. If it is a copy, create recovery.signal in it first.`,
    );
  }
  const pinned = Object.keys(flags).find((name) => isPinned(found, name));
  if (pinned)
    throw refusal(
      `${pinned} is on the server's last command line, which outranks the flags. Take it out of ${pgdata}/postmaster.opts.`,
    );
  return { ...pending, ...flags };
}

async function requireNoObstacle(
  cluster: Cluster,
  wal: string[],
  { signal }: Listener,
): Promise<void> {
  const { pgdata, places, recovery } = cluster;
  const query = { ...places, pgdata, wal, seesArchive: !recovery.fetches };
  const obstacles = await runJob(() => addon().findObstacles(query), { signal }).catch((error) => {
    // The server says for itself what is wrong with WAL that we cannot read.
    if (wal.length === 0 || error.code === "ABORTED") throw error;
    return runJob(() => addon().findObstacles({ ...query, wal: [] }), { signal });
  });
  // Only walahead-restore can tell whether an archive that we do not see fills a gap.
  const obstacle = obstacles.find(
    ({ code, isCertain }) => isCertain || (code === "wal-gap" && !recovery.fetches),
  );
  if (obstacle) throw new WalaheadError("WILL_NOT_OPEN", obstacle.message);
}

export async function prepare(
  request: Request,
  server: ServerSnapshot,
  journal: Journal,
  earlier: Settings,
  listener: Listener,
): Promise<Prepared> {
  const { pgdata, control } = server;
  if (process.geteuid?.() === 0)
    throw refusal(
      `${pgdata} belongs to root, as whom PostgreSQL does not run. Give it to the server's user: chown -R postgres: ${shellWord(pgdata)}`,
    );
  const { ownLines } = journal;
  const found = readCluster(server, journal.pendingAsked, ownLines);
  const manager = managerOf(found);
  if (manager && !found.isRunning) {
    throw refusal(
      `${manager.name} manages ${pgdata}, so nothing is changed. Start the server through ${manager.name}, and then run this again to read ahead for it. If this is a copy that ${manager.name} does not manage, remove ${manager.sign}.`,
    );
  }
  const asked = settleAsked(request, found, journal, earlier);
  const cluster = readCluster(server, asked, ownLines);
  const { recovery } = cluster;
  const isLocal = recovery.restores && !recovery.isStandby && !recovery.fetches;
  const wal = isLocal ? [...request.wal, join(pgdata, "pg_wal")] : request.wal;

  if (manager) {
    const title = `${manager.name} manages this cluster, so nothing in it is changed. Only read data pages ahead of replay.`;
    const outcome = outcomeOf(cluster, { ...request, targetAction: undefined });
    return {
      cluster,
      asked,
      wal,
      outcome,
      chosen: {},
      steps: [{ action: "join", title }],
      isManaged: true,
    };
  }
  const commandLine = cluster.isRunning ? undefined : serverCommandLine(cluster, request.bindir);
  if (commandLine) await requireNoObstacle(cluster, wal, listener);
  if (commandLine && recovery.isBackup && !recovery.restores && recovery.fetches) {
    throw refusal(
      `${pgdata} is a base backup with a restore_command, but has no recovery.signal, so it would open without the archive's WAL. Create that file. To open only the backup, empty restore_command.`,
    );
  }
  const isJoiningRestore = cluster.isRunning && recovery.restores && !recovery.isStandby;
  const knowsTarget = !isJoiningRestore || (await checkJoin(server, cluster, journal));
  if (
    cluster.isRunning &&
    request.targetAction === "promote" &&
    (!knowsTarget || recovery.target?.shutsDown)
  )
    throw staleTarget(pgdata);

  // A standby goes on after we have ended, and so must not run a copy that we remove.
  const program = () =>
    request.dryRun ? "walahead-restore" : restoreProgram(recovery.isStandby ? undefined : journal);
  const plan = planFor(cluster, request, { program, knowsTarget });
  plan.steps.unshift(
    commandLine
      ? {
          action: "start",
          title: `Start PostgreSQL ${control.version}, ${commandLine.program}, with its log in ${logFileOf(request, pgdata)}.`,
        }
      : { action: "join", title: "Join the recovery that is running." },
  );
  return { ...plan, cluster, asked, wal, commandLine };
}
