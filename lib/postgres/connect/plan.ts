// Settles where to connect and as whom. What is given counts first, then its service, then the PG*
// variables, then the defaults.

import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { userInfo } from "node:os";
import { attempt } from "../../linux/proc.js";
import { parseConnectionString } from "./connection-string.js";
import { checkValues, type Settings, SettingsError, settingsFromEnvironment } from "./keywords.js";
import { inHome, passwordFromFile, serviceSettings } from "./user-files.js";

/** One particular server. The environment still says how to log in to it. */
export interface ServerAddress {
  host?: string;
  port?: number;
}

export interface Endpoint {
  /** A host name, an address, or a socket's folder. */
  host: string;
  /** Spares looking `host` up, which then only names the server. */
  hostaddr?: string;
  port: number;
}

export interface Plan {
  settings: Settings & { user: string; dbname: string; sslmode: string };
  endpoints: Endpoint[];
  /** The ways of logging in that the server may ask for. */
  methods: string[];
}

const METHODS = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];
const DEFAULT_PORT = 5432;

/** Its spellings. Distributions build libpq with the first, and the source's own default is /tmp. */
const defaultSocketFolder = (): [string, ...string[]] =>
  existsSync("/var/run/postgresql") ? ["/var/run/postgresql", "/run/postgresql"] : ["/tmp"];

export const isSocket = ({ host, hostaddr }: Endpoint): boolean => !hostaddr && /^[/@]/.test(host);
export const socketName = ({ host, port }: Endpoint): string => `${host}/.s.PGSQL.${port}`;

function portOf(text = ""): number {
  const port = text === "" ? DEFAULT_PORT : /^\s*\+?\d+\s*$/.test(text) ? Number(text) : 0;
  if (port < 1 || port > 65535) throw new SettingsError("port must be a number from 1 to 65535");
  return port;
}

function endpointsOf({ host, hostaddr, port, sslmode }: Settings): Endpoint[] {
  const [hosts = [], addresses = [], ports = []] = [host, hostaddr, port].map((list) =>
    list ? list.split(",") : [],
  );
  const count = addresses.length || hosts.length || 1;
  if (hosts.length > 0 && hosts.length !== count) {
    throw new SettingsError(`host lists ${hosts.length} servers, but hostaddr ${count}`);
  }
  if (ports.length > 1 && ports.length !== count) {
    throw new SettingsError(`port lists ${ports.length} servers, but host ${count}`);
  }
  return Array.from({ length: count }, (_, i) => {
    const address = addresses[i] || undefined;
    if (address && !isIP(address)) throw new SettingsError("hostaddr must be a numeric address");
    if (address && !hosts[i] && sslmode === "verify-full") {
      throw new SettingsError("sslmode=verify-full needs a host to check the certificate against");
    }
    return {
      host: hosts[i] || address || defaultSocketFolder()[0],
      hostaddr: address,
      port: portOf(ports[i] ?? ports[0]),
    };
  });
}

function allowedMethods(requireAuth: string | undefined): string[] {
  if (!requireAuth) return METHODS;
  const negated = requireAuth.startsWith("!");
  const listed = requireAuth.split(",");
  const methods = METHODS.filter((method) => listed.includes(negated ? `!${method}` : method));
  if (methods.length !== listed.length) {
    throw new SettingsError(
      `require_auth must list some of ${METHODS.join(", ")}, once each, and all or none after "!"`,
    );
  }
  return negated ? METHODS.filter((method) => !methods.includes(method)) : methods;
}

function sslModeOf(settings: Settings): string {
  const trustsSystem = settings.sslrootcert === "system";
  const { sslmode = trustsSystem ? "verify-full" : "prefer" } = settings;
  // Anyone can get a certificate from a public authority, so only the name in it proves anything.
  if (trustsSystem && sslmode !== "verify-full") {
    throw new SettingsError("sslrootcert=system needs sslmode=verify-full");
  }
  if (settings.sslnegotiation === "direct" && !/^(require|verify)/.test(sslmode)) {
    throw new SettingsError("sslnegotiation=direct needs sslmode=require or stricter");
  }
  const { ssl_min_protocol_version: min, ssl_max_protocol_version: max } = settings;
  if (max && max < (min ?? "TLSv1.2")) {
    throw new SettingsError("ssl_max_protocol_version is below ssl_min_protocol_version");
  }
  return sslmode;
}

export function planConnection(target: string | ServerAddress): Plan {
  const isAddress = typeof target !== "string";
  const given = isAddress ? { target_session_attrs: "any" } : parseConnectionString(target);
  const environment = settingsFromEnvironment();
  const { service } = { ...environment, ...given };
  const merged = {
    ...environment,
    ...(service !== undefined && serviceSettings(service)),
    ...given,
  };
  checkValues(merged);

  const user = merged.user || attempt(() => userInfo().username);
  if (!user) throw new SettingsError(`user id ${process.geteuid?.()} has no name, so give a user`);
  // Any database will do for a server that was found rather than named, and this one is usual.
  const dbname = merged.dbname || (isAddress ? "postgres" : user);
  const settings = { ...merged, user, dbname, sslmode: sslModeOf(merged) };
  if (isAddress && !target.host) throw new SettingsError("the server listens on no socket");
  return {
    settings,
    endpoints: isAddress
      ? [{ host: target.host ?? "", port: target.port ?? DEFAULT_PORT }]
      : endpointsOf(settings),
    methods: allowedMethods(settings.require_auth),
  };
}

/** Throws, saying where it looked, if there is none. */
export function passwordFor({ settings }: Plan, { host, port }: Endpoint): string {
  const { password, passfile, dbname, user } = settings;
  if (password) return password;
  const hosts = defaultSocketFolder().includes(host) ? ["localhost", host] : [host];
  return passwordFromFile(passfile || inHome(".pgpass"), [hosts, [`${port}`], [dbname], [user]]);
}
