// From the first run to a commit of one hunk, and its undo.
import { assert, sh, walk } from "./browser.mjs";

sh(`git init -q; mkdir src .kule; printf '[checks]\\ntest = "grep -q cents src/cart.ts"' > .kule/project.toml
  { echo 'export function total(prices: number[]): number {'; echo '  // In cents.'; echo '  return prices.length;'; echo '}'
    for n in $(seq 12); do echo "export const RATE_$n = $n;"; done; echo 'export const CURRENCY = "usd";'; } > src/cart.ts
  echo '<svg xmlns="http://www.w3.org/2000/svg" width="120" height="120"><circle cx="60" cy="60" r="50" fill="teal"/></svg>' > logo.svg
  git add .; git commit -qm start`);
const before = sh("cat src/cart.ts");
const update = (sessionUpdate, rest) => ({ update: { sessionUpdate, ...rest } });

await walk(async (open) => {
  const app = await open();
  const { page, button, link, check, field, sees } = app;
  await sees("Welcome to Kule");
  await sees("cli.kiro.dev/install");
  assert.equal(await field("Folder").inputValue(), process.cwd());
  assert(!page.url().includes("token"));
  await app.picture("first-run");
  await field("Name").fill("Fix the cart's total");
  await button("Start task").click();
  await sees("What should claude-code do?");

  await app.send([
    { think: "The total counts the prices, and should add them." },
    update("plan", {
      entries: [{ content: "Add the prices", status: "completed" }, { content: "Tidy up" }],
    }),
    update("available_commands_update", {
      availableCommands: [{ name: "review", description: "Review the work" }],
    }),
    {
      say: "`total` returns **how many** prices there are. I will sum them:\n```ts\nprices.reduce((a, b) => a + b, 0)\n```",
    },
    { run: `sed -i 's/prices.length/prices.reduce((a, b) => a + b, 0)/; s/usd/eur/' src/cart.ts` },
    { ask: "Run the formatter" },
    { run: "curl -sf https://docs.example.test/ > Makefile; sed -i s/teal/orange/ logo.svg" },
    update("usage_update", { used: 12000, size: 200000, cost: { amount: 0.04, currency: "USD" } }),
  ]);
  await sees("Run the formatter");
  await page.getByRole("heading", { name: "Needs you 1" }).waitFor();
  await app.send([{ say: "Queued." }]);
  await button("Take back").waitFor();
  await app.picture("permission");
  await button("Take back").click();
  await button("Reject").click();
  await sees("Connect to docs.example.test:443");
  await app.picture("question");
  await button("Allow once").click();
  await sees("test passes");
  await sees("permission: no");
  assert.equal(await field("Prompt").inputValue(), '[{"say":"Queued."}]');

  await field("Prompt").fill("");
  await page.keyboard.type("/rev");
  await sees("Review the work");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("@cart");
  await sees("@src/cart.ts");
  await app.picture("conversation");
  await page.keyboard.press("Enter");
  assert.equal(await field("Prompt").inputValue(), "/review \n@src/cart.ts ");
  await app.send([{ say: "Waiting." }, "hang"]);
  await sees(/^Waiting\./);
  await button("Stop").waitFor();
  await page.keyboard.press("Escape");
  await sees("The turn was cancelled.");
  await field("Mode").selectOption("default");
  await field("Mode").locator("[value=default]:checked").waitFor({ state: "attached" });
  await app.send([{ say: "Waiting again." }, "hang"]);
  await sees(/^Waiting again/);
  await app.send("Never sent.");
  await button("Take back").waitFor();
  await Promise.all([page.waitForResponse("**/tasks/stop"), button("End runs").click()]);
  await sees("Not sent: Never sent.");
  await button("Model and mode…").click();
  await page.getByText("could not resume").waitFor();
  assert.equal(await field("Mode").inputValue(), "default");

  await page.keyboard.press("Alt+2");
  await sees("A build tool, test runner or shell runs it");
  await page.getByRole("treeitem", { name: /logo.svg/ }).click();
  await page.getByAltText("After").waitFor();
  await app.picture("pictures");
  await page.getByRole("tree").press("Space");
  await page.getByRole("tree").press("ArrowUp");
  await page.getByRole("tree").press("Space");
  await page.getByRole("tree").press("ArrowUp");
  await check("Take hunk 2").click();
  await app.picture("review");
  await check("Side by side").click();
  await button("Comment on line 3").click();
  await field("Comment").fill(`Round it.\n${JSON.stringify(["echo"])}`);
  await app.picture("split");
  await button("Send to the agent").click();
  await button("Commit 1 change…").click();
  await app.picture("commit");
  await button("Commit").click();
  await sees("Committed 1 file");
  assert.equal(
    sh("cat src/cart.ts; git status --short"),
    `${before.replace("prices.length", "prices.reduce((a, b) => a + b, 0)")} M src/cart.ts\n`,
  );

  await link("Timeline").click();
  await sees("docs.example.test:443");
  await app.picture("timeline");
  await page.getByRole("list").getByRole("button", { name: "Undo" }).click();
  await button("Redo").waitFor();
  assert.equal(sh("git status --short"), "");

  await link("Terminal").click();
  await sees("This shell is in task");
  await page.keyboard.type("echo $((6 * 7)) > answer.txt; cat answer.txt; ls ~/.kule\n");
  await sees("No such file");
  await app.picture("terminal");
  assert.equal(sh("kule exec -qc -- cat answer.txt; git status --short"), "42\n");
  await button("End it").click();
  await button("Start again").waitFor();

  await link("Conversation").click();
  await sees("About src/cart.ts, line 3:");
  await link(/^Review/).click();
  await button(/^Commit \d/).click();
  await sees("This approves 1 change");
  sh("kule exec -qc -- sh -c 'echo unseen > Makefile'");
  await button("Approve and commit").click();
  await sees("The task has changed since it was shown");
  assert.equal(sh("git status --short"), "");
  await button("Cancel").click();
  await button("Delete").click();
  await sees("4 changes that you have not committed");
  await button("Delete task").click();
  await sees("Welcome to Kule");
});
