import { Socket } from "node:net";
import type { Client } from "pg";
import { messageOf, WalaheadError } from "../core/errors.js";
import { optionError, type Parser } from "../core/options.js";

/** Ours and not pg's type, which the package's users would otherwise have to install. */
export interface ServerAddress {
  host?: string;
  port?: number;
  user?: string;
  database?: string;
}

const TIMEOUT_MS = 5000;

/** The complaint leaves the value out, since it may hold a password. */
export const dsn: Parser<string> = (value, name) => {
  if (typeof value === "string" && /^postgres(ql)?:\/\//.test(value)) return value;
  throw optionError(name, "must be a URI such as postgresql://user@localhost:5432/postgres");
};

/** Recovery has cancelled the query or ended the session, which says nothing against the server. */
export function isRecoveryConflict(error: unknown): boolean {
  const { code } = ((error as Error).cause ?? {}) as { code?: string };
  return code === "40001" || code === "40P01" || code === "57P04";
}

export interface ConnectionOptions {
  /** Destroys the socket, whatever the connection is waiting for. */
  signal?: AbortSignal;
  /** A query fails after this long. By default it may take any time. */
  queryTimeoutMs?: number;
}

/** One SQL connection. Every failure is a `SERVER` error, and none shows a password. */
export class Connection {
  readonly #client: Client;

  private constructor(client: Client) {
    this.#client = client;
  }

  /** `target` is a postgresql:// URI or an address; PG* variables fill in the rest. */
  static async open(
    target: string | ServerAddress,
    { signal, queryTimeoutMs }: ConnectionOptions = {},
  ): Promise<Connection> {
    if (typeof target === "string" && !/^postgres(ql)?:\/\//.test(target)) {
      throw new WalaheadError(
        "SERVER",
        "the connection string is not a URI. Write it as postgresql://user@host:5432/database, " +
          "or postgresql:///database?host=/run/postgresql for a socket.",
      );
    }
    const { default: pg } = await import("pg");
    let client: Client | undefined;
    try {
      client = new pg.Client({
        application_name: "walahead",
        connectionTimeoutMillis: TIMEOUT_MS,
        query_timeout: queryTimeoutMs,
        stream: () => new Socket({ signal }),
        ...(typeof target === "string" ? { connectionString: target } : target),
      });
      // Without a listener, a connection that breaks while idle would end the process.
      client.on("error", () => {});
      await client.connect();
      return new Connection(client);
    } catch (error) {
      await client?.end().catch(() => {});
      const where = client ? `${client.host}, port ${client.port}` : "the server";
      const why = messageOf(error instanceof AggregateError ? error.errors[0] : error);
      throw new WalaheadError(
        "SERVER",
        `could not connect to ${where}: ${why}. Check --dsn, and that the server is running.`,
        { cause: error instanceof pg.DatabaseError ? error : undefined },
      );
    }
  }

  async query<Row extends object>(sql: string, values: unknown[] = []): Promise<Row[]> {
    try {
      return (await this.#client.query<Row>(sql, values)).rows;
    } catch (cause) {
      throw new WalaheadError("SERVER", `a query failed: ${messageOf(cause)}`, { cause });
    }
  }

  async close(): Promise<void> {
    await this.#client.end().catch(() => {});
  }
}

export async function withConnection<T>(
  target: string | ServerAddress,
  use: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await Connection.open(target);
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}
