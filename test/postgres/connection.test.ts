// Each case gives walahead and psql the same settings, and says where both must end up. PGHOST and
// PGPORT always name the suite's server, so no case can reach a default one.

import { once } from "node:events";
import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { userInfo } from "node:os";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { Connection, type ServerAddress, withConnection } from "../../lib/postgres/connection.js";
import { readPostmaster } from "../../lib/postgres/postmaster.js";
import { giveToServer } from "../harness/postgres/account.js";
import { Cluster } from "../harness/postgres/index.js";
import { Child, run } from "../harness/postgres/processes.js";
import { makeCertificates } from "../support/certificates.js";
import { runCli } from "../support/cli.js";
import { describeServer, disposeAfterTest } from "../support/servers.js";
import { suiteFolder } from "../support/temp.js";

type Variables = Record<string, string>;
/** A connection string, then "user database transport" or why it is refused, then variables. */
type Case = [dsn: string, outcome: string | RegExp, variables?: Variables];

const ME = userInfo().username;
const WHO = `
  select concat_ws(' ', current_user, current_database(),
           case when ssl then 'tls' when inet_client_addr() is null then 'socket' else 'tcp' end,
           case when pg_is_in_recovery() then 'standby' end,
           nullif(current_setting('test.note', true), '')) as who
  from pg_stat_ssl where pid = pg_backend_pid()`;

const HBA = `
  local     all scram  scram-sha-256
  host      all scram  all scram-sha-256
  host      all clear  all password
  host      all hashed all md5
  host      all ticket all gss
  hostssl   all carded all cert
  hostssl   all bare   all reject
  hostnossl all sealed all reject
  local     all all    trust
  local     replication all trust
  host      all all    all trust
`;

const FILES = {
  "folder.pgpass":
    "# comment\n*:*:*:other:no\n{folder}:{port}:shop:scram:hush\\:@/ &\r\n*:*:*:*:no",
  "localhost.pgpass": "localhost:*:*:scram:hush\\:@/ &:ignored",
  "home/.pgpass": "*:*:*:clear:hush",
  "home/.pg_service.conf":
    "[other]\nnonsense\n[shop]\n # comment\ndbname=shop\nuser=bare\nuser=no\n[last]\nport=1",
  "etc/pg_service.conf": "[shop]\ndbname=no\n[site]\ndbname=r&d\nhost=127.0.0.1",
  "broken.conf": "[shop]\npassword = hush",
};

const STRINGS: Case[] = [
  ["shop", "postgres shop socket"],
  ["a b", "postgres a b socket"],
  ["postgresql://", "postgres postgres socket"],
  ["postgresql://", `${ME} ${ME} socket`, { PGUSER: "", PGDATABASE: "", USER: "bare" }],
  ["postgres:///postgres?dbname=shop", "postgres shop socket"],
  ["postgresql:///r%26d", "postgres r&d socket"],
  ["postgresql://?dbname=r%26d&user=bare&", "bare r&d socket"],
  ["postgresql://?dbname=a+b", /"a\+b" does not exist/],
  ["postgresql://bare@{encoded}:{port}/shop", "bare shop socket"],
  ["postgresql://:{port}/shop?host={folder}", "postgres shop socket"],
  ["postgresql://scram:hush%3A%40%2F%20&@127.0.0.1:{port}", "scram postgres tls"],
  ["postgresql://127.0.0.1/shop?ssl=true", "postgres shop tls", { PGSSLMODE: "disable" }],
  ["postgresql://[::ffff:127.0.0.1]:{port}/shop", "postgres shop tls"],
  ["postgresql://?options=-c%20test.note%3Dx", "postgres postgres socket x"],
  ["postgresql:///shop?colour=red", /"colour" is not a connection setting/],
  ["postgresql:///shop?user", /needs one "="/],
  ["postgresql://scram:hush%zz@/shop", /encodes no character/],
  ["postgresql://scram:hush/hush@/shop", /ambiguous/],
  ["host={folder} user = bare  dbname='a b' ", "bare a b socket"],
  ["dbname=no dbname=a\\ b", "postgres a b socket"],
  ["dbname='it\\'s'user=bare", "bare it's socket"],
  ["user=bare dbname=''", /database "bare" does not exist/],
  ["options=''", "postgres postgres socket", { PGOPTIONS: "-c test.note=x" }],
  ["shop", "postgres shop socket x", { PGOPTIONS: "-c test.note=x" }],
  ["host=@{abstract}", "postgres postgres socket"],
  ["password=so hush", /no keyword=value at character 13/],
  ["password=so hush=x", /what follows the password/],
  ["password='hush", /no keyword=value at character 1;/],
  ["user= password=hush", /value of user looks like part/],
  ["postgress://scram:hush@localhost/shop", /value of dbname looks like part/],
  ["port=hush", /port must be a number from 1 to 65535/],
  ["connect_timeout=soon", /connect_timeout must be a whole number/],
];

const SERVICES: Case[] = [
  ["service=shop", "bare shop socket"],
  ["user=postgres", "postgres shop socket", { PGSERVICE: "shop" }],
  ["postgresql://?service=site", "postgres r&d tls"],
  ["service=absent", /service "absent" is in none of/],
  ["service=shop", /line 2 of broken.conf/, { PGSERVICEFILE: "broken.conf" }],
  ["service=shop", /service file cannot be read/, { PGSERVICEFILE: "absent" }],
];

const LOGINS: Case[] = [
  ["user=scram password='hush:@/ &'", "scram postgres socket", { PGPASSWORD: "no" }],
  ["user=scram", "scram postgres socket", { PGPASSWORD: "hush:@/ &" }],
  ["user=scram password=hush", /password authentication failed/],
  ["user=scram", /wants a password, and \S+.pgpass has none for /],
  ["user=scram dbname=shop passfile=folder.pgpass", "scram shop socket"],
  ["user=scram dbname=r&d passfile=folder.pgpass", /authentication failed/],
  ["user=scram", /has none/, { PGPASSFILE: "localhost.pgpass" }],
  ["user=scram host=localhost", "scram postgres tls", { PGPASSFILE: "localhost.pgpass" }],
  ["user=clear host=127.0.0.1", "clear postgres tls"],
  ["user=clear host=127.0.0.1 passfile=open.pgpass", /chmod 600/],
  ["user=hashed host=127.0.0.1 password=hush require_auth=md5", "hashed postgres tls"],
  ["user=clear host=127.0.0.1 require_auth=!password", /require_auth .* "password"/],
  ["require_auth=scram-sha-256", /require_auth .* "none"/],
  ["require_auth=md5,none", "postgres postgres socket"],
  ["require_auth=md5,!none", /require_auth must list/],
  [
    "user=scram host=localhost passfile=localhost.pgpass channel_binding=require",
    "scram postgres tls",
  ],
  ["user=scram password='hush:@/ &' channel_binding=require", /channel_binding=require/],
  ["host=127.0.0.1 channel_binding=require", /channel_binding=require/],
  ["requirepeer={owner}", "postgres postgres socket"],
  ["requirepeer=impostor", /requirepeer is impostor, but the server runs as/],
  ["user=ticket host=127.0.0.1", /asks for GSSAPI/],
  ["host=127.0.0.1 gssencmode=require", /gssencmode must be .* no GSSAPI/],
];

const TCP = "host=127.0.0.1";
const FULL = "sslmode=verify-full sslrootcert=root.crt hostaddr=127.0.0.1";
const PLAIN = "host=127.0.0.1 port={standbyPort}";
const TLS: Case[] = [
  ["shop", "postgres shop socket", { PGSSLMODE: "require" }],
  ["sslmode=verify-full", "postgres postgres socket"],
  ["shop", /sslmode must be one of/, { PGSSLMODE: "no-verify" }],
  [`${TCP} sslmode=disable`, "postgres postgres tcp"],
  [`${TCP} sslmode=disable user=sealed`, /pg_hba.conf rejects/],
  [`${TCP} sslmode=allow`, "postgres postgres tcp"],
  [`${TCP} sslmode=allow user=sealed`, "sealed postgres tls"],
  [`${TCP} user=bare`, "bare postgres tcp"],
  [`${TCP} sslrootcert=stranger.crt`, "postgres postgres tcp"],
  [`${TCP} sslmode=require`, "postgres postgres tls"],
  [`${TCP} sslmode=require user=bare`, /pg_hba.conf rejects/],
  [`${TCP} sslmode=require sslrootcert=stranger.crt`, /certificate/],
  [`${TCP} sslmode=require sslnegotiation=direct`, "postgres postgres tls"],
  [`${TCP} sslnegotiation=direct`, /needs sslmode=require/],
  [`${TCP} sslmode=require ssl_max_protocol_version=TLSv1.2`, /TLS failed \(.*protocol version\)/],
  [PLAIN, "postgres postgres tcp standby"],
  [`${PLAIN} sslmode=require`, /it has no TLS/],
  [PLAIN, /it has no TLS/, { PGREQUIRESSL: "1" }],
  [`${TCP} sslmode=verify-ca`, /needs a root certificate/],
  [`${FULL} host=db.test sslmode=verify-ca`, "postgres postgres tls"],
  [`${FULL} host=localhost sslrootcert=stranger.crt`, /certificate/],
  [`${FULL} host=localhost`, "postgres postgres tls"],
  [`${FULL} host=127.0.0.1`, "postgres postgres tls"],
  [`${FULL} host=db.shop.test`, "postgres postgres tls"],
  [`${FULL} host=a.db.shop.test`, /not for "a.db.shop.test"/],
  [`${FULL} host=''`, /needs a host/],
  [`${FULL} host=localhost sslcrl=clean.crl`, "postgres postgres tls"],
  [`${FULL} host=localhost sslcrl=revoked.crl`, /revoked/],
  [`${FULL} host=localhost sslcrldir=crls`, /revoked/],
  ["host=localhost sslrootcert=system", "postgres postgres tls", { SSL_CERT_FILE: "root.crt" }],
  ["host=localhost sslrootcert=system", /certificate/],
  ["host=localhost sslrootcert=system sslmode=require", /needs sslmode=verify-full/],
  [`${TCP} user=carded sslcert=client.crt sslkey=client.key`, "carded postgres tls"],
  [
    `${TCP} user=carded sslcert=client.crt sslkey=locked.key sslpassword=hush`,
    "carded postgres tls",
  ],
  [`${TCP} user=carded sslmode=require sslcert=client.crt sslkey=open.key`, /chmod 600/],
  [`${TCP} sslmode=require sslcert=client.crt sslkey=locked.key sslpassword=no`, /bad decrypt/],
  [`${TCP} user=carded sslmode=require`, /valid client certificate/],
];

const BOTH = "host={standby},{folder} port={standbyPort},{port}";
const SEVERAL: Case[] = [
  ["host={files},{folder}", "postgres postgres socket"],
  ["postgresql://127.0.0.1:{standbyPort},{encoded}:{port}/shop", "postgres shop tcp standby"],
  [`${BOTH} target_session_attrs=read-write`, "postgres postgres socket"],
  [`${BOTH} target_session_attrs=read-only`, "postgres postgres socket standby"],
  [`${BOTH} target_session_attrs=primary load_balance_hosts=random`, "postgres postgres socket"],
  ["target_session_attrs=prefer-standby", "postgres postgres socket"],
  ["target_session_attrs=standby", /wants standby, and it is primary/],
  ["host=127.0.0.1,{standby} port={port},{standbyPort} user=clear password=no", /failed/],
  ["host=127.0.0.1,{folder} port={standbyPort},{port} sslmode=require", /it has no TLS/],
  ["host={folder},{folder},{folder} port={port},{port}", /port lists 2 servers, but host 3/],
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
      ...["shop", "r&d", "a b", "it's"].map((name) => `create database "${name}"`),
      "create user bare; create user sealed; create user carded; create user ticket",
      "create user scram password 'hush:@/ &'; create user clear password 'hush'",
      "set password_encryption = md5; create user hashed password 'hush'",
      ...(ME === "postgres" ? [] : [`create user "${ME}"`, `create database "${ME}"`]),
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
    const owner = (await run("stat", ["-c", "%U", primary.dataDir])).trim();
    const encoded = encodeURIComponent(folder);
    places = {
      files,
      folder,
      encoded,
      abstract,
      port,
      standby: standby.folder,
      standbyPort,
      owner,
    };

    for (const name of ["home", "etc", "crls"]) mkdirSync(join(files, name));
    for (const [name, text] of Object.entries(FILES)) {
      writeFileSync(join(files, name), `${fill(text)}\n`, { mode: 0o600 });
    }
    process.chdir(files);
    for (const [from, to] of Object.entries({
      "home/.pgpass": "open.pgpass",
      "client.key": "open.key",
    })) {
      copyFileSync(from, to);
      chmodSync(to, 0o644);
    }
    copyFileSync("revoked.crl", "crls/revoked.crl");
    await run("openssl", ["rehash", "crls"]);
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
      PGSYSCONFDIR: join(files, "etc"),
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

  const whoAt = (target: string | ServerAddress) =>
    withConnection(target, async (server) => (await server.query<{ who: string }>(WHO))[0]?.who);

  const cases = [...STRINGS, ...SERVICES, ...LOGINS, ...TLS, ...SEVERAL];
  it.for(cases)("agrees with psql on %s: %s", async ([template, outcome, variables]) => {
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

  it.for([
    "sslcertmode=require",
    "min_protocol_version=3.2",
    "replication=database",
    "scram_client_key=hush",
    "sslcrl=absent host=127.0.0.1 sslrootcert=root.crt",
  ])("refuses %s by name", async (dsn) => {
    useVariables();
    await expect(whoAt(dsn)).rejects.toThrow(dsn.split("=")[0]);
  });

  it("gives up on a silent server for the next, or at once when told to", async () => {
    useVariables();
    const { server, port } = await listen((socket) => socket.resume());
    onTestFinished(() => void server.close());
    const dsn = fill(`host=127.0.0.1,{folder} port=${port},{port} connect_timeout=1`);
    expect(await whoAt(dsn)).toBe("postgres postgres socket");
    const signal = AbortSignal.timeout(50);
    await expect(Connection.open(`${dsn} connect_timeout=0`, { signal })).rejects.toThrow(/abort/);
  });

  it("says so when what listens is not PostgreSQL", async () => {
    useVariables();
    const { server, port } = await listen((socket) => socket.resume().end("HTTP/1.1 400\r\n\r\n"));
    onTestFinished(() => void server.close());
    await expect(whoAt(`${TCP} port=${port}`)).rejects.toThrow("as PostgreSQL does");
  });

  it("answers queries that are asked at once in order, and without a warning", async () => {
    useVariables();
    const warn = vi.spyOn(process, "emitWarning");
    onTestFinished(() => warn.mockRestore());
    const answers = await withConnection("shop", (server) =>
      Promise.all([1, 0, 2].map((n) => server.query(`select 2 / ${n} as n`).catch(() => "failed"))),
    );
    expect(answers).toEqual([[{ n: 2 }], "failed", [{ n: 1 }]]);
    expect(warn).not.toHaveBeenCalled();
  });

  it("ends an encrypted connection when told to", async () => {
    useVariables();
    const stop = new AbortController();
    const server = await Connection.open(`${TCP} sslmode=require`, { signal: stop.signal });
    const query = server.query("select pg_sleep(60)");
    await setImmediate();
    stop.abort();
    await expect(query).rejects.toMatchObject({ code: "SERVER" });
    await server.close();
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
      const postmaster = readPostmaster(cluster.dataDir) as ServerAddress;
      const [row] = await withConnection(postmaster, (server) =>
        server.query("select current_setting('unix_socket_directories') as folder"),
      );
      expect(row).toEqual({ folder });
    }
  });
});
