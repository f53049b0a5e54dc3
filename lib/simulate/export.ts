// WAL as input for other tools: fio, and libCacheSim.

import { resolve } from "node:path";
import { addon } from "../core/addon.js";
import type { FioLog, Policy, Surveyed } from "../core/bindings/simulate.js";
import type { CacheTrace } from "../core/bindings/wal.js";
import { shellWord } from "../core/format.js";
import { runJob } from "../core/job.js";
import { checkOptions, optionError, type Parser, reject, required, text } from "../core/options.js";
import { MB } from "../core/units.js";
import { assuming } from "../wal/from-cluster.js";
import { Input } from "../wal/input.js";
import { type Wal, type WalOptions, walSchema } from "../wal/source.js";
import { type AnalyzeOptions, analyzeSchema, type Checked } from "./analyze-options.js";
import { listAssumptions } from "./assumptions.js";
import { nameOf, type OwnPolicy } from "./own-policy.js";
import { prepareOutput } from "./report/file.js";
import { openSubject } from "./subject.js";

/** The server and the disk are described as for `analyze`, whose predicted reads these are. */
export interface FioExportOptions
  extends Omit<AnalyzeOptions, "policy" | "sweep" | "html" | "dsn" | "sample"> {
  format: "fio";
  /** The log to write. It appears whole or not at all. */
  output: string;
  /** Default `"window"`. */
  policy?: Policy | OwnPolicy;
}

export interface OracleExportOptions extends WalOptions {
  format: "oracleGeneral";
  /** The trace to write. It appears whole or not at all. */
  output: string;
}

export type ExportOptions = FioExportOptions | OracleExportOptions;

export interface FioExport extends Surveyed, FioLog {
  format: "fio";
  policy: Policy;
  /** Shell commands, for a folder on the disk to measure: one makes `dataFile`, one replays. */
  commands: [layOut: string, replay: string];
  assumptions: string[];
}

export interface OracleExport extends CacheTrace {
  format: "oracleGeneral";
}

export type ExportResult = FioExport | OracleExport;

const FORMATS = ["fio", "oracleGeneral"] as const;

const format: Parser<ExportOptions["format"]> = (value, name) =>
  FORMATS.find((each) => each.toLowerCase() === text(value, name).toLowerCase()) ??
  reject(name, FORMATS.join(" or "), value, true);

const { sweep: _sweep, html: _html, dsn: _dsn, sample: _sample, ...modelSchema } = analyzeSchema;
const schema = { ...modelSchema, format, output: text };

/** As kMergedInFlight in include/walahead/replay/policy.h. */
const MERGED_IN_FLIGHT = 64;

/** The log does not say what waits for what, so fio keeps as many reads going as the policy may. */
function depthOf(policy: Policy, ioConcurrency: number): number {
  if (policy === "off") return 1;
  return /^merged(:|$)/.test(policy) ? MERGED_IN_FLIGHT : Math.max(ioConcurrency, 1);
}

function fioCommands(log: FioLog, path: string, depth: number): FioExport["commands"] {
  // In a path, fio takes a colon to separate two logs, and a dollar sign for a variable.
  const source = /[:$]/.test(path) ? `- < ${shellWord(path)}` : shellWord(path);
  // fio leaves out of its totals what is in flight when the log ends. Before a pause it waits for that.
  const drain = `--thinktime=1 --thinktime_blocks=${log.reads} --thinktime_blocks_type=issue`;
  return [
    `fio --name=lay-out --filename=${log.dataFile} --size=${log.dataBytes / MB}M --create_only=1`,
    `fio --name=replay --readonly --direct=1 --ioengine=libaio --iodepth=${depth} ${drain} --read_iolog=${source}`,
  ];
}

async function exportFio(wal: Wal, output: string, options: Checked): Promise<FioExport> {
  const [chosen = "window", ...others] = options.policy ?? [];
  if (others.length > 0) throw optionError("policy", "must be one policy, since a log holds one");
  const policy = nameOf(chosen);
  prepareOutput(output, "fio", wal, options);
  const subject = await openSubject(wal, options);
  const { model, surveyed, conditions, range } = subject;
  const log = await model.writeFioLog({ ...conditions, policy }, output).finally(subject.close);
  return {
    format: "fio",
    ...surveyed,
    policy,
    ...log,
    commands: fioCommands(
      log,
      output === "-" ? "LOG" : resolve(output),
      depthOf(policy, conditions.ioConcurrency),
    ),
    assumptions: [...range, ...listAssumptions(subject, options)],
  };
}

async function exportOracle(wal: Wal, output: string, options: Checked): Promise<OracleExport> {
  const stray = Object.keys(options).find((name) => !Object.hasOwn(walSchema, name));
  if (stray)
    throw optionError(stray, "is only for the format fio; block references do not depend on it");
  return Input.of(wal, options).use(async (request) => {
    const trace = await runJob(() => addon().writeCacheTrace({ ...request, output }), request);
    return { format: "oracleGeneral", ...assuming(trace, request) };
  });
}

/** Writes a policy's reads as an iolog for fio, or the block references as a trace for libCacheSim. */
export function exportWal(wal: Wal, options: FioExportOptions): Promise<FioExport>;
export function exportWal(wal: Wal, options: OracleExportOptions): Promise<OracleExport>;
export function exportWal(wal: Wal, options: ExportOptions): Promise<ExportResult>;
export async function exportWal(wal: Wal, options: ExportOptions): Promise<ExportResult> {
  const { format, output, ...rest } = checkOptions(options, schema);
  const write = required(format, "format") === "fio" ? exportFio : exportOracle;
  return write(wal, required(output, "output"), rest);
}
