// Logs in over an open socket. node-postgres speaks the protocol, but is left nothing to decide.

import type { Socket } from "node:net";
import pg from "pg";
import { messageOf } from "../../core/errors.js";
import { type Endpoint, type Plan, passwordFor } from "./plan.js";

/** node-postgres's events for the server's requests, and require_auth's names for them. */
const REQUESTS = {
  authenticationCleartextPassword: "password",
  authenticationMD5Password: "md5",
  authenticationSASL: "scram-sha-256",
};

/** Makes an open socket pass for the new one that node-postgres expects. */
function lend(socket: Socket): Socket {
  const emit = socket.emit.bind(socket);
  return Object.assign(socket, {
    connect: () => process.nextTick(emit, "connect"),
    // Its parser throws from a listener at a message that it does not know, ending the process.
    emit(event: string, ...values: unknown[]): boolean {
      try {
        return emit(event, ...values);
      } catch (error) {
        if (event !== "data") throw error;
        const isLogin = messageOf(error).startsWith("Unknown authentication");
        const why = isLogin ? "it asks for GSSAPI or SSPI, which walahead lacks" : messageOf(error);
        socket.destroy(new Error(why));
        return true;
      }
    },
  });
}

/** Follows a login, to hold it to require_auth and channel_binding. */
class LoginCheck {
  readonly #plan: Plan;
  #method = "none";
  #bindsChannel = false;
  #serverIsProved = false;

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  watch(connection: pg.Connection, canBind: boolean): void {
    for (const [event, method] of Object.entries(REQUESTS)) {
      connection.on(event, ({ mechanisms }: { mechanisms?: string[] }) => {
        this.#method = mechanisms?.includes("OAUTHBEARER") ? "oauth" : method;
        this.#bindsChannel = canBind && (mechanisms?.includes("SCRAM-SHA-256-PLUS") ?? false);
        // This listener runs first, and `lend` turns its refusal into the connection's error.
        this.#requireMethodAllowed();
      });
    }
    // node-postgres checks the proof, but would not miss one that never came.
    connection.on("authenticationSASLFinal", () => {
      this.#serverIsProved = true;
    });
  }

  #requireMethodAllowed(): void {
    const { methods, settings } = this.#plan;
    if (!methods.includes(this.#method)) {
      throw new Error(`require_auth does not allow the server's way to log in, "${this.#method}"`);
    }
    if (settings.channel_binding === "require" && !this.#bindsChannel) {
      throw new Error("channel_binding=require needs SCRAM over TLS, which was not offered");
    }
    if (this.#method === "oauth") throw new Error("it asks for OAuth, which walahead lacks");
  }

  requireFinished(): void {
    this.#requireMethodAllowed();
    if (this.#method === "scram-sha-256" && !this.#serverIsProved) {
      throw new Error("it did not prove that it knows the password");
    }
  }
}

export async function logIn(
  socket: Socket,
  plan: Plan,
  endpoint: Endpoint,
  queryTimeoutMs: number | undefined,
): Promise<pg.Client> {
  const { settings } = plan;
  const check = new LoginCheck(plan);
  const canBind = "encrypted" in socket && settings.channel_binding !== "disable";
  const config = {
    stream: () => lend(socket),
    ssl: false,
    sslnegotiation: "postgres" as const,
    enableChannelBinding: canBind,
    user: settings.user,
    database: settings.dbname,
    // For an empty value, node-postgres would take the variable that it was meant to override.
    options: settings.options || (process.env.PGOPTIONS && " "),
    application_name: settings.application_name || settings.fallback_application_name || "walahead",
    query_timeout: queryTimeoutMs,
    password: () => passwordFor(plan, endpoint),
  };
  const client = new pg.Client(config);
  // Without a listener, a connection that breaks while idle would end the process.
  client.on("error", () => {});
  check.watch(client.connection, canBind);
  await client.connect();
  check.requireFinished();
  return client;
}
