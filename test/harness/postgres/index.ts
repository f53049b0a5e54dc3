// The harness with which tests, benchmarks and scripts drive real PostgreSQL servers.

export { copyForServer, giveToServer, serverAccount } from "./account.js";
export { atExit, temporaryFolder } from "./cleanup.js";
export { Cluster, type CreateOptions, type Settings } from "./cluster.js";
export * from "./installations.js";
export { Child, type LaunchOptions, type Outcome, run, sleepSync, waitFor } from "./processes.js";
