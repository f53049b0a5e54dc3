// The table of policies that `replay` and `analyze` print.

import type { PolicyRow } from "../../simulate/report/tables.js";
import { policyCells } from "../../simulate/report/tables.js";
import { explainLeast } from "../../simulate/report/yardstick.js";
import { renderTable } from "./table.js";
import { wrap } from "./wrap.js";

export function renderPolicies(policies: PolicyRow[]): string {
  const { head, rows } = policyCells(policies);
  const table = renderTable(head, rows);
  return policies[0] ? `${table}\n\n${wrap(explainLeast(policies[0].least))}` : table;
}
