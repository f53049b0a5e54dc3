// The command that restores to a target.

import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../core/errors.js";
import { namesIn } from "../core/files.js";
import { shellWord } from "../core/format.js";
import { MB } from "../core/units.js";
import { isDataDirectory } from "../postgres/cluster.js";
import { readControl } from "../postgres/control.js";
import { readRecoverySettings } from "../postgres/settings.js";

/** By suffix. */
const EXPANDERS: Record<string, string> = {
  ".gz": "gzip",
  ".zst": "zstd",
  ".lz4": "lz4",
  ".bz2": "bzip2",
  ".xz": "xz",
};

/** Undefined unless the archive is one folder whose segments are all stored in one plain way. */
function commandFor([archive, ...others]: string[]): string | undefined {
  if (archive === undefined || others.length > 0) return undefined;
  const segments = namesIn(archive).filter((name) =>
    /^[\dA-F]{24}(?!.*\.(backup|partial))/.test(name),
  );
  const [suffix, another] = new Set(segments.map((name) => name.slice(24)));
  if (suffix === undefined || another !== undefined) return undefined;
  const file = `${shellWord(resolve(archive)).replaceAll("%", "%%")}/%f`;
  // History files are often left as they are.
  if (Object.hasOwn(EXPANDERS, suffix))
    return `if [ -e ${file} ]; then cp ${file} %p; else ${EXPANDERS[suffix]} -dc ${file}${suffix} > %p; fi`;
  const size = attempt(() => statSync(join(archive, segments[0] as string)).size) ?? 0;
  return suffix === "" && size > 0 && size % MB === 0 ? `cp ${file} %p` : undefined;
}

/** All of it but the target. What is not known stands in capitals. */
export function recoverLineFor(
  cluster: string | undefined,
  paths: string[],
  otherwise = "RESTORED_BACKUP",
): string {
  const settings =
    cluster && attempt(() => readRecoverySettings(cluster, readControl(cluster).version));
  const isRestorable =
    settings && (settings.isBackup || (settings.restores && !settings.isStandby));
  const pgdata = isRestorable ? shellWord(resolve(cluster)) : otherwise;
  const command = commandFor(paths.filter((path) => !isDataDirectory(path)));
  if (!command && isRestorable && settings.hasRestoreCommand)
    return `walahead recover --pgdata ${pgdata}`;
  return `walahead recover --pgdata ${pgdata} --restore-command ${shellWord(command ?? "YOUR_COMMAND %f %p")}`;
}
