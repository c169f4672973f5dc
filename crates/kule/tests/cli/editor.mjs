// An editor made of the official ACP SDK. Each line of its input is an order, and each line of
// its output is what the SDK made of a message.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";

const [sdk, ...command] = process.argv.slice(2);
const acp = await import(sdk);
const print = (value) => console.log(JSON.stringify(value));
const kule = spawn("kule", command, { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
const waiting = [];

await acp
  .client({ name: "editor" })
  .onNotification("session/update", ({ params }) => print({ update: params.update }))
  .onRequest("session/request_permission", ({ params }) => {
    print({ permission: params });
    return new Promise((resolve) => waiting.push(resolve));
  })
  .onRequest("fs/read_text_file", () => ({ content: "from the editor" }))
  .connectWith(
    acp.ndJsonStream(Writable.toWeb(kule.stdin), Readable.toWeb(kule.stdout)),
    async (agent) => {
      for await (const line of createInterface({ input: process.stdin })) {
        const { request, notify, params, outcome } = JSON.parse(line);
        if (outcome) waiting.shift()({ outcome });
        if (notify) await agent.notify(notify, params);
        if (request) {
          agent.request(request, params).then(
            (result) => print({ result }),
            (error) => print({ error: error.message }),
          );
        }
      }
    },
  );
kule.stdin.end();
kule.on("exit", (code) => process.exit(code));
