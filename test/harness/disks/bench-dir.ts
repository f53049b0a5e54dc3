import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** Where workloads are kept. Its file system is the benchmarks' "plain disk". */
export function benchDir(): string {
  return resolve(process.env.WALAHEAD_BENCH_DIR || join(tmpdir(), "walahead-bench"));
}
