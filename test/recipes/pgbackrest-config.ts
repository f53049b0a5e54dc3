import type { Host } from "./host.js";

export interface Stanza {
  repository: string;
  dataDir: string;
  socketFolder: string;
  port: number;
}

/** Has the host's `pgbackrest` take the stanza "main" from our file alone. `more` ends that file. */
export function configurePgBackRest(host: Host, stanza: Stanza, more = ""): void {
  host.env.PGBACKREST_CONFIG = host.write(
    "pgbackrest.conf",
    "[global]",
    `repo1-path=${stanza.repository}`,
    ...["spool", "lock", "log"].map((kind) => `${kind}-path=${host.folder(kind)}`),
    "start-fast=y",
    "compress-type=lz4",
    "[main]",
    `pg1-path=${stanza.dataDir}`,
    `pg1-socket-path=${stanza.socketFolder}`,
    `pg1-port=${stanza.port}`,
    "pg1-user=postgres",
    more,
  );
}
