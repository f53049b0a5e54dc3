// native/addon/sql.cc: SQL, through libpq.
import type { Handle, NativeJob } from "./runtime.js";

export interface SqlBindings {
  /** Without `dsn`, it is the server that runs in `pgdata`. */
  connect(target: { dsn?: string; pgdata?: string }): NativeJob<Handle>;
  /** Booleans, float8 and integers of up to 32 bits come as such, and all else as text. */
  query(
    connection: Handle,
    sql: string,
    values: string[],
    timeoutSeconds?: number,
  ): NativeJob<Record<string, string | number | boolean | null>[]>;
  /** What libpq finds wrong with a connection string. */
  faultInDsn(dsn: string): string | null;
}
