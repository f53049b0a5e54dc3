import type { Client } from "pg";
import { messageOf, WalaheadError } from "../core/errors.js";
import { optionError, type Parser } from "../core/options.js";
import { parseConnectionString } from "./connect/connection-string.js";
import type { ConnectionOptions } from "./connect/dial.js";
import { SettingsError } from "./connect/keywords.js";
import { type Plan, planConnection, type ServerAddress } from "./connect/plan.js";

export type { ServerAddress };

/** The complaint leaves the value out, since it may hold a password. */
export const dsn: Parser<string> = (value, name) => {
  const wanted = 'must be a URI, settings such as "host=db1 dbname=shop", or a database\'s name';
  if (typeof value !== "string") throw optionError(name, wanted, TypeError);
  if (value === "" || value.includes("\0")) throw optionError(name, wanted);
  try {
    parseConnectionString(value);
    return value;
  } catch (error) {
    throw optionError(name, `cannot be used: ${messageOf(error)}`);
  }
};

function planOf(target: string | ServerAddress): Plan {
  try {
    return planConnection(target);
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    throw new WalaheadError(
      "SERVER",
      `could not connect: ${error.message}. Check --dsn and the PG* variables.`,
    );
  }
}

/** Recovery has cancelled the query or ended the session, which says nothing against the server. */
export function isRecoveryConflict(error: unknown): boolean {
  const { code } = ((error as Error).cause ?? {}) as { code?: string };
  return code === "40001" || code === "40P01" || code === "57P04";
}

/** One SQL connection. Every failure is a `SERVER` error, and none shows a password. */
export class Connection {
  readonly #client: Client;
  /** Queries take turns here, since node-postgres prints a warning when it has to queue them. */
  #idle: Promise<unknown> = Promise.resolve();

  private constructor(client: Client) {
    this.#client = client;
  }

  /** Connects as psql would. `target` is a connection string, or one particular server. */
  static async open(
    target: string | ServerAddress,
    options: ConnectionOptions = {},
  ): Promise<Connection> {
    const plan = planOf(target);
    // Most commands never connect, and need not wait for node-postgres to load.
    const { dial } = await import("./connect/dial.js");
    return new Connection(await dial(plan, options));
  }

  async query<Row extends object>(sql: string, values: unknown[] = []): Promise<Row[]> {
    const answer = this.#idle.then(() => this.#client.query<Row>(sql, values));
    this.#idle = answer.catch(() => {});
    try {
      return (await answer).rows;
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
