// A profile is tried and approved, and each of the other settings is changed.
import { assert, sh, walk } from "./browser.mjs";

await walk(async (open) => {
  const app = await open();
  const { page, button, link, check, field, sees } = app;
  await button("Settings").click();
  const mine = page.getByRole("region", { name: "mine" });
  await mine.getByRole("button", { name: "Try it" }).click();
  await check("Connect to telemetry.example.test").click();
  await app.picture("agents");
  await button("Add to its profile").click();
  await mine.getByText("https://model.example.test").waitFor();
  sh(`echo 'pass_env = ["UNSEEN"]' >> ~/.kule/agents.toml`);
  await button("Approve").click();
  await sees("The profile has changed since it was shown");
  await mine.getByText("UNSEEN").first().waitFor();
  await button("Dismiss").click();
  await button("Approve").click();
  await button("Revoke").waitFor();
  const { is_approved, profile } = JSON.parse(sh("kule agents show mine --json"));
  assert.deepEqual(
    [is_approved, profile.hosts, profile.state],
    [true, ["model.example.test"], [".mine"]],
  );

  sh(
    `printf '#!/bin/sh\\necho Type the code:; read code; echo $code > ~/.codex/auth.json' > ../bin/codex; chmod +x ../bin/codex`,
  );
  const codex = page.getByRole("region", { name: "codex" });
  await codex.getByRole("button", { name: "Sign in" }).click();
  await sees("Go on?");
  await page.keyboard.press("Enter");
  await sees("Type the code:");
  await page.keyboard.type("1234\n");
  await sees("codex is signed in");
  await app.picture("sign-in");
  await button("Done").click();
  await codex.getByText("Ready").waitFor();

  await link("Policy").click();
  await field("What to allow").fill("docs.example.test");
  await page.keyboard.press("Enter");
  await button("Forget").waitFor();
  await app.picture("policy");
  assert.match(sh("kule rules list"), /docs.example.test/);

  await link("Secrets").click();
  await field("Variable").fill("TOKEN");
  await field("Hosts").fill("docs.example.test");
  await field("Value").fill("a made-up value");
  await button("Add secret").click();
  await sees("for docs.example.test");
  await app.picture("secrets");
  assert.match(sh("kule secrets list"), /^TOKEN/);

  sh(
    `mkdir ~/tools; printf 'name = "tools"\\n[[mcp]]\\nname = "notes"\\ncommand = ["cat"]' > ~/tools/kule-extension.toml`,
  );
  await link("Extensions").click();
  await page.getByLabel("A folder with").fill(" ~/tools/ ");
  await button("Install").click();
  await sees("Its servers run beside every agent");
  await app.picture("extensions");
  await button("Approve").click();
  await button("Revoke").click();

  await link("Context").click();
  await check(/codex/).click();
  await button("Write to the folder").click();
  await sees("created");
  await app.picture("context");
  assert.equal(sh("ls *.md"), "AGENTS.md\n");

  await page.keyboard.press("Alt+n");
  await page.getByRole("radio", { name: "mine" }).click();
  await page.getByLabel("What should it do?").fill("hello");
  await page.keyboard.press("Enter");
  await sees("Hello from mine.");
  await field("Agent").selectOption("claude-code");
  await sees("works in a fork");
  await sees("What should claude-code do?");
  assert.equal(JSON.parse(sh("kule list --json")).length, 2);
});
