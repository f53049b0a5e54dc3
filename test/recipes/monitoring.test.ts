// Prometheus scrapes `follow` through a bad day: a lagging standby, a lost primary and a restore.
// Then the alerts and the dashboard are held against what it has seen.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { signalRecovery, waitUntilOpen } from "../harness/postgres/archives.js";
import { Cluster, copyForServer, run } from "../harness/postgres/index.js";
import {
  commitSomething,
  contentsOf,
  evictFile,
  fileOf,
  touchEveryPage,
} from "../support/following.js";
import { makeSource, type Source } from "../support/restoring.js";
import { disposeAfterTest } from "../support/servers.js";
import { freePort, Host, installation } from "./host.js";
import { adapted, MONITORING, recipes, restoreSetting, section } from "./manual.js";
import { Prometheus } from "./prometheus-server.js";

interface Rule {
  name: string;
  query: string;
  health: string;
  duration: number;
  labels: { severity: string };
}

const { config } = recipes("docs/recipes.md", "Prometheus", "config");
const lagging = recipes("docs/follow.md", "My standby is lagging", "prefetchOff");
const dashboard = JSON.parse(readFileSync(join(MONITORING, "walahead-dashboard.json"), "utf8"));
const queries: [title: string, query: string][] = dashboard.panels.flatMap(
  (panel: { title: string; targets?: { expr: string }[] }) =>
    (panel.targets ?? []).map(({ expr }) => [panel.title, expr]),
);

const host = new Host();
const [standbyPort, restorePort] = [await freePort(), await freePort()];
const targets = [standbyPort, restorePort].map((port) => `127.0.0.1:${port}`);
let source: Source;
let prometheus: Prometheus;

const follow = (pgdata: string, port: number, flags = "") =>
  host.start(`walahead follow --pgdata ${pgdata} --metrics-port ${port} ${flags}`);
const alerts = (name: string, target: string) =>
  prometheus.sees(`ALERTS{alertname="${name}", instance="${target}"}`);

async function rules(): Promise<Rule[]> {
  const { groups } = await prometheus.get<{ groups: { rules: Rule[] }[] }>("rules");
  return groups.flatMap((group) => group.rules);
}

beforeAll(async () => {
  source = await makeSource(installation);
  const changes = { "db1:9931": targets[0], "db2:9931": targets[1], "15s": "1s" };
  prometheus = await Prometheus.start(host, adapted(config, changes));
});

afterAll(async () => {
  await host.dispose();
  await source?.dispose();
});

it("has rules that promtool accepts, and that fire when they should", async () => {
  const { env } = host;
  await run(
    "promtool",
    ["check", "rules", "--lint-fatal", "walahead-alerts.yml", "walahead-backup-alerts.yml"],
    {
      env,
      cwd: MONITORING,
    },
  );
  await run("promtool", ["test", "rules", join(import.meta.dirname, "alerts.test.yml")], { env });
});

it("sees a restore from an empty folder to an open server", async () => {
  await alerts("WalaheadFollowDown", targets[1]);
  const restored = disposeAfterTest(Cluster.attach(installation, join(host.home, "restored")));
  follow(restored.dataDir, restorePort);
  await alerts("WalaheadNoDataDirectory", targets[1]);
  await copyForServer(source.base, restored.dataDir);
  await alerts("WalaheadServerStopped", targets[1]);

  // An archive so slow that the restore lasts for many scrapes.
  const changes = { "cp /archive": `sleep 2; cp ${source.archive}`, " %f ": " --jobs 3 %f " };
  host.write("setting", adapted(restoreSetting("Files"), changes));
  await host.run(`cat setting >> ${restored.dataDir}/postgresql.auto.conf`);
  signalRecovery(restored, "recovery");
  await restored.start({ env: host.env });
  await restored.sql("select pg_wal_replay_pause()");
  await prometheus.sees("walahead_restore_ready_segments > 0");
  await restored.sql("select pg_wal_replay_resume()");
  await waitUntilOpen(restored);
  expect(await contentsOf(restored)).toBe(source.contents);
  await prometheus.sees(`walahead_server_state{state="primary", instance="${targets[1]}"} == 1`);
});

it("sees a standby pause, catch up, and lose its primary", async () => {
  const { primary } = source;
  // Once its primary is gone, it goes back and forth between this and its stream.
  const settings = { restore_command: `sleep 1; cp ${source.archive}/%f %p`, archive_mode: false };
  const standby = await disposeAfterTest(await primary.standby({ settings })).start();
  await commitSomething(primary);
  await standby.waitForReceipt(await primary.currentLsn());
  const file = await fileOf(primary, "touched");
  await standby.sql("select pg_wal_replay_pause()");
  follow(standby.dataDir, standbyPort);
  await alerts("WalaheadReplayBlocked", targets[0]);
  await host.run(`psql -v ON_ERROR_STOP=1 '${standby.dsn}' <<'END'\n${lagging.prefetchOff}END`);
  await expect.poll(() => standby.value("show recovery_prefetch")).toBe("off");

  await evictFile(standby, file);
  await touchEveryPage(primary);
  await prometheus.sees("walahead_replay_lag_bytes > 1e6 and walahead_warmed_blocks_total >= 2000");
  await evictFile(standby, file);
  await alerts("WalaheadHindered", targets[0]);
  await standby.sql("select pg_wal_replay_resume()");
  await prometheus.sees('walahead_cause{cause="caught-up"} == 1');
  await primary.kill();
  await alerts("WalaheadNotStreaming", targets[0]);
});

it("serves metrics that promtool accepts", async () => {
  host.write("metrics", await (await fetch(`http://${targets[0]}/metrics`)).text());
  await host.run("promtool check metrics < metrics");
});

it("checks a backup from cron, and leaves the metrics that its alerts name", async () => {
  const { line } = recipes("docs/recipes.md", "Checking backups", "line");
  const command = adapted(line, {
    "30 4 * * * postgres ": "",
    "/var/lib/pgbackrest": `${source.base} ${source.archive}`,
    "/var/lib/prometheus/node-exporter/": "",
  });
  expect(await host.run(`${command.trim()} 2>&1 && promtool check metrics < walahead.prom`)).toBe(
    "",
  );
  const metrics = await host.run("cat walahead.prom");
  expect(metrics).toContain(`walahead_verify_ok{backup="${source.base}"} 1`);
  const alerts = readFileSync(join(MONITORING, "walahead-backup-alerts.yml"), "utf8");
  for (const name of alerts.match(/walahead_verify_\w+/g)) expect(metrics).toContain(`\n${name}{`);
});

it("has rules that name only series and labels that exist, and that the manual lists", async () => {
  const all = await rules();
  const listed = section("docs/recipes.md", "Prometheus").matchAll(
    /^\| `(\w+)` +\| (\w+) +\|.*\| (\d+) (min|h) +\|$/gm,
  );
  expect(all.map(({ name, labels, duration }) => [name, labels.severity, duration]).sort()).toEqual(
    [...listed]
      .map(([, name, severity, n, unit]) => [name, severity, +n * (unit === "h" ? 3600 : 60)])
      .sort(),
  );
  for (const { name, query, health } of all) {
    expect(health, name).toBe("ok");
    for (const [, metric, label, values] of query.matchAll(
      /(walahead_\w+)(?:\{(\w+)\W+([^"]+))?/g,
    )) {
      const selectors = values?.split("|").map((value) => `${metric}{${label}="${value}"}`);
      for (const selector of selectors ?? [metric]) {
        expect(await prometheus.history(selector), selector).not.toEqual([]);
      }
    }
  }
});

it("has a dashboard that offers each server", async () => {
  const { query } = dashboard.templating.list.find(
    ({ type }: { type: string }) => type === "query",
  );
  const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query) ?? [];
  const offered = await prometheus.get<string[]>(`label/${label}/values`, { "match[]": metric });
  expect(offered).toEqual(targets.toSorted());
});

it.each(queries)("has a dashboard whose panel %s shows %s", async (_, query) => {
  const filled = query.replaceAll("$instance", targets.join("|")).replace("$__rate_interval", "5s");
  const values = (await prometheus.history(filled)).flatMap((series) => series.values);
  // Neither NaN nor a flat line at 0.
  expect(values.some(([, value]) => Number(value) > 0)).toBe(true);
});
