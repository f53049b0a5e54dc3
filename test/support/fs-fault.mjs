// Preloaded into a process to make its Nth change to the file system go wrong: FAULT_STEP is N, and
// FAULT_KIND is "kill" (SIGKILL just before it) or "full" (ENOSPC, for calls that need space).
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { constants } from "node:os";

const kind = process.env.FAULT_KIND;
let stepsLeft = Number(process.env.FAULT_STEP);
const calls = ["openSync", "writeFileSync", "write", "fsync", "fsyncSync", "linkSync"];
if (kind === "kill") calls.push("rmSync");

for (const name of calls) {
  const original = fs[name];
  const wrapped = (...args) => {
    const onlyReads = name === "openSync" && args[1] !== "wx";
    if (onlyReads || --stepsLeft !== 0) return original(...args);
    fs.writeSync(2, `fault in ${name}\n`);
    if (kind === "kill") process.kill(process.pid, "SIGKILL");
    const details = { code: "ENOSPC", errno: -constants.errno.ENOSPC, syscall: name };
    throw Object.assign(new Error("no space left on device"), details);
  };
  // util.promisify looks for symbols on the function.
  fs[name] = Object.defineProperties(wrapped, Object.getOwnPropertyDescriptors(original));
}
syncBuiltinESMExports();
