// A backup in a pgBackRest repository: backup/<stanza>/<label>, beside archive/<stanza>. Its manifest
// lists every file, which lies there or in an earlier backup, alone or in a bundle of small ones.

import { createReadStream, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, join, normalize, resolve } from "node:path";
import { addon } from "../core/addon.js";
import { attempt, WalaheadError } from "../core/errors.js";
import { namesIn } from "../core/files.js";
import { type JobOptions, runJob } from "../core/job.js";
import type { Backup } from "./backup.js";

interface Entry {
  size: number;
  "repo-size"?: number;
  /** The label of the backup that holds it. */
  reference?: string;
  /** Its bundle, and its offset there. */
  bni?: number;
  bno?: number;
  /** Set if it is stored block by block. */
  bi?: number;
}

const MANIFEST = "backup.manifest";

/** Given one backup's folder, a stanza's, or a repository with one stanza. Of many it is the latest. */
export function findPgBackRest(path: string): string | undefined {
  const stanzas = namesIn(join(path, "backup"));
  const stanza = stanzas.length === 1 ? join(path, "backup", stanzas[0] as string) : path;
  const labels = namesIn(stanza).filter((name) => /^\d{8}-\d{6}F/.test(name));
  return [...labels.map((label) => join(stanza, label)), path].findLast((folder) =>
    existsSync(join(folder, MANIFEST)),
  );
}

/** By section and key. Each value is JSON. */
function readManifest(path: string): Map<string, Map<string, unknown>> {
  const sections = new Map<string, Map<string, unknown>>();
  let section = new Map<string, unknown>();
  for (const line of readFileSync(path, "utf8").split("\n")) {
    const [, name, key, value = ""] = /^\[(.+)\]$|^(.+?)=([{"[\dtfn].*)$/.exec(line) ?? [];
    if (name) section = sections.set(name, new Map()).get(name) as typeof section;
    if (key)
      section.set(
        key,
        attempt(() => JSON.parse(value)),
      );
  }
  // Its checksum comes last.
  if (sections.has("target:file") && sections.get("backrest")?.has("backrest-checksum"))
    return sections;
  throw new WalaheadError(
    "BAD_INPUT",
    `${path} is encrypted or cut short. If the repository is encrypted, restore the backup with pgbackrest, and give the restored folder.`,
  );
}

/** Undefined for one that would lead out of the data directory. */
function inDataDirectory(key: string): string | undefined {
  const path = normalize(key.replace(/^pg_data(?:\/|$)/, "./"));
  return /^(?:\.\.|\/)/.test(path) ? undefined : path;
}

export async function readPgBackRest(
  backup: Backup,
  found: string,
  wanted: string,
  job: JobOptions,
): Promise<void> {
  const folder = resolve(found);
  const manifest = readManifest(join(folder, MANIFEST));
  const section = (name: string) => manifest.get(name) ?? new Map<string, unknown>();
  const [stanza, database] = [dirname(folder), section("backup:db")];
  const archiveId = `${database.get("db-version")}-${database.get("db-id")}`;
  backup.folder = folder;
  backup.tool = "pgBackRest";
  backup.archive = resolve(stanza, "../../archive", basename(stanza), archiveId);
  const files = backup.makeStandIn();
  for (const key of section("target:path").keys())
    mkdirSync(join(backup.pgdata, inDataDirectory(key) ?? ""), { recursive: true });

  const codec = section("backup:option").get("option-compress-type") ?? "none";
  const [isBundled, isWanted] = [section("backup").get("backup-bundle"), new RegExp(wanted)];
  const faults = new Map<string, Backup["problems"][number]>();
  for (const [key, value] of section("target:file")) {
    const [path, entry] = [inDataDirectory(key), Object(value) as Entry];
    if (path === undefined) continue;
    files.set(path, entry.size);
    if (entry.size === 0 && isBundled) continue;
    const { reference, bni, bno: start = 0, "repo-size": length = entry.size } = entry;
    const suffix = entry.bi ? ".pgbi" : codec === "none" ? "" : `.${codec}`;
    const stored = join(
      reference ? join(stanza, reference) : folder,
      bni ? `bundle/${bni}` : key + suffix,
    );
    const size = attempt(() => statSync(stored).size);
    if (size === undefined) {
      faults.set(stored, {
        code: "missing-file",
        message: `${stored} is missing. Take a new full backup.`,
      });
    } else if (bni ? size < start + length : size !== length) {
      const message = `${stored} has ${size} bytes, which is not what ${MANIFEST} says. Take a new full backup.`;
      faults.set(stored, { code: "wrong-size", message });
    } else if (isWanted.test(path) && entry.size > 0 && !entry.bi) {
      const part = join(backup.pgdata, `packed${suffix}`);
      await writeFile(part, createReadStream(stored, { start, end: start + length - 1 }));
      await runJob(() => addon().expandFile(part, join(backup.pgdata, path)), job).catch(
        (cause) => {
          if (cause.code !== "BAD_INPUT") throw cause;
          faults.set(stored, {
            code: "bad-backup",
            message: cause.message.replace(part, () => stored),
          });
        },
      );
    }
  }
  for (const fault of faults.values()) backup.problems.push(fault);
}
