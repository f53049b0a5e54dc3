// The SQL connection to a recovering server: opened in the background, proved to reach the right
// server, and opened again when it breaks. Any role will do.

import type { Control } from "../core/bindings/cluster.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import { parseLsn } from "../core/lsn.js";
import { Backoff, now } from "../core/timing.js";
import { statOf } from "../linux/proc.js";
import { systemIdFromSql } from "./cluster.js";
import { Connection, isRecoveryConflict } from "./connection.js";
import type { Postmaster } from "./postmaster.js";

const QUERY_TIMEOUT_MS = 5000;
/** How long a server gets to acknowledge our leaving, before the socket is closed on it. */
const FAREWELL_MS = 200;
/** Settings change slowly, and cost more to ask for than the position. */
const DETAILS_INTERVAL_MS = 2000;

/** The server that is meant, as its data directory describes it. */
export interface Expected {
  control: Control;
  postmaster: Postmaster;
  /** Whether process ids mean the same to the server as to us. */
  sharesPids: boolean;
}

export interface ServerDetails {
  directIo: boolean;
  /** Those that must be as high as the primary's, as "name=value". */
  limits: string[];
  /** Null before version 15. */
  recoveryPrefetch: string | null;
}

export interface ServerSample extends ServerDetails {
  inRecovery: boolean;
  replayLsn?: bigint;
  receiveLsn?: bigint;
  streaming: boolean;
  /** For a role with pg_read_all_stats: the end of the primary's WAL, and when it last said so. */
  primary?: { lsn: bigint; heardAt: number };
}

interface Identity {
  systemId: string;
  startedAt: number;
  port: number;
  backendPid: number;
  inRecovery: boolean;
}

interface Position {
  inRecovery: boolean;
  replay: string | null;
  receive: string | null;
  streaming: boolean;
  primaryLsn: string | null;
  silence: number | null;
}

const IDENTITY = `
  select system_identifier::text as "systemId",
         extract(epoch from pg_postmaster_start_time())::float8 as "startedAt",
         current_setting('port')::int as port,
         pg_backend_pid() as "backendPid",
         pg_is_in_recovery() as "inRecovery"
    from pg_control_system()`;

const POSITION = `
  select pg_is_in_recovery() as "inRecovery",
         pg_last_wal_replay_lsn() as replay, pg_last_wal_receive_lsn() as receive,
         pid is not null and coalesce(status, 'streaming') = 'streaming' as streaming,
         latest_end_lsn as "primaryLsn",
         extract(epoch from clock_timestamp() - last_msg_receipt_time)::float8 as silence
    from (select) as one left join pg_stat_wal_receiver on true`;

const DETAILS = `
  select coalesce(current_setting('debug_io_direct', true), '') ~* 'data' as "directIo",
         array(select name || '=' || current_setting(name)
                 from unnest(array['max_connections', 'max_worker_processes', 'max_wal_senders',
                                   'max_prepared_transactions', 'max_locks_per_transaction']) as name) as limits,
         current_setting('recovery_prefetch', true) as "recoveryPrefetch"`;

/** Why that is not the expected server. Its primary and its siblings share its identifier. */
function mismatch(found: Identity, { control, postmaster, sharesPids }: Expected) {
  if (systemIdFromSql(found.systemId) !== control.systemId)
    return "it has another system identifier";
  if (!found.inRecovery && control.state === "archive-recovery") return "it is a primary";
  if (sharesPids && statOf(found.backendPid)?.parent !== postmaster.pid) {
    return `its processes are not children of postmaster ${postmaster.pid}`;
  }
  if (found.port !== postmaster.port) return `it listens on port ${found.port}`;
  // A postmaster notes its start time after it has made its pid file, and before it is ready.
  // The file may be on a machine with another clock, so this is only for want of process ids.
  const { startedAt = 0, writtenAt } = postmaster;
  if (!sharesPids && (found.startedAt < startedAt || found.startedAt > writtenAt + 1)) {
    return "it was started at another time";
  }
  return undefined;
}

export class Session {
  /** The latest answer. Undefined while there is no connection. */
  sample: ServerSample | undefined;
  /** Why the latest attempt to connect failed. */
  refusal: string | undefined;
  readonly #dsn: string | undefined;
  /** Each refused attempt is a line in the server's log. */
  readonly #backoff = new Backoff(500, 60_000);
  #connection: Connection | undefined;
  #socket: AbortController | undefined;
  #refreshing: Promise<void> | undefined;
  #detailsDueAt = 0;

  constructor(dsn: string | undefined) {
    this.#dsn = dsn;
  }

  /** Renews `sample`, connecting first if it is time to try. Never rejects. */
  refresh(expected: Expected): Promise<void> {
    if (!this.#socket && !this.#backoff.isOver) return Promise.resolve();
    this.#refreshing ??= this.#refresh(expected).finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  /** Asks on the open connection. Undefined if there is none, or if that fails. */
  async ask<Row extends object>(sql: string): Promise<Row | undefined> {
    return (await this.#connection?.query<Row>(sql).catch(() => undefined))?.[0];
  }

  /** Disconnects, and forgets earlier failures. */
  reset(): void {
    this.#disconnect();
    this.#backoff.reset();
    this.refusal = undefined;
  }

  async #refresh(expected: Expected): Promise<void> {
    this.#socket ??= new AbortController();
    const socket = this.#socket;
    try {
      const connection = this.#connection ?? (await this.#connect(expected, socket.signal));
      const sample = await this.#takeSample(connection);
      if (socket !== this.#socket) return void connection.close();
      this.#connection = connection;
      this.sample = sample;
      this.refusal = undefined;
      this.#backoff.reset();
    } catch (error) {
      if (socket !== this.#socket) return;
      if (isRecoveryConflict(error)) return this.#disconnect();
      if (!this.#connection) this.refusal = messageOf(error);
      this.#disconnect();
      this.#backoff.fail();
    }
  }

  async #connect(expected: Expected, signal: AbortSignal): Promise<Connection> {
    const target = this.#dsn ?? expected.postmaster;
    const connection = await Connection.open(target, { signal, queryTimeoutMs: QUERY_TIMEOUT_MS });
    try {
      const [identity] = await connection.query<Identity>(IDENTITY);
      const why = identity ? mismatch(identity, expected) : "it did not say who it is";
      if (!why) return connection;
      throw new WalaheadError(
        "MIXED_CLUSTERS",
        `the server that answered is not the one in --pgdata: ${why}. ` +
          "Point --dsn at the recovering server itself, or leave it out.",
      );
    } catch (error) {
      void connection.close();
      throw error;
    }
  }

  async #takeSample(connection: Connection): Promise<ServerSample> {
    let details: ServerDetails | undefined = this.sample;
    if (!details || performance.now() >= this.#detailsDueAt) {
      [details] = await connection.query<ServerDetails>(DETAILS);
      this.#detailsDueAt = performance.now() + DETAILS_INTERVAL_MS;
    }

    const [position] = await connection.query<Position>(POSITION);
    if (!details || !position) throw new WalaheadError("SERVER", "a query returned no row.");
    const lsn = parseLsn(position.primaryLsn ?? "");
    return {
      ...details,
      streaming: position.streaming,
      primary: lsn ? { lsn, heardAt: now() - (position.silence ?? 0) } : undefined,
      inRecovery: position.inRecovery,
      replayLsn: parseLsn(position.replay ?? ""),
      receiveLsn: parseLsn(position.receive ?? ""),
    };
  }

  #disconnect(): void {
    const socket = this.#socket;
    void this.#connection?.close();
    if (socket) setTimeout(() => socket.abort(), FAREWELL_MS).unref();
    this.#socket = this.#connection = this.sample = undefined;
  }
}
