// A real Prometheus on loopback, with the manual's configuration and the shipped rules.

import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { waitFor } from "../harness/postgres/index.js";
import { freePort, type Host } from "./host.js";
import { MONITORING } from "./manual.js";

export interface Series {
  metric: Record<string, string>;
  values: [seconds: number, value: string][];
}

export class Prometheus {
  readonly #url: string;
  readonly #startedAt = Date.now() / 1000;

  private constructor(port: number) {
    this.#url = `http://127.0.0.1:${port}`;
  }

  static async start(host: Host, config: string): Promise<Prometheus> {
    const port = await freePort();
    copyFileSync(join(MONITORING, "walahead-alerts.yml"), join(host.home, "walahead-alerts.yml"));
    const file = host.write("prometheus.yml", "global: { evaluation_interval: 1s }", config);
    await host.run(`promtool check config ${file}`);
    const child = host.start(
      `prometheus --config.file=${file} --storage.tsdb.path=tsdb --web.listen-address=127.0.0.1:${port}`,
    );
    await waitFor("Prometheus", () => {
      if (!child.running) throw new Error(child.stderr);
      return child.stderr.includes("ready to receive web requests");
    });
    return new Prometheus(port);
  }

  async get<Data>(path: string, parameters: Record<string, string> = {}): Promise<Data> {
    const response = await fetch(`${this.#url}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    const { data, error } = (await response.json()) as { data: Data; error?: string };
    if (error) throw new Error(`${JSON.stringify(parameters)}: ${error}`);
    return data;
  }

  /** A query's values at each second since the start. */
  async history(query: string): Promise<Series[]> {
    const range = { start: String(this.#startedAt), end: String(Date.now() / 1000), step: "1" };
    return (await this.get<{ result: Series[] }>("query_range", { query, ...range })).result;
  }

  /** Waits until the query gives something. */
  async sees(query: string): Promise<void> {
    const gives = async () => (await this.get<{ result: [] }>("query", { query })).result.length;
    await waitFor(query, gives, { intervalMs: 250 });
  }
}
