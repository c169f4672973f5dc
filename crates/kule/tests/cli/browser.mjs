// What the app's walks share: a real Chromium on the real daemon, and the user's shell beside it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

const { chromium } = await import(process.env.PLAYWRIGHT);

export { assert };
export const sh = (script) => execFileSync("bash", ["-ec", script], { encoding: "utf8" });

/** Fails if the page reaches outside the daemon, breaks its own policy, or throws. */
export async function walk(steps) {
  const browser = await chromium.launch({ executablePath: sh("command -v chromium").trim() });
  const faults = [];
  const open = async (url = sh("kule app --print-url").trim()) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("console", (line) => /Content Security/.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => {
      const target = request.url();
      if (!target.startsWith(url.split("#")[0]) && !target.startsWith("data:")) faults.push(target);
    });
    await page.goto(url);
    const by = (role) => (name) => page.getByRole(role, { name, exact: typeof name === "string" });
    return {
      page,
      button: by("button"),
      link: by("link"),
      check: by("checkbox"),
      field: (label) => page.getByLabel(label, { exact: true }),
      sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
      async send(acts) {
        await this.field("Prompt").fill(typeof acts === "string" ? acts : JSON.stringify(acts));
        // Enter does nothing until the daemon has answered for the last prompt.
        await page.locator(".send[aria-busy=false]").waitFor();
        await page.keyboard.press("Enter");
      },
      /** With `KULE_TEST_PICTURES`, saves the screen in both themes. */
      async picture(name) {
        for (const colorScheme of process.env.KULE_TEST_PICTURES ? ["dark", "light"] : []) {
          await page.emulateMedia({ colorScheme });
          await page.waitForTimeout(500);
          await page.screenshot({
            path: `${process.env.KULE_TEST_PICTURES}/${name}-${colorScheme}.png`,
          });
        }
      },
    };
  };
  try {
    await steps(open);
    assert.deepEqual(faults, []);
  } catch (error) {
    for (const page of browser.contexts().flatMap((context) => context.pages()))
      console.error(await page.innerText("body"));
    console.error(faults);
    throw error;
  } finally {
    await browser.close();
  }
}
