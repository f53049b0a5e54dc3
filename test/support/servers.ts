// Suites that need a live PostgreSQL. Without one they are skipped and say how to get it, unless
// WALAHEAD_REQUIRE_SERVERS=1 makes that a failure.

import { describe, it, onTestFinished } from "vitest";
import {
  Cluster,
  type CreateOptions,
  findInstallation,
  type Installation,
  missingServerMessage,
  SUPPORTED_MAJORS,
  UNPACKAGED_MAJOR,
} from "../harness/postgres/index.js";

type Suite = (installation: Installation) => void;

function describeWith(major: number | undefined, name: string, suite: Suite): void {
  const installation = findInstallation(major);
  if (installation) {
    describe(`${name} (PostgreSQL ${installation.major})`, () => suite(installation));
    return;
  }
  if (major === UNPACKAGED_MAJOR) return;
  const message = missingServerMessage(major);
  it(`${name} (PostgreSQL ${major ?? "of any version"})`, (context) => {
    if (process.env.WALAHEAD_REQUIRE_SERVERS === "1") throw new Error(message);
    console.warn(`Skipped. ${message}`);
    context.skip(message);
  });
}

/** A suite for one major version. */
export function describeServer(major: number, name: string, suite: Suite): void {
  describeWith(major, name, suite);
}

/** A suite for the newest version that is installed. */
export function describeNewestServer(name: string, suite: Suite): void {
  describeWith(undefined, name, suite);
}

/** The oldest version, and the newest that is installed. */
export const OLDEST_AND_NEWEST = [SUPPORTED_MAJORS[0], findInstallation()?.major ?? 18];

export const majorsFrom = (first: number) => SUPPORTED_MAJORS.filter((major) => major >= first);

/** A suite for each of `majors`: by default, every supported version. */
export function describeEachServer(
  name: string,
  suite: Suite,
  majors: readonly number[] = SUPPORTED_MAJORS,
): void {
  for (const major of majors) describeWith(major, name, suite);
}

/** Disposes of a cluster, such as a copy or a standby, when the current test ends. */
export function disposeAfterTest(cluster: Cluster): Cluster {
  onTestFinished(() => cluster.dispose());
  return cluster;
}

/** A new running cluster, with 1 MB segments by default, that lasts as long as the current test. */
export async function startCluster(
  installation: Installation,
  options: CreateOptions = {},
): Promise<Cluster> {
  const cluster = await Cluster.create(installation, { segmentMb: 1, ...options });
  return disposeAfterTest(cluster).start();
}
