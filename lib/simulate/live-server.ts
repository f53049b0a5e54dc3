// What `analyze` asks a running server. It needs no privilege, and changes nothing.

import { parseLsn } from "../core/lsn.js";
import type { Connection } from "../postgres/connection.js";
import type { Checked } from "./analyze-options.js";

export interface ServerFacts {
  /** Undefined unless it is in recovery. */
  replayLsn?: bigint;
  redoLsn: bigint;
  /** Undefined before version 15. */
  recoveryPrefetch?: "on" | "off";
  settings: Pick<Checked, "sharedBuffers" | "ioConcurrency" | "decodeBuffer" | "pageCache">;
}

const FACTS = `
  select case when pg_is_in_recovery() then pg_last_wal_replay_lsn()::text end as replay,
    (select redo_lsn::text from pg_control_checkpoint()) as redo,
    current_setting('recovery_prefetch', true) as prefetch,
    pg_size_bytes(current_setting('shared_buffers')) as buffers,
    current_setting('maintenance_io_concurrency') as concurrency,
    pg_size_bytes(current_setting('wal_decode_buffer_size', true)) as decode,
    pg_size_bytes(current_setting('effective_cache_size')) as cache`;

export async function askServer(server: Connection): Promise<ServerFacts> {
  const [row = {}] = await server.query<Record<string, string | null>>(FACTS);
  const number = (column: string) => (row[column] ? Number(row[column]) : undefined);
  return {
    replayLsn: parseLsn(row.replay ?? ""),
    redoLsn: parseLsn(row.redo ?? "") ?? 0n,
    recoveryPrefetch: row.prefetch ? (row.prefetch === "off" ? "off" : "on") : undefined,
    settings: {
      sharedBuffers: number("buffers"),
      ioConcurrency: number("concurrency"),
      decodeBuffer: number("decode"),
      pageCache: number("cache"),
    },
  };
}
