// The syntax of postgresql.conf: settings, includes and values.

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { WalaheadError } from "../core/errors.js";
import { GB, KB, MB, TB } from "../core/units.js";

/** By lower-case name. */
export type Settings = Map<string, { value: string; source: string }>;

/** The server's own limit, which is also what ends a file that includes itself. */
const MAX_INCLUDE_DEPTH = 10;
const BLANK_LINE = /^\s*(#|$)/;
const SETTING_LINE = /^\s*([^\s=#']+)\s*=?\s*(?:'((?:[^'\\]|\\.|'')*)'|([^\s#'=]+))\s*(#.*)?$/s;
const UNITS: Record<string, number> = { B: 1, kB: KB, MB, GB, TB };

function badConfig(source: string, complaint: string): WalaheadError {
  return new WalaheadError(
    "BAD_INPUT",
    `${source}: ${complaint}. Correct it; the server would not start with it either.`,
  );
}

/** The files that a line brings in; undefined if it is an ordinary setting. */
function includedFiles(directive: string, target: string, source: string): string[] | undefined {
  if (directive === "include_if_exists") return existsSync(target) ? [target] : [];
  if (directive !== "include" && directive !== "include_dir") return undefined;
  if (!existsSync(target)) throw badConfig(source, `${target} does not exist`);
  if (directive === "include") return [target];
  return readdirSync(target)
    .filter((name) => name.endsWith(".conf") && !name.startsWith("."))
    .sort()
    .map((name) => join(target, name))
    .filter((path) => !statSync(path).isDirectory());
}

/** Later lines, and later files, replace what `settings` has. */
export function readInto(settings: Settings, path: string, depth = 0): void {
  for (const [index, line] of readFileSync(path, "utf8").split("\n").entries()) {
    if (BLANK_LINE.test(line)) continue;
    const source = `${path}, line ${index + 1}`;
    const [, name, quoted = "", bare] = SETTING_LINE.exec(line) ?? [];
    if (name === undefined) throw badConfig(source, "this is not of the form name = value");
    const value = bare ?? quoted.replace(/\\(.)|'(')/g, "$1$2");
    const included = includedFiles(name.toLowerCase(), resolve(dirname(path), value), source);
    if (!included) settings.set(name.toLowerCase(), { value, source });
    for (const file of included ?? []) {
      if (depth === MAX_INCLUDE_DEPTH) throw badConfig(source, "includes are nested too deeply");
      readInto(settings, file, depth + 1);
    }
  }
}

/** In bytes. The server keeps a setting in whole `unitBytes`, and reads integers as C does. */
export function sizeSetting(
  settings: Settings,
  name: string,
  fallback: number,
  unitBytes = MB,
): number {
  const setting = settings.get(name);
  if (!setting) return fallback;
  const pattern = /^\s*\+?(0x[\da-fA-F]+|[\d.]+(?:[eE][+-]?\d+)?)\s*([a-zA-Z]*)\s*$/;
  const [, digits = "", unit = ""] = pattern.exec(setting.value) ?? [];
  const amount = /^0\d+$/.test(digits) ? Number(`0o${digits}`) : Number(digits);
  const units = Math.round(
    unit === "" ? amount : (amount * (UNITS[unit] ?? Number.NaN)) / unitBytes,
  );
  if (units > 0) return units * unitBytes;
  throw badConfig(setting.source, `"${setting.value}" is not a valid ${name}`);
}

/** For a setting that is on by default. Any unambiguous prefix of a word will do. */
export function isOn(settings: Settings, name: string): boolean {
  return !/^(of|f|n|0)/i.test(settings.get(name)?.value ?? "on");
}

/** A line that the server reads back as this value. */
export function settingLine(name: string, value: string): string {
  if (/^\w+$/.test(value)) return `${name} = ${value}`;
  const escaped = value.replace(/['\\]/g, "$&$&").replaceAll("\n", "\\n");
  return `${name} = '${escaped}'`;
}
