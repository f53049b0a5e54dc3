// A command means the same through walahead-restore as by itself.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Child, run } from "../harness/postgres/index.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import { makeRowSource, Restoring, suiteSource, withAndWithout } from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";

describeNewestServer("a wrapped command", (installation) => {
  const source = suiteSource(installation, 8, makeRowSource);

  /** In double quotes, with each % doubled, and nothing else changed. */
  const asTyped = (command: string) =>
    `${walaheadRestore()} %f %p "${command.replaceAll("%", "%%")}"`;
  const inArchive = (command: string) => command.replaceAll("ARCHIVE", source.archive);

  async function restore(setting: string) {
    const restoring = await Restoring.prepare(source, { settings: { restore_command: setting } });
    return { restoring, outcome: await restoring.outcomeOfRestart() };
  }

  async function withLine(restoring: Restoring, line: string) {
    appendFileSync(join(restoring.cluster.dataDir, "postgresql.auto.conf"), `${line}\n`);
    return restoring.outcomeOfRestart();
  }

  const AWKWARD = [
    "cp $(ls ARCHIVE/%f) %p",
    "cp `ls ARCHIVE/%f` %p",
    "cp ARCHIVE/%f %p; test $? = 0",
    'from=ARCHIVE; cp "$from/%f" "%p"',
    `cp ARCHIVE/$(echo %f | awk '{print $1}') %p`,
    'test "a b" != c && cp ARCHIVE/%f %p',
    "cp ARCHIVE/\\%f %p",
  ];

  it.each(AWKWARD)("gives the plain command's result: %s", async (command) => {
    const { ours, plain } = await withAndWithout((plain) =>
      restore(plain ? inArchive(command) : asTyped(inArchive(command))),
    );
    expect([ours.outcome, plain.outcome]).toEqual([8, 8]);
    expect(ours.restoring.said().join()).toContain("supplied");
  });

  it("may have its $ and quotes escaped for the outer shell", async () => {
    const escaped = asTyped(inArchive('from=ARCHIVE; cp \\"\\$from/%f\\" %p'));
    expect((await restore(`${escaped} 2>>"/dev/null"`)).outcome).toBe(8);
  });

  it("may use a variable that its line has set", async () => {
    expect((await restore(inArchive(`from=ARCHIVE; ${asTyped("cp $from/%f %p")}`))).outcome).toBe(
      8,
    );
  });

  it("stops and says how to get the line that works, where its backslashes were its own", async () => {
    const command = inArchive("env from=ARCHIVE sh -c cp\\ \\$from/%f\\ %p");
    const { ours, plain } = await withAndWithout((plain) =>
      restore(plain ? command : asTyped(command)),
    );
    expect([ours.outcome, plain.outcome]).toEqual(["stopped", 8]);
    const said = ours.restoring.said().join("\n");
    expect(said).not.toContain("from=");
    const [, flags] = /: walahead-restore (--.*)/.exec(said);
    const line = await run(walaheadRestore(), flags.split(" "));
    expect(await withLine(ours.restoring, line)).toBe(8);
  });

  it("is written out by --print-line, from a command or from a cluster", async () => {
    const command = inArchive(
      `x='$it'\\''s \\\\ "100%%"'; test "$x" != \`true\`. && cp ARCHIVE/%f %p`,
    );
    const restoring = await Restoring.prepare(source, { settings: { restore_command: command } });
    const line = await run(walaheadRestore(), ["--jobs", "3", "--print-line", command]);
    expect(line).toContain(`restore_command = '${walaheadRestore()} --jobs 3 %f %p `);
    const fromCluster = () =>
      run(walaheadRestore(), ["--jobs", "3", "--print-line", restoring.cluster.dataDir]);
    expect(await fromCluster()).toBe(line);
    expect(await withLine(restoring, line)).toBe(8);
    expect(await fromCluster()).toBe(line);
    expect(await new Child(walaheadRestore(), ["--print-line", "cp a b"]).outcome).toMatchObject({
      status: 200,
      stderr: expect.stringContaining("both %f"),
    });
  });
});
