// What a command reads when its arguments leave that open.

import { attempt } from "../core/errors.js";
import { optionError } from "../core/options.js";
import { defaultCluster } from "../postgres/default-cluster.js";
import type { WalInput } from "../wal/input.js";

const announce = (pgdata: string): void =>
  void process.stderr.write(`walahead: using ${pgdata}, the one cluster that is running\n`);

export function withPgdata<Given extends { pgdata?: string }>(
  flags: Given,
): Given & { pgdata: string } {
  return { ...flags, pgdata: flags.pgdata ?? defaultCluster("pgdata", announce) };
}

export interface InputFlags {
  pgdata?: string;
  wal?: string[];
  dsn?: string;
  restoreCommand?: string;
}

/**
 * The <wal> argument with --wal, and the other flags. With no argument and no other source, it is a
 * cluster's own WAL; an archive that --wal names needs none.
 */
function named<Given extends InputFlags>(
  paths: string[],
  { wal = [], ...flags }: Given,
): [string[], Omit<Given, "wal">] {
  const { pgdata, dsn, restoreCommand } = flags;
  if (paths.length > 0 || dsn !== undefined) return [[...paths, ...wal], flags];
  if (pgdata !== undefined) return [[pgdata, ...wal], flags];
  if (restoreCommand !== undefined) return [wal, flags];
  const find = (): string => defaultCluster("wal", announce);
  const cluster = wal.length > 0 ? attempt(find) : find();
  return [[cluster ?? [], wal].flat(), flags];
}

/** For a command that reads the WAL more than once. */
export function walOrCluster<Given extends InputFlags>(
  paths: string[],
  given: Given,
): [string[], Omit<Given, "wal">] {
  if (paths.includes("-")) {
    const remedy = 'Save it first, as with "walahead capture - --output FILE"';
    throw optionError(
      "wal",
      `is read more than once here, so it cannot be standard input. ${remedy}`,
    );
  }
  return named(paths, given);
}

/** For a command that reads it only once, where "-" is standard input. */
export function walOrStdin<Given extends InputFlags>(
  paths: string[],
  given: Given,
): [WalInput, Omit<Given, "wal">] {
  const [wal, flags] = named(paths, given);
  return [wal.length === 1 && wal[0] === "-" ? process.stdin : wal, flags];
}
