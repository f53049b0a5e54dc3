import { WalaheadError } from "../core/errors.js";
import type { Connection } from "./connection.js";
import { readControl } from "./control.js";

/** SQL shows the identifier as a signed number. */
export function systemIdFromSql(text: string): string {
  return String(BigInt.asUintN(64, BigInt(text)));
}

/** Throws unless the server and the data directory have one system identifier. */
export async function requireSameCluster(server: Connection, pgdata: string): Promise<void> {
  const { systemId } = readControl(pgdata);
  const [row] = await server.query<{ id: string }>(
    "select system_identifier::text as id from pg_control_system()",
  );
  const serverId = systemIdFromSql(row?.id ?? "0");
  if (serverId === systemId) return;
  throw new WalaheadError(
    "MIXED_CLUSTERS",
    `the server has system identifier ${serverId}, but ${pgdata} has ${systemId}. ` +
      "Give the --dsn and the --pgdata of one cluster.",
  );
}
