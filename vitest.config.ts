import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

// The install checks compile the addon several times, so they run only when asked for.
export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === "install" ? "test/install/*.test.ts" : "test/!(install|packages)/*.test.ts"],
    testTimeout: (mode === "install" ? 15 : 2) * MINUTE,
    hookTimeout: 2 * MINUTE,
    maxWorkers: 2,
    // A command that is given no cluster must not find one that matters.
    env: { PGDATA: "/nonexistent/pgdata" },
  },
}));
