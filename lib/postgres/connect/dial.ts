// Tries a plan's servers in turn, and each with or without TLS, as libpq does. One that cannot be
// reached, is not yet open or is of the wrong kind gives way to the next. Any other refusal is final.

import { lookup } from "node:dns/promises";
import pg from "pg";
import { messageOf, WalaheadError } from "../../core/errors.js";
import { SettingsError } from "./keywords.js";
import { logIn } from "./login.js";
import { type Endpoint, isSocket, type Plan, socketName } from "./plan.js";
import { Transport } from "./transport.js";

export interface ConnectionOptions {
  /** Destroys the socket, whatever the connection is waiting for. */
  signal?: AbortSignal;
  /** A query fails after this long. By default it may take any time. */
  queryTimeoutMs?: number;
}

/** libpq would wait for ever, which suits a person at a prompt better than a service. */
const DEFAULT_TIMEOUT_SECONDS = 5;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const LOGIN_REFUSED_CLASS = "28";
const CANNOT_CONNECT_NOW = "57P03";

/** Whether each try, in order, uses TLS. The stricter modes have the one try with it. */
const TRIES: Record<string, boolean[]> = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
};

const SESSION_KINDS = `
  select case when pg_catalog.pg_is_in_recovery() then 'standby' else 'primary' end as role,
         case pg_catalog.current_setting('transaction_read_only')
           when 'on' then 'read-only' else 'read-write' end as access`;

/** A failure after which the next server is tried. */
class Unavailable extends Error {}

function shuffled<T>(items: T[]): T[] {
  const drawn = items.map((item) => ({ item, lot: Math.random() }));
  return drawn.sort((a, b) => a.lot - b.lot).map(({ item }) => item);
}

function describe(endpoint: Endpoint): string {
  const { host, hostaddr = host, port } = endpoint;
  if (isSocket(endpoint)) return socketName(endpoint);
  return `${host}${hostaddr === host ? "" : ` (${hostaddr})`}, port ${port}`;
}

async function requireKind(client: pg.Client, wanted: string): Promise<void> {
  if (wanted === "any") return;
  const kinds = Object.values((await client.query(SESSION_KINDS)).rows[0]);
  if (kinds.includes(wanted)) return;
  await client.end();
  throw new Unavailable(`target_session_attrs wants ${wanted}, and it is ${kinds.join(", ")}`);
}

class Dialer {
  readonly #plan: Plan;
  readonly #options: ConnectionOptions;
  readonly #complaints = new Set<string>();
  #serverError: pg.DatabaseError | undefined;

  constructor(plan: Plan, options: ConnectionOptions) {
    this.#plan = plan;
    this.#options = options;
  }

  async dial(): Promise<pg.Client> {
    const { target_session_attrs: kind = "any" } = this.#plan.settings;
    for (const wanted of kind === "prefer-standby" ? ["standby", "any"] : [kind]) {
      for await (const endpoint of this.#addresses()) {
        try {
          return await this.#tryInTime(endpoint, wanted);
        } catch (error) {
          this.#note(endpoint, error);
          if (!(error instanceof Unavailable) || this.#options.signal?.aborted)
            throw this.#failure();
        }
      }
    }
    throw this.#failure();
  }

  /** A name is looked up only when its turn comes. */
  async *#addresses(): AsyncGenerator<Endpoint> {
    const { settings, endpoints } = this.#plan;
    const ordered = <T>(items: T[]) =>
      settings.load_balance_hosts === "random" ? shuffled(items) : items;
    for (const endpoint of ordered(endpoints)) {
      if (isSocket(endpoint) || endpoint.hostaddr) {
        yield endpoint;
        continue;
      }
      const found = await lookup(endpoint.host, { all: true }).catch((error) => {
        this.#note(endpoint, `the name could not be looked up (${error.code})`);
        return [];
      });
      for (const { address } of ordered(found)) yield { ...endpoint, hostaddr: address };
    }
  }

  async #tryInTime(endpoint: Endpoint, wanted: string): Promise<pg.Client> {
    const seconds = Number(this.#plan.settings.connect_timeout ?? DEFAULT_TIMEOUT_SECONDS);
    const late = new AbortController();
    const timer =
      seconds > 0
        ? setTimeout(() => late.abort(), Math.min(seconds * 1000, LONGEST_TIMER_MS))
        : undefined;
    const signals = [late.signal, this.#options.signal ?? []].flat();
    try {
      return await this.#tryEncryptions(endpoint, wanted, signals);
    } catch (error) {
      if (!late.signal.aborted) throw error;
      throw new Unavailable(`there was no answer in ${seconds} s (connect_timeout)`);
    } finally {
      clearTimeout(timer);
    }
  }

  async #tryEncryptions(endpoint: Endpoint, wanted: string, signals: AbortSignal[]) {
    const { settings } = this.#plan;
    const tries = isSocket(endpoint) ? [false] : [...(TRIES[settings.sslmode] ?? [true])];
    for (;;) {
      const transport = await Transport.open(endpoint, settings, signals).catch((error) => {
        throw error instanceof SettingsError ? error : new Unavailable(messageOf(error));
      });
      let negotiated = false;
      try {
        await this.#negotiate(transport, endpoint, tries);
        negotiated = true;
        const { queryTimeoutMs } = this.#options;
        const client = await logIn(transport.socket, this.#plan, endpoint, queryTimeoutMs);
        await requireKind(client, wanted);
        return client;
      } catch (error) {
        transport.socket.destroy();
        const isServers = error instanceof pg.DatabaseError;
        if (isServers) this.#serverError = error;
        if (isServers && error.code === CANNOT_CONNECT_NOW) throw new Unavailable(error.message);
        // pg_hba.conf may take the other kind of connection, and a handshake may fail.
        const otherMayWork = isServers
          ? error.code?.startsWith(LOGIN_REFUSED_CLASS)
          : !negotiated && !(error instanceof SettingsError);
        if (tries.length === 0 || !otherMayWork || signals.some((each) => each.aborted))
          throw error;
        this.#note(endpoint, error);
      }
    }
  }

  /** Takes the next of `tries` off the list, and the one after it if the server has no TLS. */
  async #negotiate(transport: Transport, { host }: Endpoint, tries: boolean[]): Promise<void> {
    const { settings } = this.#plan;
    if (!tries.shift()) return;
    if (settings.sslnegotiation === "direct" || (await transport.offerTls())) {
      await transport.startTls(host, settings);
    } else if (tries.shift() !== false) {
      throw new Error(`it has no TLS, and sslmode is ${settings.sslmode}`);
    }
  }

  #note(endpoint: Endpoint, error: unknown): void {
    // OpenSSL's messages bury their reason among source positions.
    const { library, reason } = error as { library?: string; reason?: string };
    const why = library && reason ? `TLS failed (${reason})` : messageOf(error).trim();
    this.#complaints.add(`${describe(endpoint)}: ${why}`);
  }

  #failure(): WalaheadError {
    return new WalaheadError(
      "SERVER",
      `could not connect to ${[...this.#complaints].join("; nor to ")}. ` +
        "Check --dsn, and that the server is running.",
      { cause: this.#serverError },
    );
  }
}

export function dial(plan: Plan, options: ConnectionOptions): Promise<pg.Client> {
  return new Dialer(plan, options).dial();
}
