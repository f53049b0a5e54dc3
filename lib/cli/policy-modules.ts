// --policy may name module files. Only the command line loads them: the library runs no code that
// a string names.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Policy } from "../core/bindings/simulate.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import type { OwnPolicy } from "../simulate/own-policy.js";

const MODULE_FILE = /^(.+\.[cm]?[jt]s)(?::([^:/]*))?$/;
/** Time for a module's own last writes. */
const LINGER_MS = 1000;

let hasLoadedModule = false;

/** With nothing left to wait for, Node would exit as if all had gone well. */
async function stranded(): Promise<never> {
  await once(process, "beforeExit");
  throw new Error("it awaits something that never comes");
}

async function importPolicy(path: string): Promise<OwnPolicy> {
  if (!existsSync(path)) {
    throw new WalaheadError("NOT_FOUND", `the policy file ${path} does not exist.`);
  }
  hasLoadedModule = true;
  const module = await Promise.race([import(pathToFileURL(path).href), stranded()]).catch(
    (cause) => {
      const remedy =
        cause?.code === "ERR_UNKNOWN_FILE_EXTENSION"
          ? ". This Node does not run TypeScript: compile the file, or use Node 22.18 or newer."
          : "";
      const message = `could not load the policy ${path}: ${messageOf(cause)}${remedy}`;
      throw new WalaheadError("POLICY_FAILED", message, { cause });
    },
  );
  // TypeScript compiled to CommonJS has its default export one level down.
  const policy = module.default?.default ?? module.default;
  if (typeof policy === "object" && policy !== null) return policy;
  throw new WalaheadError(
    "POLICY_FAILED",
    `${path} exports no policy. It needs: export default { name, create }`,
  );
}

async function load(item: string): Promise<Policy | OwnPolicy> {
  const [, path, capacity] = MODULE_FILE.exec(item) ?? [];
  if (path === undefined) return item;
  const policy = await importPolicy(path);
  return capacity === undefined ? policy : Object.create(policy, { capacity: { value: capacity } });
}

/** The flags, with each file in --policy replaced by the policy that it exports. */
export async function withPolicyModules<Given extends object>(flags: Given): Promise<Given> {
  if (!("policy" in flags) || typeof flags.policy !== "string") return flags;
  const items = flags.policy.split(",").map((item) => item.trim());
  return { ...flags, policy: await Promise.all(items.map(load)) };
}

/** For when the command is done. A timer or a socket that a module has left would keep the process. */
export function endDespiteModules(): void {
  if (!hasLoadedModule) return;
  const exitOnceWritten = (): void =>
    void process.stdout.write("", () => process.stderr.write("", () => process.exit()));
  setTimeout(exitOnceWritten, LINGER_MS).unref();
}
