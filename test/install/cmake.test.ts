// The C++ interface, as another project uses it. It installs what `npm run build:cmake` has built.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { stats } from "../../lib/index.js";
import { run } from "../harness/postgres/index.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

const EXAMPLE = "examples/custom-policy";

/** The compiler's command for each source. */
async function configure(source: string, build: string, ...flags: string[]): Promise<string[]> {
  await run("cmake", ["-S", source, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", ...flags]);
  return JSON.parse(readFileSync(join(build, "compile_commands.json"), "utf8")).map(
    ({ command }) => command,
  );
}

it("a program builds against the installed package alone, optimized", async () => {
  if (!existsSync("build-cmake")) await run("npm", ["run", "build:cmake"]);
  const [prefix, source, build] = [tempFolder(), tempFolder(), tempFolder()];
  await run("cmake", ["--install", "build-cmake", "--prefix", prefix]);
  cpSync(EXAMPLE, source, { recursive: true });
  const commands = await configure(source, build, `-DCMAKE_PREFIX_PATH=${prefix}`);
  expect(commands).toEqual([expect.stringContaining(" -O2 ")]);
  await run("cmake", ["--build", build]);
  expect(await run(join(build, "custom-policy"), ["demo"])).toContain("per-relation");

  const [, program] = /```cpp\n(.*?)```/s.exec(readFileSync("docs/library.md", "utf8"));
  const [, line] = /^(c\+\+ .*)/m.exec(readFileSync("docs/library.md", "utf8"));
  expect(program.trimEnd().split("\n").length).toBeLessThanOrEqual(25);
  writeFileSync(join(source, "images.cc"), program);
  const env = {
    ...process.env,
    CPATH: `${prefix}/include`,
    LIBRARY_PATH: `${prefix}/lib:${prefix}/lib64`,
  };
  await run("sh", ["-c", line], { cwd: source, env });
  const { compressedWalDir } = fixture(18);
  const { byRelation } = await stats(compressedWalDir, { top: 10_000 });
  const counts = (await run(join(source, "images"), [compressedWalDir]))
    .match(/\d+$/gm)
    .map(Number);
  expect(counts.toSorted()).toEqual(
    byRelation
      .map(({ fullPageImages }) => fullPageImages)
      .filter(Boolean)
      .toSorted(),
  );
});

it("add_subdirectory optimizes unless the project has chosen, and shows only the interface", async () => {
  const commands = await configure(EXAMPLE, tempFolder());
  expect(commands.filter((command) => !command.includes(" -O2 "))).toEqual([]);
  expect(commands.find((command) => command.endsWith("custom_policy.cc"))).not.toContain("/native");
  for (const choice of ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS=-O1"])
    expect((await configure(EXAMPLE, tempFolder(), choice)).join()).not.toContain("-O2");
});
