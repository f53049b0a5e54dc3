// Whether a backup has all of its files and folders.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Backup } from "../backup/backup.js";
import { addon } from "../core/addon.js";
import type { Problem } from "../core/bindings/verify.js";
import { attempt } from "../core/errors.js";
import { formatCount } from "../core/format.js";
import { releaseOf } from "../postgres/releases.js";

interface ManifestEntry {
  Path?: string;
  /** In hex, for a name that is not UTF-8. */
  "Encoded-Path"?: string;
  Size: number;
}

/** A server stops without any of these. They are mostly empty, and some ways of copying lose them. */
const FOLDERS = [
  "pg_commit_ts",
  "pg_logical/mappings",
  "pg_logical/snapshots",
  "pg_multixact/members",
  "pg_multixact/offsets",
  "pg_notify",
  "pg_replslot",
  "pg_subtrans",
  "pg_tblspc",
  "pg_twophase",
  "pg_wal",
  "pg_xact",
];

const STATS_FOLDERS = ["pg_stat", "pg_stat_tmp"];

/** WAL is checked by reading it, and these are edited for a restore. */
const MAY_DIFFER = /^pg_wal\/|^(?:recovery|standby)\.signal$|^postgresql\.auto\.conf$/;
const MOST_NAMED = 100;

function readManifest(path: string): ManifestEntry[] | undefined {
  const files = attempt(() => JSON.parse(readFileSync(path, "utf8")).Files);
  return Array.isArray(files) ? files.map(Object) : undefined;
}

function againstManifest(backup: Backup, entries: ManifestEntry[]): Problem[] {
  return entries.flatMap(({ Path, "Encoded-Path": hex, Size }): Problem[] => {
    const path = typeof Path === "string" ? Path : Buffer.from(String(hex), "hex");
    if (MAY_DIFFER.test(`${path}`)) return [];
    const [size, name] = [backup.sizeOf(path), join(backup.folder, `${path}`)];
    const remedy = "Copy the backup again, or take a new one.";
    if (size === undefined)
      return [{ code: "missing-file", message: `${name} is missing. ${remedy}` }];
    if (size === Size || `${path}`.endsWith(".conf")) return [];
    const message = `${name} has ${size} bytes, and backup_manifest says ${Size}. ${remedy}`;
    return [{ code: "wrong-size", message }];
  });
}

/** A backup that has lost a whole folder has one fault, and not thousands. */
function fewest(problems: Problem[]): Problem[] {
  const [more] = problems.slice(MOST_NAMED);
  if (!more) return problems;
  const message = `${formatCount(problems.length - MOST_NAMED)} more files are missing or have the wrong size.`;
  return [...problems.slice(0, MOST_NAMED), { code: more.code, message }];
}

/** Adds to `unchecked` what it cannot check. */
export function checkFiles(backup: Backup, version: number, unchecked: string[]): Problem[] {
  const { folder, pgdata } = backup;
  const missing = (path: string, remedy: string): Problem => ({
    code: "missing-file",
    message: `The server will not start: ${path} is missing. ${remedy}`,
  });
  const folders = [...FOLDERS, ...(releaseOf(version).hasStatsCollector ? STATS_FOLDERS : [])];
  const problems = folders
    .filter((name) => !existsSync(join(pgdata, name)))
    .map((name) => missing(join(folder, name), "If that folder was empty, create it."));
  const stated = attempt(() => readFileSync(join(pgdata, "PG_VERSION"), "utf8").trim());
  if (stated === undefined) {
    problems.push(missing(join(folder, "PG_VERSION"), "Copy the backup again."));
  } else if (stated !== String(version)) {
    const message = `The server will not start: ${join(folder, "PG_VERSION")} does not say ${version}. Copy the backup again.`;
    problems.push({ code: "bad-backup", message });
  }
  for (const path of attempt(() => addon().missingTablespaces(pgdata)) ?? [])
    problems.push(missing(path, "Put that tablespace there."));

  const manifest = join(folder, "backup_manifest");
  if (backup.tool === "pgBackRest") {
    unchecked.push("The contents of the backup's files. pgbackrest verify checks them.");
  } else if (!existsSync(manifest)) {
    unchecked.push(
      "Whether any of the backup's data files is missing or damaged. It has no backup_manifest.",
    );
  } else if (
    !existsSync(join(pgdata, "backup_label")) &&
    existsSync(join(pgdata, "backup_label.old"))
  ) {
    unchecked.push(
      "The data files. A server has been started on them, so backup_manifest no longer holds.",
    );
  } else {
    unchecked.push("The contents of the backup's files. pg_verifybackup checks them.");
    const entries = readManifest(manifest);
    const message = `${manifest} is damaged, or cannot be read. Copy the backup again, or take a new one.`;
    if (!entries) problems.push({ code: "bad-manifest", message });
    return [
      ...problems,
      ...fewest([...backup.problems, ...againstManifest(backup, entries ?? [])]),
    ];
  }
  return [...problems, ...fewest(backup.problems)];
}
