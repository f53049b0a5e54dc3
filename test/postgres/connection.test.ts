// Each case gives walahead and psql the same settings, and says where both must end up. The rules are
// libpq's, so these cover what could go wrong around it: its OpenSSL beside Node's, and passwords in
// its messages. PGHOST and PGPORT always name the suite's server, so no case can reach a default one.

import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { Connection, withConnection } from "../../lib/postgres/connection.js";
import { giveToServer } from "../harness/postgres/account.js";
import { Cluster } from "../harness/postgres/index.js";
import { Child } from "../harness/postgres/processes.js";
import { makeCertificates } from "../support/certificates.js";
import { runCli } from "../support/cli.js";
import { describeServer, disposeAfterTest } from "../support/servers.js";
import { suiteFolder } from "../support/temp.js";
import { canUse } from "../support/tools.js";

type Variables = Record<string, string>;
/** A connection string, then "user database transport" or why it is refused, then variables. */
type Case = [dsn: string, outcome: string | RegExp, variables?: Variables];

const WHO = `
  select concat_ws(' ', current_user, current_database(),
           case when ssl then 'tls' when inet_client_addr() is null then 'socket' else 'tcp' end,
           case when pg_is_in_recovery() then 'standby' end,
           nullif(current_setting('test.note', true), '')) as who
  from pg_stat_ssl where pid = pg_backend_pid()`;

const HBA = `
  local     all scram  scram-sha-256
  host      all scram  all scram-sha-256
  hostssl   all carded all cert
  local     all all    trust
  local     replication all trust
  host      all all    all trust
`;

const FILES = {
  "folder.pgpass": "{folder}:{port}:shop:scram:hush\\:@/ &",
  "home/.pg_service.conf": "[shop]\ndbname=shop\nuser=bare",
};

const TCP = "host=127.0.0.1";
const FULL = "sslmode=verify-full sslrootcert=root.crt hostaddr=127.0.0.1";
const CASES: Case[] = [
  ["shop", "postgres shop socket"],
  ["postgresql:///r%26d", "postgres r&d socket"],
  ["shop", "postgres shop socket x", { PGOPTIONS: "-c test.note=x" }],
  ["host=@{abstract}", "postgres postgres socket"],
  ["service=shop", "bare shop socket"],
  ["user=scram dbname=shop passfile=folder.pgpass", "scram shop socket"],
  ["postgresql://scram:hush%3A%40%2F%20&@127.0.0.1:{port}", "scram postgres tls"],
  [`${TCP} user=scram password='hush:@/ &' channel_binding=require`, "scram postgres tls"],
  [`${TCP} sslmode=require sslnegotiation=direct`, "postgres postgres tls"],
  [`${FULL} host=db.shop.test`, "postgres postgres tls"],
  [`${FULL} host=a.db.shop.test`, /does not match host name "a.db.shop.test"/],
  [`${FULL} host=localhost sslcrl=revoked.crl`, /certificate verify failed/],
  [
    `${TCP} user=carded sslcert=client.crt sslkey=locked.key sslpassword=hush`,
    "carded postgres tls",
  ],
  [`${TCP} port={standbyPort} sslmode=require`, /does not support SSL/],
  [
    "host={standby},{folder} port={standbyPort},{port} target_session_attrs=read-write",
    "postgres postgres socket",
  ],
  ["dbname=absent", /database "absent" does not exist/],
  ["user=scram password=hush", /password authentication failed for user "scram"/],
  ["password=so hush", /missing "=" after/],
  ["password=so hush=x", /invalid connection option/],
  [`password=so a"hush"b`, /missing/],
  ["password='hush", /unterminated/],
  ["user= password=hush", /does not exist/],
  ["postgresql://scram:hush%zz@/shop", /invalid percent-encoded/],
  ["postgresql://127.0.0.1:hush/hush@/shop", /invalid integer value/],
  ["postgresql://scram:hush@[::1/shop", /IPv6/],
  ["postgresql:///shop?password=hush&hush", /missing key/],
  ["postgress://scram:hush@localhost/shop", /does not exist/],
];

/** A listener on loopback. */
async function listen(serve?: (socket: Socket) => void) {
  const server = createServer(serve).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, port: (server.address() as AddressInfo).port };
}

async function freePort(): Promise<number> {
  const { server, port } = await listen();
  await once(server.close(), "close");
  return port;
}

describeServer(18, "connecting", (installation) => {
  if (!canUse("openssl")) return void it.skip("needs openssl, for its certificates");
  const files = suiteFolder();
  const startedIn = process.cwd();
  let primary: Cluster;
  let standby: Cluster;
  let places: Variables;
  const fill = (text: string) => text.replace(/\{(\w+)\}/g, (_, name) => places[name] as string);

  beforeAll(async () => {
    primary = await Cluster.create(installation, { segmentMb: 1 });
    writeFileSync(join(primary.dataDir, "pg_hba.conf"), HBA);
    await primary.start();
    await primary.execute(
      ...["shop", "r&d"].map((name) => `create database "${name}"`),
      "create user bare; create user carded; create user scram password 'hush:@/ &'",
    );
    standby = await primary.standby();

    makeCertificates(files);
    for (const name of ["server.crt", "server.key", "root.crt"]) {
      copyFileSync(join(files, name), join(primary.dataDir, name));
      giveToServer(join(primary.dataDir, name));
    }
    primary.configure({ ssl: true, ssl_ca_file: "root.crt", ssl_min_protocol_version: "TLSv1.3" });
    const [port, standbyPort] = [`${await freePort()}`, `${await freePort()}`];
    const { folder } = primary;
    const abstract = basename(folder);
    await primary.restart({
      args: ["-h", "127.0.0.1", "-p", port, "-k", `${folder},@${abstract}`],
    });
    await standby.start({ args: ["-h", "127.0.0.1", "-p", standbyPort] });
    places = { folder, abstract, port, standby: standby.folder, standbyPort };

    mkdirSync(join(files, "home"));
    for (const [name, text] of Object.entries(FILES)) {
      writeFileSync(join(files, name), `${fill(text)}\n`, { mode: 0o600 });
    }
    process.chdir(files);
    vi.stubEnv("WALAHEAD_LIBPQ", join(installation.binDir, "../lib/libpq.so.5"));
    addon().faultInDsn("host=");
  });
  afterEach(() => void vi.unstubAllEnvs());
  afterAll(async () => {
    process.chdir(startedIn);
    await Promise.all([primary?.dispose(), standby?.dispose()]);
  });

  /** Makes these our whole connection environment, and returns it for a child. */
  function useVariables(variables: Variables = {}): Variables {
    const env = {
      HOME: join(files, "home"),

      PGHOST: primary.folder,
      PGPORT: fill("{port}"),
      PGUSER: "postgres",
      PGDATABASE: "postgres",
      ...variables,
    };
    for (const name of Object.keys(process.env)) {
      if (/^(PG|SSL_CERT|USER$)/.test(name)) vi.stubEnv(name, undefined);
    }
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return env;
  }

  const whoAt = (dsn: string) =>
    withConnection({ dsn }, async (server) => (await server.query<{ who: string }>(WHO))[0]?.who);

  it.for(CASES)("agrees with psql on %s: %s", async ([template, outcome, variables]) => {
    const [dsn, env] = [fill(template), useVariables(variables)];
    const psql = new Child(join(installation.binDir, "psql"), ["-XAtwc", WHO, "-d", dsn], { env });
    const ours = await whoAt(dsn).catch((error: Error) => error);
    const { status, stdout, stderr } = await psql.outcome;
    if (typeof outcome === "string") {
      expect({ ours, psql: stdout.trim() }, stderr).toEqual({ ours: outcome, psql: outcome });
    } else {
      expect(ours).toMatchObject({ code: "SERVER", message: expect.stringMatching(outcome) });
      expect(inspect(ours)).not.toContain("hush");
      expect(status, stdout).toBe(2);
    }
  });

  it("gives up on a silent server for the next, or at once when told to", async () => {
    useVariables();
    const { server, port } = await listen((socket) => socket.resume());
    onTestFinished(() => void server.close());
    const dsn = fill(`host=127.0.0.1,{folder} port=${port},{port} connect_timeout=1`);
    expect(await whoAt(dsn)).toBe("postgres postgres socket");
    const signal = AbortSignal.timeout(50);
    await expect(
      Connection.open({ dsn: `${dsn} connect_timeout=0`, signal }),
    ).rejects.toMatchObject({ code: "ABORTED" });
  });

  it("gives values their types, and goes on after a query has failed", async () => {
    useVariables();
    await withConnection({ dsn: "shop" }, async (server) => {
      await expect(server.query("select 1 / 0")).rejects.toThrow("division by zero");
      const sql = "select $1::int a, 0.5::float8 b, true c, null d, 2::int8 e, $2::text f";
      expect(await server.query(sql, [7, "é'; --"])).toEqual([
        { a: 7, b: 0.5, c: true, d: null, e: "2", f: "é'; --" },
      ]);
    });
  });

  it("ends an encrypted connection when told to", async () => {
    useVariables();
    const stop = new AbortController();
    const server = await Connection.open({ dsn: `${TCP} sslmode=require`, signal: stop.signal });
    const query = server.query("select pg_sleep(60)");
    await setImmediate();
    stop.abort();
    await expect(query).rejects.toMatchObject({ code: "ABORTED" });
    server.close();
  });

  it("serves each command, with nothing on standard error", async () => {
    const env = useVariables({ PGSSLMODE: "require", PGPASSFILE: join(files, "folder.pgpass") });
    const pgdata = ["--pgdata", primary.dataDir];
    for (const args of [
      ["analyze", "--dsn", "shop", "--policy", "off"],
      ["cache", "status", ...pgdata, "--relation", "pg_class", "--dsn", "user=scram dbname=shop"],
      ["status", ...pgdata, "--dsn", "postgresql://127.0.0.1/shop?sslmode=require"],
      ["prealloc", "--via-server", "--dry-run", "--size", "4MB", "--dsn", TCP],
    ]) {
      expect(await runCli(args, { env }), args[0]).toMatchObject({ status: 0, stderr: "" });
    }
  });

  it("finds the socket in postmaster.pid, be it relative, deep or abstract", async () => {
    useVariables({ PGSSLMODE: "require", PGTARGETSESSIONATTRS: "standby", PGDATABASE: "" });
    const cluster = disposeAfterTest(await Cluster.create(installation, { segmentMb: 1 }));
    const deep = "d".repeat(90);
    mkdirSync(join(cluster.dataDir, deep));
    giveToServer(join(cluster.dataDir, deep));
    for (const folder of [".", deep, `@${basename(cluster.folder)}`]) {
      await cluster.restart({ args: ["-k", folder] });
      const [row] = await withConnection({ pgdata: cluster.dataDir }, (server) =>
        server.query("select current_setting('unix_socket_directories') as folder"),
      );
      expect(row).toEqual({ folder });
    }
  });
});
