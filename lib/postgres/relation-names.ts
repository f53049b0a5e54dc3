import type { RelationId } from "../core/bindings/simulate.js";
import type { Connection } from "./connection.js";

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
      const columns = (["tablespace", "database", "relation"] as const).map(
        (part) => `{${asked.map((id) => id[part])}}`,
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
