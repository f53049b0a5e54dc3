// The declaration of the addon, in lib/core/bindings, against what the addon really does.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { beforeAll, expect, it } from "vitest";
import { run } from "../harness/postgres/index.js";
import { fixtureBytes } from "../support/btree.js";
import { fixture } from "../support/fixtures.js";
import { suiteFolder } from "../support/temp.js";

const ENTRY = "lib/core/addon.ts";
/** These are called as the addon is loaded, and as the process ends. */
const LIFE_CYCLE = ["setErrorClass", "nameOptions", "shutdown"];

const [pgdata, folder] = [suiteFolder(), suiteFolder()];
const program = ts.createProgram([ENTRY], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2023,
  types: ["node"],
});
const checker = program.getTypeChecker();
const declared = checker.getDeclaredTypeOfSymbol(
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(ENTRY)))
    .find(({ name }) => name === "Addon"),
);
const names = declared.getProperties().map(({ name }) => name);
let traffic: Record<string, { read: object[]; results: object[] }>;

beforeAll(async () => {
  const [index, heap] = (["id", "heap"] as const).map((name) => {
    writeFileSync(join(folder, name), fixtureBytes(name));
    return join(folder, name);
  });
  const inputs = { pgdata: fixture(18).unpackDataDir(pgdata), index, heap, folder };
  const env = { ...process.env, LD_PRELOAD: process.env.WALAHEAD_PRELOAD };
  traffic = JSON.parse(
    await run(process.execPath, ["test/support/addon-traffic.mjs", JSON.stringify(inputs)], {
      env,
    }),
  );
});

function scalarFits({ kind, text }, type: ts.Type): boolean {
  if (type.isStringLiteral()) return type.value === text;
  if (type.flags & ts.TypeFlags.BooleanLike) return kind === "boolean";
  if (type.flags & ts.TypeFlags.VoidLike) return kind === "undefined";
  if (type.getCallSignatures().length > 0) return kind === "function";
  return checker.typeToString(type).replace(/<.*/, "") === kind;
}

/** Where a recorded value differs from a type. */
function mismatches(shape, type: ts.Type, path: string): string[] {
  if (type.isUnion()) {
    return type.types
      .map((each) => mismatches(shape, each, path))
      .sort((a, b) => a.length - b.length)[0];
  }
  const wrong = [
    `${path} is declared as ${checker.typeToString(type)}, but is ${JSON.stringify(shape).slice(0, 80)}`,
  ];
  if (shape.kind) return scalarFits(shape, type) ? [] : wrong;
  if (shape.promised) return mismatches(shape.promised, checker.getAwaitedType(type), path);
  if (shape.items) {
    if (!checker.isArrayType(type)) return wrong;
    return shape.items.flatMap((item) =>
      mismatches(item, checker.getTypeArguments(type)[0], `${path}[]`),
    );
  }
  if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return wrong;
  return [
    ...Object.keys(shape.fields)
      .filter((name) => !type.getProperty(name))
      .map((name) => `${path}.${name} is not declared`),
    ...type
      .getProperties()
      .flatMap((field) =>
        mismatches(
          Object.hasOwn(shape.fields, field.name)
            ? shape.fields[field.name]
            : { kind: "undefined" },
          checker.getTypeOfSymbol(field),
          `${path}.${field.name}`,
        ),
      ),
  ];
}

/** The fields of an options argument, or of each in an array of them. */
function fieldsOf(parameter: ts.Symbol): string[] {
  const type = checker.getNonNullableType(checker.getTypeOfSymbol(parameter));
  const each = checker.isArrayType(type) ? checker.getTypeArguments(type)[0] : type;
  return each.getProperties().map(({ name }) => name);
}

it("declares exactly the functions that the addon has", () => {
  expect(Object.keys(traffic).sort()).toEqual(names.toSorted());
});

/** These need a server; test/postgres/connection.test.ts has one. */
const SQL = ["connect", "query"];

it.each(names.filter((name) => ![...LIFE_CYCLE, ...SQL].includes(name)))(
  "%s reads and gives what is declared",
  (name) => {
    const [signature] = checker.getTypeOfSymbol(declared.getProperty(name)).getCallSignatures();
    const { read, results } = traffic[name];
    expect(results.length, "addon-traffic.mjs must call it").toBeGreaterThan(0);
    expect(results.flatMap((shape) => mismatches(shape, signature.getReturnType(), name))).toEqual(
      [],
    );
    for (const [place, fields] of read.entries()) {
      const undeclared = Object.keys(fields).filter(
        (field) => !fieldsOf(signature.parameters[place]).includes(field),
      );
      expect(undeclared, `fields of argument ${place}`).toEqual([]);
    }
  },
);
