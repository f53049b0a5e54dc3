import { Socket } from "node:net";
import type { Client } from "pg";
import { messageOf, WalaheadError } from "../core/errors.js";

/** Ours and not pg's type, which the package's users would otherwise have to install. */
export interface ServerAddress {
  host?: string;
  port?: number;
  user?: string;
  database?: string;
}

const TIMEOUT_MS = 5000;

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
