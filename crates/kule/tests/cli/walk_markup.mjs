// A task's markup stays text; what starts in a terminal shows as it happens; a reopened window catches up.
import { assert, sh, walk } from "./browser.mjs";

const MARKUP = "<img src=x onerror=alert(1)>";
const MARKDOWN = `${MARKUP} ![a](https://example.test/a.png) [b](javascript:alert(1))\n\`\`\`html"><script>\n${MARKUP}\n\`\`\`\n`;

await walk(async (open) => {
  const app = await open();
  await app.sees("Welcome to Kule");
  process.env.PROMPT = JSON.stringify([
    { say: MARKDOWN },
    {
      run: `echo '${MARKUP}' | tee '${MARKUP}.html' > a.txt; echo '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"><image href="https://example.test/b.png"/></svg>' > a.svg`,
    },
    { ask: MARKUP },
    { flood: 2000 },
    { show: "curl -s https://docs.example.test/" },
    "hang",
  ]);
  sh(`kule run --detach --name '${MARKUP}' "$PROMPT"`);
  await app.link(/onerror/).click();
  await app.button("Allow").click();
  await app.sees("Connect to docs.example.test:443");
  await app.page.getByRole("textbox", { name: "Prompt", disabled: true }).waitFor();
  const shown = async ({ page }) =>
    (await page.getByRole("log").innerText()).match(/^\d+$/gm).length;

  const again = await open();
  await app.page.close();
  await again.link(/onerror/).click();
  await again.sees(/1999\s*$/);
  assert.equal(await shown(again), 1999);
  sh(`kule answer "$(kule questions | cut -d' ' -f1)" deny`);
  await again.button("Allow once").waitFor({ state: "detached" });
  await again.button("Stop").click();
  assert.match(sh("kule wait"), /3 changes/);
  const hasMarkup = () =>
    again.page.locator("main img[src=x], main script, a[href^=javascript]").count();
  assert.equal(await hasMarkup(), 0);

  await again.link(/^Review/).click();
  for (const name of [/onerror/, /a\.txt/, /a\.svg/]) {
    await again.page.getByRole("treeitem", { name }).click();
    await again.page.getByRole("article", { name }).locator(".line").first().waitFor();
    assert.equal(await hasMarkup(), 0);
  }
  sh("echo mine > a.txt");
  await again.page.reload();
  await again.button("Merge your changes into the task").waitFor();
  await again.picture("conflict");
  await again.button("Merge your changes into the task").click();
  await again.sees("Conflict markers are in a.txt");

  sh("kule daemon --stop");
  await again.sees("Kule's daemon does not answer");
  await again.picture("gone");
  const stranger = await open(`${sh("kule app --print-url").split("#")[0]}#token=guess`);
  await stranger.sees("This window has no key to the daemon");
});
