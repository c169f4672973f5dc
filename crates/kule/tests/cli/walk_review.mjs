// Git and home changes, a branch, rolling back, rewinding, forking, renaming and a published port.
import { spawn } from "node:child_process";
import { once } from "node:events";

import { assert, sh, walk } from "./browser.mjs";

sh(`git init -q; echo a > a.txt; git add .; git commit -qm start; kule new --name t
  kule exec -q t -- sh -c 'echo b > b.txt; echo set number > ~/.vimrc'
  kule exec -q t -- sh -c 'git branch mine; touch .git/hooks/pre-push'`);

await walk(async (open) => {
  const app = await open();
  const { page, button, link, check, field, sees } = app;
  await link(/^t /).click();
  await link(/^Review/).click();
  await page.getByRole("treeitem", { name: /pre-push/ }).click();
  await sees("Git would run it outside the sandbox");
  assert(await check("Take git hook pre-push").isDisabled());
  await app.picture("git");
  await page.getByRole("treeitem", { name: /mine/ }).click();
  await button("Roll back").click();
  await sees("so this also takes git hook pre-push");
  await button("Cancel").click();
  await page.getByRole("treeitem", { name: /pre-push/ }).click();
  await check("Take b.txt").click();
  await button("Roll back").click();
  await check("Take git hook pre-push").waitFor({ state: "detached" });
  await button("Commit 1 change…").waitFor();
  await check("Take b.txt").click();
  await button("Commit 2 changes…").click();
  await button("Approve and commit").click();
  await sees("No changes");
  assert.equal(
    sh("git branch --list mine; cat b.txt; ls .git/hooks | grep -cx pre-push || true"),
    "  mine\nb\n0\n",
  );

  await field("Where").selectOption({ index: 1 });
  await sees("~/.vimrc");
  await button("Commit 1 change…").click();
  await button(/^(Approve and c|C)ommit$/).click();
  await field("Where").waitFor({ state: "detached" });
  assert.equal(sh("cat ~/.vimrc"), "set number\n");

  sh("kule exec -q t -- sh -c 'echo c > c.txt'");
  await button("Commit 1 change…").click();
  await check("Use a new git branch instead").click();
  await field("Branch").fill("work");
  await page.keyboard.press("Enter");
  await sees("Committed 1 file to work");
  assert.equal(sh("git show work:c.txt; ls"), "c\na.txt\nb.txt\n");

  await button("Rename").click();
  await page.keyboard.type(" two\n");
  await page.getByRole("heading", { name: "t two" }).waitFor();
  await link("Timeline").click();

  const server = spawn(
    "kule",
    ["exec", "-q", "t two", "--", "python3", "-um", "http.server", "8000"],
    { stdio: ["ignore", "pipe", "ignore"] },
  );
  await once(server.stdout, "readable");
  await field("A port of the task").fill("8000");
  await page.keyboard.press("Enter");
  const address = await link(/^127/).getAttribute("href");
  assert.equal(sh(`curl -s --noproxy '*' ${address}/c.txt`), "c\n");
  server.kill();
  server.stdout.destroy();

  const step = page.getByRole("listitem").filter({ hasText: "Step 1," });
  await step.getByRole("button", { name: "Rewind" }).click();
  await sees("The task is at step 1.");
  assert.equal(sh("kule exec -q 't two' -- ls"), "a.txt\nb.txt\n");
  await step.getByRole("button", { name: "Fork" }).click();
  await sees("What should claude-code do?");
  await page.getByRole("heading", { name: /^Task / }).waitFor();
});
