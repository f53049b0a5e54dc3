// Seeds and runs the libFuzzer programs. Build them first: `npm run build:sanitized`.

import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Argument, Command } from "commander";
import { SEEDS } from "./fuzz/seeds.js";

const FUZZERS = fileURLToPath(new URL("../build-sanitized/test/fuzz", import.meta.url));

const command = new Command("fuzz")
  .addArgument(new Argument("[targets...]", "default: all").choices(Object.keys(SEEDS)))
  .option("--seconds <n>", "fuzz each target for this long, with a new random seed")
  .option("--runs <n>", "otherwise, try this many inputs with a fixed seed", "20000")
  .parse();
const { seconds, runs } = command.opts<{ seconds?: string; runs: string }>();

for (const [target, makeSeeds] of Object.entries(SEEDS)) {
  if (command.args.length > 0 && !command.args.includes(target)) continue;
  const corpus = join(FUZZERS, `${target}-corpus`);
  mkdirSync(corpus, { recursive: true });
  const seeds = await makeSeeds();
  if (seeds.length === 0) throw new Error(`the fixtures hold no seed for ${target}`);
  for (const [index, seed] of seeds.entries()) writeFileSync(join(corpus, `seed-${index}`), seed);

  const length = seconds ? [`-max_total_time=${seconds}`] : ["-seed=1", `-runs=${runs}`];
  // The largest honest allocation is a trace frame's, and none of these inputs takes a second.
  const limits = ["-malloc_limit_mb=256", "-timeout=20", `-artifact_prefix=${FUZZERS}/${target}-`];
  const { status, error, stderr } = spawnSync(
    join(FUZZERS, `${target}_fuzzer`),
    [corpus, ...length, ...limits],
    {
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    },
  );
  if (error) throw error;
  const lines = stderr.trimEnd().split("\n");
  console.log(
    `${target}: ${status === 0 ? lines.findLast((line) => line.includes("DONE")) : lines.slice(-60).join("\n")}`,
  );
  if (status !== 0) process.exitCode = 1;
}
