// What `analyze` asks a running server. It needs no privilege, and changes nothing.

import type { RelationId } from "../core/bindings/simulate.js";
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

// A connection sees only its own database's relations, and the shared ones.
const NAMES = `
  select coalesce(
      (select format('%I.%I', nspname, relname)
       from pg_class c join pg_namespace n on n.oid = relnamespace
       where (file.db = 0 or datname = current_database())
         and c.oid = pg_filenode_relation(file.spc, file.rel)),
      case when datname <> current_database() then format('%s in database %I', file.rel, datname) end
    ) as name
  from unnest($1::oid[], $2::oid[], $3::oid[]) with ordinality as file (spc, db, rel, place)
    left join pg_database d on d.oid = file.db
  order by place`;

/** Gives names to relations, and asks the server about each only once. */
export class RelationNames {
  readonly #server: Connection;
  readonly #names = new Map<string, string | undefined>();

  constructor(server: Connection) {
    this.#server = server;
  }

  async addTo(relations: RelationId[]): Promise<void> {
    const keyOf = (id: RelationId) => `${id.tablespace}/${id.database}/${id.relation}`;
    const unknown = relations.filter((id) => !this.#names.has(keyOf(id)));
    const asked = [...new Map(unknown.map((id) => [keyOf(id), id])).values()];
    if (asked.length > 0) {
      const columns = (["tablespace", "database", "relation"] as const).map((part) =>
        asked.map((id) => id[part]),
      );
      const rows = await this.#server.query<{ name: string | null }>(NAMES, columns);
      for (const [i, id] of asked.entries()) this.#names.set(keyOf(id), rows[i]?.name ?? undefined);
    }
    for (const id of relations) {
      const name = this.#names.get(keyOf(id));
      if (name !== undefined) id.name = name;
    }
  }
}
