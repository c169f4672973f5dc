// Times the app in headless Chromium. `docs/performance.md` says how to run it.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const [programs, playwright] = process.argv.slice(2).map((path) => resolve(path));
const { chromium } = await import(`${playwright}/index.mjs`);
const top = mkdtempSync(`${tmpdir()}/kule-bench-`);
["project", "bin", "home"].forEach((name) => mkdirSync(`${top}/${name}`));
writeFileSync(`${top}/bin/claude-agent-acp`, `#!${programs}/kule-bench --agent\n`, { mode: 0o755 });
const env = { HOME: `${top}/home`, PATH: `${top}/bin:${programs}:/usr/bin:/bin` };
const sh = (script) =>
  execFileSync("bash", ["-ec", script], {
    cwd: `${top}/project`,
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
  }).trim();
const row = (measure, value) => console.log(`| ${measure} | ${value} |`);
const at = (times, share) =>
  times.toSorted((a, b) => a - b)[Math.floor((times.length - 1) * share)].toFixed(1);

sh(`for n in $(seq 5000); do mkdir -p src/$((n % 100)); seq 50 > src/$((n % 100))/$n.ts; done
  kule exec --name files -- sh -c 'sed -i s/^25$/changed/ src/*/*'; kule run --name events 'mixed 10000' > /dev/null; kule run --name delay 1 > /dev/null`);
const ids = Object.fromEntries(
  JSON.parse(sh("kule list --json")).map(({ name, id }) => [name, id]),
);
const { url, port, token } = JSON.parse(sh("kule app --print-url --json"));
const proc = (name) =>
  readFileSync(
    `/proc/${JSON.parse(readFileSync(`${top}/home/.kule/daemon.json`)).process}/${name}`,
    "utf8",
  );

async function idle(measure) {
  const ticks = () =>
    proc("stat")
      .split(" ")
      .slice(13, 15)
      .reduce((sum, part) => sum + Number(part), 0);
  const before = ticks();
  await sleep(10_000);
  row(
    measure,
    `${Math.round(/VmRSS:\s*(\d+)/.exec(proc("status"))[1] / 1000)} MB, ${(ticks() - before) / 10}% of a core`,
  );
}

/** Opens a view, and then scrolls it in each frame. */
async function scroll(page, measure, route, shown, scroller, by) {
  const start = performance.now();
  await page.evaluate((hash) => (location.hash = hash), route);
  await page.locator(shown).first().waitFor();
  row(`${measure}: opening`, `${Math.round(performance.now() - start)} ms`);
  await sleep(1000);
  const frames = await page.locator(scroller).evaluate(async (element, pixels) => {
    const times = [];
    for (let last = performance.now(); times.length < 400; last = performance.now()) {
      element.scrollBy(0, pixels);
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - last);
    }
    return times;
  }, by);
  row(
    `${measure}: a frame while scrolling`,
    `${at(frames, 0.5)} ms, and ${at(frames, 1)} ms at worst`,
  );
}

const browser = await chromium.launch({ executablePath: sh("command -v chromium") });
try {
  console.log("| Measure | |\n|---|---|");
  await idle("The daemon, idle");
  const [paints, ready] = [[], []];
  let page;
  for (let round = 0; round < 7; round++) {
    await page?.close();
    page = await browser.newPage();
    await page.addInitScript(() =>
      new MutationObserver(
        () => (window.ready ??= document.querySelector("a.task") ? performance.now() : undefined),
      ).observe(document, { childList: true, subtree: true }),
    );
    await sleep(500);
    await page.goto(url);
    await sleep(700);
    paints.push(
      await page.evaluate(
        () => performance.getEntriesByName("first-contentful-paint")[0].startTime,
      ),
    );
    ready.push(await page.evaluate(() => window.ready));
  }
  row(
    "First paint, with an empty cache",
    `${at(paints, 0.5)} ms, and the tasks at ${at(ready, 0.5)} ms`,
  );
  await idle("The daemon, idle with a window open");
  await scroll(
    page,
    "A review of 5,000 files",
    `#/task/${ids.files}/review`,
    "article .line",
    "[role=tree]",
    300,
  );
  await scroll(
    page,
    "A conversation of 10,000 events",
    `#/task/${ids.events}`,
    "[data-at]",
    "[role=log]",
    -300,
  );

  await page.evaluate(() => (location.hash = "#/new"));
  const delays = await page.evaluate(
    ([host, key, task]) =>
      new Promise((done) => {
        const [line, times] = [
          new WebSocket(`ws://${host}/api/follow?task=${task}&after=5`, ["kule", key]),
          [],
        ];
        const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
        const call = (name, given) =>
          fetch(`/api/conversation/${name}`, {
            method: "POST",
            headers,
            body: JSON.stringify({ task, ...given }),
          });
        // A real agent takes longer to start than the page takes to find it.
        line.onopen = () =>
          call("open").then(() => setTimeout(call, 500, "send", { text: "paced" }));
        line.onmessage = ({ data }) => {
          for (const [stamp] of data.matchAll(/(?<=at )\d+/g))
            times.push(performance.timeOrigin + performance.now() - stamp / 1e6);
          if (times.length >= 1000) done(times);
        };
      }),
    [`127.0.0.1:${port}`, token, ids.delay],
  );
  row(
    "From an agent's update to the page",
    `${at(delays, 0.5)} ms, and ${at(delays, 0.99)} ms at the 99th percentile`,
  );
} finally {
  await browser.close();
  sh(`kule daemon --stop; sleep 3; cd /; chmod -R u+rwX ${top}; rm -rf ${top}`);
}
