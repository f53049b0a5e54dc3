// The quick checks of packaging. Those of the packages themselves are in test/packages.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { bashCompletion } from "../../packaging/manual/completion.js";
import { loadDefinitions } from "../../packaging/manual/definitions.js";
import { manPages } from "../../packaging/manual/man.js";
import { optionalPackages } from "../../packaging/runtime-files.js";
import { run } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import { tempFolder } from "../support/temp.js";

const restoreHelp = await run("bin/walahead-restore", ["--help"]);
const definitions = await loadDefinitions(restoreHelp);

it("the manual page of walahead-restore has its flags and its example", () => {
  const page = manPages(definitions).get("walahead-restore");
  for (const flag of restoreHelp.match(/(?<=^ {2})--[\w-]+/gm)) {
    expect(page).toContain(`.TP\n\\fB${flag.replaceAll("-", "\\-")}`);
  }
  expect(page).toContain("restore_command = \\(aqwalahead\\-restore %f %p");
});

it("a new flag reaches the manual and the completion, and its words stay text", async () => {
  const { walahead, subcommands, restore } = await loadDefinitions(restoreHelp);
  const follow = subcommands.find((command) => command.name() === "follow");
  follow.option("--novel <n>", ".so \\fI 'µ' $(false)");
  expect(manPages({ walahead, subcommands, restore }).get("walahead-follow")).toContain(
    "\\fB\\-\\-novel <n>\\fR\n\\&.so \\efI \\(aq\\[u00B5]\\(aq $(false)\n",
  );
  const tab = "COMP_WORDS=(walahead follow --nov) COMP_CWORD=2; _walahead walahead --nov follow";
  const script = `${bashCompletion(walahead, subcommands)}${tab}; echo "$COMPREPLY"`;
  expect(await run("bash", ["-c", script])).toBe("--novel\n");
});

it("follow loads neither node-gyp nor a chart library", async () => {
  const spy = join(tempFolder(), "spy.cjs");
  writeFileSync(
    spy,
    'process.on("exit", () => console.log(Object.keys(require.cache).join("\\n")));',
  );
  const { stdout } = await runCli(["follow", "--pgdata", "/nonexistent/data"], {
    env: { ...process.env, NODE_OPTIONS: `--require ${spy}` },
  });
  expect(stdout).toContain("node_modules/commander/");
  expect(optionalPackages()).toContain("node_modules/linkedom");
  for (const folder of ["node_modules/node-gyp", ...optionalPackages()]) {
    expect(stdout).not.toContain(`${folder}/`);
  }
});
