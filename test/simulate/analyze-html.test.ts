import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, expect, it, type TestContext } from "vitest";
import { analyze, lookup, RecentWindow } from "../../lib/index.js";
import { renderHtml } from "../../lib/simulate/report/html.js";
import { tempFolder } from "../support/temp.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const NO_BROWSER = "There is no Chromium: install it, or name it in WALAHEAD_CHROMIUM.";

const executablePath =
  process.env.WALAHEAD_CHROMIUM ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) =>
      ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
    )
    .find((path) => existsSync(path));

let browser: Browser | undefined;
afterAll(() => browser?.close());

async function open(file: string, context: TestContext) {
  if (!executablePath) {
    if (process.env.WALAHEAD_REQUIRE_SERVERS === "1") throw new Error(NO_BROWSER);
    console.warn(`Skipped. ${NO_BROWSER}`);
    context.skip(NO_BROWSER);
  }
  browser ??= await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1000, height: 800 }, offline: true });
  const [requests, complaints]: [string[], string[]] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => complaints.push(message.text()));
  await page.goto(pathToFileURL(file).href);
  expect(requests).toEqual([pathToFileURL(file).href]);
  expect(complaints).toEqual([]);
  expect(await page.locator("script, img, link, iframe, a").count()).toBe(0);
  return page;
}

it("opens with the time and the steps, sets patches apart, and fetches nothing", async (context) => {
  const html = join(tempFolder(), "report.html");
  const { advice } = await analyze(demo, { html, disk: "azure-p10" });
  const page = await open(html, context);
  expect(await page.locator("h1").textContent()).toBe(advice.summary);
  expect(await page.locator("ol li").count()).toBe(advice.steps.length);
  expect(await page.locator("ol").textContent()).not.toMatch(/window-fpw|hash/);
  expect(await page.locator("h2.part").allTextContents()).toContain("Only with a patched server");

  const charts = await page.getByRole("img").evaluateAll((all) =>
    all.map((svg) => {
      const frame = svg.getBoundingClientRect();
      const boxes = (selector: string) =>
        [...svg.querySelectorAll(selector)].map((each) => each.getBoundingClientRect());
      return {
        label: svg.getAttribute("aria-label"),
        drawn: boxes("rect, path").some((box) => box.width > 5 && box.height > 5),
        clipped: boxes("text").some((box) => box.left < frame.left || box.right > frame.right + 1),
      };
    }),
  );
  expect(charts).toEqual(
    [
      "Where the time goes",
      ...["Replay time by policy", "Device reads by policy"],
      "Prefetches against window size",
      ...["Replay time by policy", "Device reads by policy"],
      "Reads along the WAL",
      "Waste by relation",
    ].map((label) => ({ label, drawn: true, clipped: false })),
  );

  await page.setViewportSize({ width: 380, height: 800 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(380);
});

it("keeps names from the database as text", async (context) => {
  const result = await analyze(demo, { policy: "window", sweep: "window=4" });
  const names = ["</svg><img src=x>&amp;", '"><script>1</script>'];
  for (const [i, name] of names.entries()) {
    Object.assign(result.policies[0]?.wasted.byRelation[i] ?? {}, { name });
  }
  const html = join(tempFolder(), "report.html");
  writeFileSync(html, renderHtml(result));
  const page = await open(html, context);
  for (const place of ["td", "svg text"]) {
    expect(await page.locator(place).allTextContents()).toEqual(expect.arrayContaining(names));
  }
});

const HOSTILE = { name: "</svg><img src=x>&amp;\"'", create: () => new RecentWindow() };

it("keeps the name of a policy as text", async (context) => {
  const html = join(tempFolder(), "report.html");
  await analyze(demo, { html, policy: HOSTILE, sweep: "window=4" });
  const page = await open(html, context);
  for (const place of ["td", "svg text"]) {
    expect(await page.locator(place).allTextContents()).toContain(HOSTILE.name);
  }
});

it.for(["7", "1,2,3,5,6,7,1000,1001,100000"])(
  "plots look-ups at capacities %s with no text cut off or overlapping",
  async (capacities, context) => {
    const plot = join(tempFolder(), "lookup.svg");
    await lookup(demo, { plot, capacities, policy: ["window", "hash", HOSTILE], repeat: 1 });
    const page = await open(plot, context);
    const ends = capacities.startsWith("1,") ? ["1", "131,072"] : ["7", "8"];
    const ticks = await page.locator('[aria-label="x-axis tick label"] text').allTextContents();
    expect([ticks[0], ticks.at(-1), ticks.includes("")]).toEqual([...ends, false]);
    expect(await page.locator("text").allTextContents()).toContain(`● ${HOSTILE.name}`);
    const [frame, ...texts] = await page
      .locator(":root, text")
      .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
    const meet = (a, b) =>
      a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    expect(texts.length).toBeGreaterThan(20);
    expect(texts.filter((a) => texts.some((b) => a !== b && meet(a, b)))).toEqual([]);
    expect(texts.filter(({ left, right }) => left < 0 || right > frame.right)).toEqual([]);
  },
);

it("draws a run with no reads at all", async (context) => {
  const html = join(tempFolder(), "report.html");
  await analyze(demo, { html, warmCache: true });
  const page = await open(html, context);
  expect(await page.locator("body").textContent()).toContain("No policy wastes a read.");
});
