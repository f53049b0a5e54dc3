// What a command reads when its arguments leave that open.

import { defaultCluster } from "../postgres/default-cluster.js";
import type { WalInput } from "../wal/input.js";

const announce = (pgdata: string): void =>
  void process.stderr.write(`walahead: using ${pgdata}, the one cluster that is running\n`);

export function withPgdata<Given extends { pgdata?: string }>(
  flags: Given,
): Given & { pgdata: string } {
  return { ...flags, pgdata: flags.pgdata ?? defaultCluster("pgdata", announce) };
}

/** The <wal> argument; with none, and no other source, a cluster's own WAL. */
export function walOrCluster(
  paths: string[],
  { pgdata, dsn, restoreCommand }: { pgdata?: string; dsn?: string; restoreCommand?: string },
): string[] {
  if (paths.length > 0 || dsn !== undefined || restoreCommand !== undefined) return paths;
  return [pgdata ?? defaultCluster("wal", announce)];
}

/** The same for a command that reads it only once, where "-" is standard input. */
export function walOrStdin(paths: string[], flags: { restoreCommand?: string }): WalInput {
  return paths.length === 1 && paths[0] === "-" ? process.stdin : walOrCluster(paths, flags);
}
