import type { Advice } from "../advice/verdict.js";
import type { Conditions, LeastReads, Prediction, Surveyed } from "../core/bindings/simulate.js";
import type { Sweep } from "./sweeps.js";
export interface AnalyzeResult extends Surveyed {
  policies: (Prediction & { least: LeastReads })[];
  /** It always weighs `off`, `window` and `merged`, whichever policies were asked for. */
  advice: Advice;
  conditions: Conditions;
  /** The conditions, and what the model leaves out, in words. */
  assumptions: string[];
  sweeps: Sweep[];
}
