// Tries what `npm run package` has made.
import { defineConfig } from "vitest/config";

const LONGEST_MS = 10 * 60_000;

export default defineConfig({
  test: {
    include: ["test/packages/*.test.ts"],
    globalSetup: "test/packages/set-up.ts",
    testTimeout: LONGEST_MS,
    hookTimeout: LONGEST_MS,
    maxWorkers: 2,
    env: { PGDATA: "/nonexistent/pgdata" },
  },
});
