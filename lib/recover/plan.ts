// Decides what `recover` does with a cluster. It changes nothing.
//
// A server opens without its end-of-recovery checkpoint only if the startup process has noticed a
// request to promote. That process looks for one in three places, and a shortcut is a way to lead it
// past one of them without changing what it replays.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { throughWalaheadRestore } from "../advice/restore-setting.js";
import { prefersSyncfs } from "../advice/syncfs.js";
import { addon } from "../core/addon.js";
import { refusal } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { releaseOf } from "../postgres/releases.js";
import { TARGET_SETTINGS } from "../postgres/target.js";
import { type Cluster, emptied, isPinned, settingOf } from "./cluster.js";
import type { RecoverResult, RecoverStep, Request, Settings } from "./types.js";

export type Shortcut =
  /** In standby mode it looks when it runs out of WAL, which is where a restore ends. */
  | "standby"
  /** It looks before it delays a commit, and then delays none. */
  | "delay"
  /** It looks when it pauses at its target. */
  | "pause"
  /** It looks when SQL pauses it, and then goes on. */
  | "sql";

export interface Plan {
  outcome: RecoverResult["outcome"];
  chosen: Settings;
  shortcut?: Shortcut;
  steps: RecoverStep[];
}

/** Close to the longest that the server takes. It delays only commits that are younger. */
const DELAY_DAYS = 24;
const DAY_SECONDS = 86_400;

type Part = Partial<Pick<Plan, "chosen" | "shortcut">> & { step?: RecoverStep };

const isHotStandby = ({ settings }: Cluster): boolean => {
  const setting = settings.get("hot_standby");
  return !setting || addon().settingIsOn(setting);
};

export function outcomeOf(
  { recovery, isRunning }: Cluster,
  { targetAction }: Request,
): Plan["outcome"] {
  const { target, isStandby } = recovery;
  if (!target) return isStandby ? "caught-up" : "open";
  return target.promotes || (isRunning && targetAction === "promote") ? "open" : "paused";
}

function fetching(cluster: Cluster, program: () => string | undefined): Part {
  const { recovery, control, isRunning } = cluster;
  if (!recovery.restores || !recovery.fetches) return {};
  const step = (title: string): RecoverStep => ({ action: "fetch", title });
  if (recovery.usesWalaheadRestore)
    return { step: step("restore_command runs walahead-restore already.") };
  // A standby would go on needing walahead.
  if (!releaseOf(control.version).reloadsRestoreCommand && (isRunning || recovery.isStandby)) {
    const unproven = recovery.isStandby ? "" : ", and the end of the archive is not proven";
    return {
      step: step(
        `PostgreSQL ${control.version} cannot reload restore_command, so no WAL is fetched ahead${unproven}.`,
      ),
    };
  }
  if (isPinned(cluster, "restore_command")) {
    throw refusal(
      `restore_command is on the server's command line, where walahead cannot wrap it. Move it to postgresql.conf, and take it out of ${cluster.pgdata}/postmaster.opts.`,
    );
  }
  const path = program();
  if (!path)
    return {
      step: step("The cluster's owner cannot run walahead-restore, so no WAL is fetched ahead."),
    };
  const proof = recovery.isStandby
    ? ""
    : " Wait through an outage of the archive, and stop at a gap.";
  return {
    chosen: {
      restore_command: throughWalaheadRestore(settingOf(cluster, "restore_command"), path),
    },
    step: step(`Fetch WAL ahead, with the cluster's own restore_command.${proof}`),
  };
}

/** Whatever was left in the configuration must not take this recovery beyond pg_wal, or stop it short. */
function crashAsStandby(cluster: Cluster): Settings {
  const chosen = emptied(cluster, [...TARGET_SETTINGS, "restore_command", "primary_conninfo"]);
  const hasLaterHistory = readdirSync(join(cluster.pgdata, "pg_wal")).some(
    (name) =>
      name.endsWith(".history") &&
      Number.parseInt(name, 16) > (cluster.recovery.timeline ?? cluster.control.timeline),
  );
  if (hasLaterHistory || !["", "latest"].includes(settingOf(cluster, "recovery_target_timeline")))
    chosen.recovery_target_timeline = "current";
  return chosen;
}

/** Best first. */
function shortcutsFor(cluster: Cluster, { newTimeline }: Request): Part[] {
  const { recovery, control, isRunning, pgdata } = cluster;
  const { target } = recovery;
  const isHot = isHotStandby(cluster);
  // A standby that takes no queries refuses to start with a logical slot.
  const canStandBy = !isRunning && (isHot || readdirSync(join(pgdata, "pg_replslot")).length === 0);
  if (!recovery.restores)
    return newTimeline && canStandBy && settingOf(cluster, "wal_level").toLowerCase() !== "minimal"
      ? [{ shortcut: "standby", chosen: crashAsStandby(cluster) }]
      : [];

  const isRecent = Date.now() / 1000 - control.checkpointTime < (DELAY_DAYS - 1) * DAY_SECONDS;
  // There is no delay until the backup is consistent, where this target stops.
  const canDelay = isRecent && !settingOf(cluster, "recovery_target");
  const delay: Part[] = canDelay
    ? [{ shortcut: "delay", chosen: { recovery_min_apply_delay: `${DELAY_DAYS}d` } }]
    : [];
  if (isRunning) return isHot ? [...delay, { shortcut: "sql" }] : delay;
  // Taking this setting back leaves a pending restart.
  if (target)
    return isHot
      ? [...delay, { shortcut: "pause", chosen: { recovery_target_action: "pause" } }]
      : delay;
  // Another walahead-restore may be too old to know that this standby is a restore.
  if (!canStandBy || recovery.usesWalaheadRestore)
    return isHot ? [...delay, { shortcut: "sql" }] : delay;
  const standby: Part = { shortcut: "standby", chosen: emptied(cluster, ["primary_conninfo"]) };
  // A reload logs the value that it puts back, and this one may hold a password.
  return recovery.hasPrimary ? [...delay, standby] : [standby];
}

function checkpoint(cluster: Cluster, request: Request, knowsTarget: boolean): Part {
  const step = (title: string): RecoverStep => ({ action: "checkpoint", title });
  // It will pause at its target, and is promoted from there.
  if (cluster.recovery.target?.promotes === false) return {};
  const part = (knowsTarget ? shortcutsFor(cluster, request) : []).find(({ chosen = {} }) =>
    Object.keys(chosen).every((name) => !isPinned(cluster, name)),
  );
  if (part) {
    const where = cluster.recovery.restores ? "" : " on a new timeline,";
    return {
      ...part,
      step: step(`Open${where} without waiting for the end-of-recovery checkpoint.`),
    };
  }
  const isOffered = !cluster.recovery.restores && !cluster.isRunning && !request.newTimeline;
  return {
    step: step(
      `Wait for the end-of-recovery checkpoint${isOffered ? spelled`. With --new-timeline, the server would not.` : ", which cannot be avoided here."}`,
    ),
  };
}

function reading(cluster: Cluster): Part[] {
  const { recovery, control, isRunning, pgdata } = cluster;
  if (recovery.directIo) return [];
  const parts: Part[] = [
    { step: { action: "read-ahead", title: "Read data pages ahead of replay." } },
  ];
  if (recovery.prefetches && !isPinned(cluster, "recovery_prefetch")) {
    const title = "Turn the server's own prefetcher off meanwhile.";
    parts.push({ chosen: { recovery_prefetch: "off" }, step: { action: "prefetch", title } });
  }
  const syncs = !isRunning && !control.state.startsWith("shut-down") && !recovery.usesSyncfs;
  if (syncs && releaseOf(control.version).hasSyncfs && prefersSyncfs(pgdata)) {
    const title = "Sync the data directory with syncfs, and not file by file.";
    parts.push({
      chosen: { recovery_init_sync_method: "syncfs" },
      step: { action: "sync", title },
    });
  }
  return parts;
}

export const needsRecovery = ({ recovery, control }: Cluster): boolean =>
  recovery.restores || recovery.isBackup || control.state !== "shut-down";

/**
 * `program` gives a walahead-restore that the server can run, if there is one. Without `knowsTarget`,
 * a running server may have another target than its files, at which it should pause.
 */
export function planFor(
  cluster: Cluster,
  request: Request,
  { program, knowsTarget }: { program: () => string | undefined; knowsTarget: boolean },
): Plan {
  const outcome = outcomeOf(cluster, request);
  if (!needsRecovery(cluster)) return { outcome, chosen: {}, steps: [] };
  const { target, isStandby } = cluster.recovery;
  const action = outcome === "open" ? "open" : target?.shutsDown ? "shut down" : "pause";
  const parts: Part[] = [
    target
      ? { step: { action: "target", title: `Stop at ${target.text}, and ${action} there.` } }
      : {},
    fetching(cluster, program),
    ...reading(cluster),
    outcome === "open" && !isStandby ? checkpoint(cluster, request, knowsTarget) : {},
  ];
  return {
    outcome,
    chosen: Object.assign({}, ...parts.map(({ chosen }) => chosen)),
    shortcut: parts.find(({ shortcut }) => shortcut)?.shortcut,
    steps: parts.flatMap(({ step }) => step ?? []),
  };
}
