// Patroni and etcd on loopback. Each member archives to one pgBackRest repository.

import { join } from "node:path";
import pg from "pg";
import { type Child, waitFor } from "../harness/postgres/index.js";
import { freePort, Host, installation } from "./host.js";
import { configurePgBackRest } from "./pgbackrest-config.js";

const PATIENCE = { timeoutMs: 180_000, intervalMs: 250 };
const loopback = async (): Promise<string> => `127.0.0.1:${await freePort()}`;

/** Returns its address. */
export async function startEtcd(host: Host): Promise<string> {
  const [client, peer] = [await loopback(), await loopback()];
  const urls = {
    "listen-client": client,
    "advertise-client": client,
    "listen-peer": peer,
    "initial-advertise-peer": peer,
  };
  const flags = Object.entries(urls).map(([name, at]) => `--${name}-urls=http://${at}`);
  const etcd = host.start(`etcd ${flags.join(" ")} --initial-cluster=default=http://${peer}`);
  await waitFor("etcd", () => {
    if (!etcd.running) throw new Error(etcd.stderr);
    return etcd.stderr.includes("ready to serve client requests");
  });
  return client;
}

export class Member {
  readonly name: string;
  readonly host = new Host();
  readonly dataDir = join(this.host.home, "data");
  readonly #config = this.host.folder("patroni.d");
  #port = 0;
  #api = "";
  #patroni: Child | undefined;

  constructor(name: string) {
    this.name = name;
    this.host.env.PGDATA = this.dataDir;
  }

  /** Patroni merges the files of a folder, so each piece of the manual stands as it is printed. */
  configure(name: string, yaml: string): string {
    return this.host.write(`patroni.d/${name}.yml`, yaml);
  }

  async start(etcd: string, repository: string): Promise<void> {
    const { host, dataDir } = this;
    [this.#port, this.#api] = [await freePort(), await loopback()];
    const address = `127.0.0.1:${this.#port}`;
    configurePgBackRest(host, { repository, dataDir, socketFolder: host.home, port: this.#port });
    const config = {
      scope: "main",
      name: this.name,
      restapi: { listen: this.#api, connect_address: this.#api },
      etcd3: { hosts: etcd, use_proxies: true },
      watchdog: { mode: "off" },
      bootstrap: {
        dcs: { loop_wait: 2, retry_timeout: 25, ttl: 60 },
        initdb: [{ "wal-segsize": "1" }, { auth: "trust" }, "no-sync"],
      },
      postgresql: {
        listen: address,
        connect_address: address,
        data_dir: dataDir,
        bin_dir: installation.binDir,
        pgpass: join(host.home, "pgpass"),
        use_unix_socket: true,
        authentication: {
          superuser: { username: "postgres" },
          replication: { username: "copier" },
        },
        // Slow enough to start follow in the middle of it.
        basebackup: [{ "max-rate": "4M" }, { checkpoint: "fast" }, "no-sync"],
        parameters: {
          unix_socket_directories: host.home,
          archive_mode: "on",
          archive_command: "pgbackrest --stanza=main archive-push %p",
          // So that redo has pages to read.
          full_page_writes: "off",
          shared_buffers: "1MB",
          autovacuum: "off",
          fsync: "off",
        },
      },
    };
    host.env.PATRONICTL_CONFIG_FILE = this.configure("base", JSON.stringify(config));
    this.startPatroni();
  }

  startPatroni(): void {
    this.#patroni = this.host.start(`patroni ${this.#config}`);
  }

  /** It stops its server too. */
  async stopPatroni(): Promise<void> {
    await this.#patroni?.stop();
  }

  /** Patroni's and the server's, since Patroni's latest start. */
  log(): string {
    return this.#patroni?.stderr ?? "";
  }

  /** Waits until Patroni's health check for that role passes. */
  async becomes(role: "leader" | "replica"): Promise<void> {
    const passes = () =>
      fetch(`http://${this.#api}/${role === "leader" ? "primary" : role}`).then(
        ({ ok }) => ok,
        () => false,
      );
    await waitFor(`${this.name} to be a ${role}`, passes, PATIENCE).catch((cause) => {
      throw new Error(`${cause.message}:\n${this.log().slice(-4000)}`, { cause });
    });
  }

  /** The first column of the first row, if there is one. */
  async value<T = string>(text: string): Promise<T> {
    const client = new pg.Client({ host: "127.0.0.1", port: this.#port, user: "postgres" });
    await client.connect();
    try {
      return Object.values((await client.query(text)).rows[0] ?? {})[0] as T;
    } finally {
      await client.end();
    }
  }
}
