// The connection settings of libpq 18, and what walahead can do about each.

interface Rule {
  /** The environment variable that supplies it. */
  variable?: string;
  /** The values that are honoured, where not every one is. */
  choices?: readonly string[];
  /** Why any other value is refused, although libpq might take it. */
  lacking?: string;
  integer?: true;
  secret?: true;
}

const TLS_VERSIONS = ["", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const NO_SCRAM_KEYS: Rule = { choices: [""], lacking: "logs in by password only", secret: true };

const RULES = {
  service: { variable: "PGSERVICE" },
  host: { variable: "PGHOST" },
  hostaddr: { variable: "PGHOSTADDR" },
  port: { variable: "PGPORT" },
  dbname: { variable: "PGDATABASE" },
  user: { variable: "PGUSER" },
  password: { variable: "PGPASSWORD", secret: true },
  passfile: { variable: "PGPASSFILE" },
  options: { variable: "PGOPTIONS" },
  application_name: { variable: "PGAPPNAME" },
  fallback_application_name: {},
  connect_timeout: { variable: "PGCONNECT_TIMEOUT", integer: true },
  keepalives: { integer: true },
  keepalives_idle: { integer: true },
  target_session_attrs: {
    variable: "PGTARGETSESSIONATTRS",
    choices: ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"],
  },
  load_balance_hosts: { variable: "PGLOADBALANCEHOSTS", choices: ["disable", "random"] },

  requirepeer: { variable: "PGREQUIREPEER" },
  require_auth: { variable: "PGREQUIREAUTH" },
  channel_binding: { variable: "PGCHANNELBINDING", choices: ["disable", "prefer", "require"] },
  sslmode: {
    variable: "PGSSLMODE",
    choices: ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"],
  },
  sslnegotiation: { variable: "PGSSLNEGOTIATION", choices: ["postgres", "direct"] },
  sslrootcert: { variable: "PGSSLROOTCERT" },
  sslcrl: { variable: "PGSSLCRL" },
  sslcrldir: { variable: "PGSSLCRLDIR" },
  sslcert: { variable: "PGSSLCERT" },
  sslkey: { variable: "PGSSLKEY" },
  sslpassword: { secret: true },
  sslsni: { variable: "PGSSLSNI" },
  ssl_min_protocol_version: { variable: "PGSSLMINPROTOCOLVERSION", choices: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: "PGSSLMAXPROTOCOLVERSION", choices: TLS_VERSIONS },

  // These can demand what walahead cannot give.
  sslcertmode: {
    variable: "PGSSLCERTMODE",
    choices: ["disable", "allow"],
    lacking: "cannot tell whether the server asked for a certificate",
  },
  gssencmode: {
    variable: "PGGSSENCMODE",
    choices: ["disable", "prefer"],
    lacking: "has no GSSAPI",
  },
  min_protocol_version: {
    variable: "PGMINPROTOCOLVERSION",
    choices: ["3.0"],
    lacking: "speaks only protocol 3.0",
  },
  replication: { choices: ["", "0", "false", "off", "no"], lacking: "needs an ordinary session" },
  scram_client_key: NO_SCRAM_KEYS,
  scram_server_key: NO_SCRAM_KEYS,

  // These have no effect. They tune, or belong to a way of logging in that is refused when met.
  client_encoding: {},
  keepalives_interval: { integer: true },
  keepalives_count: { integer: true },
  tcp_user_timeout: { integer: true },
  max_protocol_version: {},
  sslcompression: {},
  sslkeylogfile: {},
  krbsrvname: {},
  gsslib: {},
  gssdelegation: {},
  oauth_issuer: {},
  oauth_client_id: {},
  oauth_client_secret: { secret: true },
  oauth_scope: {},
} satisfies Record<string, Rule>;

export type Keyword = keyof typeof RULES;
/** An empty value means the default, but keeps a service or a variable from supplying another. */
export type Settings = Partial<Record<Keyword, string>>;

/** Settings that no attempt could succeed with. The message never holds a password. */
export class SettingsError extends Error {}

export const isKeyword = (word: string): word is Keyword => Object.hasOwn(RULES, word);
const ruleOf = (keyword: Keyword): Rule => RULES[keyword];
export const isSecret = (keyword: Keyword): boolean => ruleOf(keyword).secret ?? false;

export function settingsFromEnvironment(): Settings {
  const settings: Settings = process.env.PGREQUIRESSL?.[0] === "1" ? { sslmode: "require" } : {};
  for (const keyword of Object.keys(RULES) as Keyword[]) {
    const { variable } = ruleOf(keyword);
    const value = variable && process.env[variable];
    if (value !== undefined) settings[keyword] = value;
  }
  return settings;
}

/** A slip such as `user= password=x` puts a password where the server's errors would repeat it. */
const STRAY_PASSWORD = /password\s*=|:\/\/.*@|^[^/]*:.*@.*[:/]/i;

export function checkValues(settings: Settings): void {
  for (const [keyword, value] of Object.entries(settings) as [Keyword, string][]) {
    const { choices, lacking, integer, secret } = ruleOf(keyword);
    if (!secret && keyword !== "options" && STRAY_PASSWORD.test(value)) {
      throw new SettingsError(`the value of ${keyword} looks like part of a connection string`);
    }
    if (integer && !/^\s*[-+]?\d{1,9}\s*$/.test(value)) {
      throw new SettingsError(`${keyword} must be a whole number of up to 9 digits`);
    }
    if (choices && !choices.includes(value)) {
      const wanted = choices.filter(Boolean).join(", ");
      const rule = wanted ? `must be one of ${wanted}` : "cannot be used";
      throw new SettingsError(`${keyword} ${rule}${lacking ? `, since walahead ${lacking}` : ""}`);
    }
  }
}
