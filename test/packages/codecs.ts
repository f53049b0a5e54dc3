import type { Target } from "../../packaging/targets.js";
import { fromCondaForge } from "../../packaging/tools.js";

/** The folder of the libraries that the fixtures are compressed with, fit for the oldest glibc. */
export const codecsFor = ({ node, conda }: Target): string =>
  `${fromCondaForge(`codecs-${node}`, "--platform", conda, "zlib", "lz4-c", "zstd")}/lib`;
