import { addon } from "../core/addon.js";
import type { Handle } from "../core/bindings/runtime.js";
import { NativeObject } from "../core/handle.js";
import { runJob } from "../core/job.js";
import { optionError, type Parser, secret } from "../core/options.js";

export const dsn: Parser<string> = (value, name) => {
  const fault = addon().faultInDsn(secret(value, name));
  if (fault !== null) throw optionError(name, `cannot be used: ${fault}`);
  return value as string;
};

export interface ConnectionOptions {
  /** What psql's -d takes. Without it, the server is the one that runs in `pgdata`. */
  dsn?: string;
  pgdata?: string;
  /** Ends any wait for the server. */
  signal?: AbortSignal;
  /** By default a query may take any time. */
  queryTimeoutSeconds?: number;
}

/** One SQL connection, for one query at a time. No error shows a password. */
export class Connection extends NativeObject {
  readonly #options: ConnectionOptions;

  private constructor(handle: Handle, options: ConnectionOptions) {
    super(handle);
    this.#options = options;
  }

  static async open(options: ConnectionOptions): Promise<Connection> {
    const { signal } = options;
    return new Connection(await runJob(() => addon().connect(options), { signal }), options);
  }

  async query<Row extends object>(sql: string, values: unknown[] = []): Promise<Row[]> {
    const { signal, queryTimeoutSeconds } = this.#options;
    const start = () => addon().query(this.handle, sql, values.map(String), queryTimeoutSeconds);
    return (await runJob(start, { signal })) as Row[];
  }
}

export async function withConnection<T>(
  options: ConnectionOptions,
  use: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await Connection.open(options);
  return use(connection).finally(() => connection.close());
}
