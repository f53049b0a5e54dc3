// Takes each safety rule out of Supply in turn, and checks that the simulation then fails.

import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const UNITS = [
  "command_trial",
  "end_proof",
  "fetch_window",
  "pace",
  "supply",
  "supply_call",
  "supply_proof",
];

/** A rule, its unit, the code that keeps it, and what stands there without it. */
const RULES: [rule: string, unit: string, code: string, without: string][] = [
  [
    "a control must work",
    "end_proof",
    "round.control_failed = !outcome.delivered()",
    "round.control_failed = false",
  ],
  [
    "no later segment can be had",
    "supply_proof",
    "is_segment && must_prove && trial_.repeatable()",
    "false",
  ],
  [
    "a later segment proves a gap",
    "end_proof",
    "later_.empty() ? Verdict::kAbsent : Verdict::kGap",
    "Verdict::kAbsent",
  ],
  [
    "the failure looks like an absence",
    "end_proof",
    "if (!manner_ || !terms_.checks_manner",
    "if (true",
  ],
  [
    "after a refusal the proof is wary",
    "supply_proof",
    "return refused_at_ && now",
    "return false && now",
  ],
  [
    "a crowd's failure is no probe",
    "supply_proof",
    "!tried->counts_as_probe",
    "tried->outcome.delivered()",
  ],
  [
    "a history file's absence is proven",
    "supply_call",
    "call_->stakes = stakes;",
    "call_->stakes = stakes = call_->is_segment ? stakes : Stakes::kNone;",
  ],
  [
    "a promotion waits for our quota",
    "supply_call",
    "stakes == Stakes::kOurFault && IsDisturbed(now)",
    "false",
  ],
  [
    "a promotion waits for nothing else",
    "supply_call",
    "stakes == Stakes::kOurFault && IsDisturbed(now)",
    "stakes == Stakes::kOurFault && (disturbed_at_ = now)",
  ],
  [
    "one file comes twice first",
    "command_trial",
    "repeatable_ |= name == latest_",
    "repeatable_ = true",
  ],
  [
    "an only copy is preserved",
    "supply",
    "if (only_copies_.erase(name) > 0)",
    "if (only_copies_.erase(name) > 1)",
  ],
  [
    "a file that comes another way is preserved",
    "command_trial",
    "return origin <= tried_origin_",
    "return true",
  ],
  [
    "standing still empties the spool",
    "supply",
    "void Supply::StoodStill() {",
    "void Supply::StoodStill() { return;",
  ],
  ["the crossing record is checked", "supply_call", "!entry->outcome.continues ||", "true ||"],
  ["fetches fit in memory", "pace", "fit, tolerated_", "tolerated_"],
  [
    "fetching stops at the target",
    "fetch_window",
    "entry != nullptr && entry->outcome.has_target",
    "false",
  ],
];

const folder = mkdtempSync(join(tmpdir(), "walahead-mutants-"));
const objectOf = (unit: string): string => join(folder, `${unit}.o`);

function compile(source: string, unit: string): void {
  execFileSync("g++", [
    "-std=c++20",
    "-O1",
    "-w",
    "-Iinclude",
    "-Inative",
    "-c",
    source,
    "-o",
    objectOf(unit),
  ]);
}

function passes(): boolean {
  const program = join(folder, "simulation");
  execFileSync("g++", [
    ...[...UNITS, "test"].map(objectOf),
    "-lgtest",
    "-lgtest_main",
    "-o",
    program,
  ]);
  return spawnSync(program, { env: { WALAHEAD_SEEDS: "10000" }, stdio: "ignore" }).status === 0;
}

try {
  compile("test/native/supply_simulation_test.cc", "test");
  for (const unit of UNITS) compile(`native/fetch/${unit}.cc`, unit);
  if (!passes()) throw new Error("the simulation fails with every rule in place");
  console.log("passes with every rule");
  for (const [rule, unit, code, without] of RULES) {
    const source = readFileSync(`native/fetch/${unit}.cc`, "utf8");
    if (!source.includes(code)) throw new Error(`${unit}.cc no longer has: ${code}`);
    cpSync(objectOf(unit), objectOf("sound"));
    writeFileSync(join(folder, "mutant.cc"), source.replace(code, without));
    compile(join(folder, "mutant.cc"), unit);
    const isMissed = passes();
    console.log(`${isMissed ? "STILL PASSES" : "fails"} without: ${rule}`);
    if (isMissed) process.exitCode = 1;
    cpSync(objectOf("sound"), objectOf(unit));
  }
} finally {
  rmSync(folder, { recursive: true });
}
