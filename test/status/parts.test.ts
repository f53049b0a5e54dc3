// The parts of `status` that need no recovery, and the cluster that is meant when none is named.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";

import { Child } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { canHideProcesses, OWN_PID_NAMESPACE } from "../support/following.js";
import { describeNewestServer, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

it.each([
  [["--probe", "--watch"], "--watch"],
  [["--stuck-after", "5s"], "--stuck-after is of no use without --probe"],
  [["--probe", "--stuck-after", "soon"], "--stuck-after must be"],
])("takes %j as wrong usage", async (flags, message) => {
  const { status, stderr } = await runCli(["status", "--pgdata", ".", ...flags]);
  expect(status).toBe(2);
  expect(stderr).toContain(message);
});

it("names a folder that is no data directory, or no archive", async () => {
  const folder = tempFolder();
  const noCluster = await runCli(["status", "--pgdata", folder]);
  expect(noCluster).toMatchObject({ status: 1, stdout: "" });
  expect(noCluster.stderr).toContain(`${folder} is not a data directory`);
  const noArchive = await runCli(["status", "--pgdata", folder, "--wal", `${folder}/typo`]);
  expect(noArchive.status).toBe(1);
  expect(noArchive.stderr).toContain(`${folder}/typo`);
});

describeNewestServer("status", (installation) => {
  it("takes the cluster from PGDATA, in every command that reads one", async () => {
    const cluster = await startCluster(installation);
    await cluster.stop();
    const env = { PGDATA: cluster.dataDir };
    const commands = [
      ["status"],
      ["warm", "--dry-run"],

      ["stats"],
      ["analyze"],
    ];
    for (const args of commands) {
      const { status, stderr } = await runCli([...args, "--json"], { env });
      expect(status, `${args[0]}: ${stderr}`).toBe(0);
    }
  });

  it("--probe fails only on evidence, whatever it cannot read or see", async () => {
    const cluster = await startCluster(installation);
    const args = ["status", "--probe", "--pgdata", cluster.dataDir];
    const hidden = () =>
      new Child("unshare", [...OWN_PID_NAMESPACE, process.execPath, WALAHEAD_BIN, ...args], {
        env: { PGUSER: "nobody" },
      }).outcome;
    if (canHideProcesses) expect(await hidden()).toMatchObject({ status: 0 });

    const control = join(cluster.dataDir, "global", "pg_control");
    const known = readFileSync(control);
    writeFileSync(control, Buffer.alloc(8192, 7));
    expect(await runCli(args)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^ok: nothing shows/),
    });
    expect((await runCli([...args, "--json"])).json()).toMatchObject({
      healthy: true,
      state: null,
    });
    await cluster.kill();
    expect((await runCli(args)).status).toBe(1);
    writeFileSync(control, known);
    if (canHideProcesses) expect(await hidden()).toMatchObject({ status: 1 });
  });

  // In a namespace of their own, the only servers that can be found are those that the script starts.
  it.runIf(canHideProcesses)("otherwise takes the one running cluster, and no other", async () => {
    const clusters = await Promise.all([startCluster(installation), startCluster(installation)]);
    await Promise.all(clusters.map((cluster) => cluster.stop()));
    const script = `
      ask() { "$NODE" "$BIN" status --probe 2>&1; echo "status $?"; }
      ask
      for data; do
        setpriv --reuid "$(stat -c %u "$data")" --regid "$(stat -c %g "$data")" --clear-groups \\
          "$PG/pg_ctl" start -s -w -D "$data" -l "$data/../log" -o "-k $data/.. -h ''"
        ask
      done
      for data; do kill -QUIT "$(head -1 "$data/postmaster.pid")"; done
      for data; do while [ -e "$data/postmaster.pid" ]; do sleep 0.05; done; done`;
    const env = {
      ...{ PATH: process.env.PATH, NODE: process.execPath },
      ...{ BIN: WALAHEAD_BIN, PG: installation.binDir },
    };
    const folders = clusters.map(({ dataDir }) => dataDir);
    const command = [...OWN_PID_NAMESPACE, "sh", "-c", script, "sh", ...folders];
    const { stdout } = await new Child("unshare", command, { env, cwd: "/" }).outcome;
    const [none, one, two] = stdout.split(/(?<=status \d\n)/);
    expect(none).toMatch(/--pgdata is required.*no running cluster.*status 2/s);
    expect(one).toContain(`using ${folders[0]}, the one cluster`);
    expect(one).toContain("ok: the server is open\nstatus 0");
    expect(two).toContain(`several clusters are running: ${folders.toSorted().join(", ")}`);
  });
});
