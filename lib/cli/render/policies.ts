// The table of policies that `replay` and `analyze` print.

import type { PolicyRow } from "../../simulate/report/tables.js";
import { policyCells } from "../../simulate/report/tables.js";
import { renderTable } from "./table.js";

export function renderPolicies(policies: PolicyRow[]): string {
  const { head, rows } = policyCells(policies);
  return renderTable(head, rows);
}
