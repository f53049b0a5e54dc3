import { expect, it } from "vitest";
import { renderTable } from "../../lib/cli/render/table.js";

it("aligns text left and figures right, by their width on a terminal", () => {
  const rows = [
    ["注文", "a b", "1"],
    ["x\n\u001b", "", "12,345"],
    ["last", "c", ""],
  ];
  expect(renderTable(["name", "map", "size"], rows, 2).split("\n")).toEqual([
    "name  map    size",
    "注文  a b       1",
    "x\ufffd\ufffd        12,345",
    "last  c",
  ]);
});
