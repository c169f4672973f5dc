// Prints the licence notices of all that is built into a program: node packaging/notices.mjs CRATE

import { execFileSync } from "node:child_process";
import { globSync, readFileSync, statSync } from "node:fs";
import path from "node:path";

const NOTICES = "**/{[Ll][Ii][Cc][Ee][Nn][CcSs][Ee],COPYING,COPYRIGHT,NOTICE,AUTHORS}*";
const top = path.dirname(import.meta.dirname);
const run = (program, words) =>
  execFileSync(program, words.split(" "), { cwd: top, encoding: "utf8", maxBuffer: Infinity });

const crate = process.argv[2];
const libraries = [...crates(crate), ...(crate === "kule" ? await page() : [])];
const uses = libraries.flatMap(({ title, texts }) =>
  texts.map((text) => ({ title, text: text.trim() })),
);
console.log(
  `${crate} holds these libraries. Each one's source is the published package of that name and version.`,
);
for (const same of Map.groupBy(uses, ({ text }) => text.replaceAll(/\s+/g, " ")).values()) {
  const titles = new Set(same.map(({ title }) => title));
  console.log(["", "=".repeat(78), ...titles, "-".repeat(78), same[0].text].join("\n"));
}

function crates(root) {
  const linked = new Set(
    run("cargo", `tree --locked -p ${root} --edges normal --prefix none`).match(/^\S+ v\S+/gm),
  );
  const { packages } = JSON.parse(run("cargo", "metadata --locked --format-version 1"));
  return packages
    .filter(({ name, version, source }) => source && linked.has(`${name} v${version}`))
    .map((found) => ({
      title: `${found.name} ${found.version} (Rust; ${found.license})`,
      texts: textsOf(found),
    }));
}

function textsOf({ name, license, authors, manifest_path }) {
  const cwd = path.dirname(manifest_path);
  const files = globSync(NOTICES, { cwd }).map((file) => path.join(cwd, file));
  const texts = files.filter((file) => statSync(file).isFile() && !file.endsWith(".rs")).toSorted();
  if (texts.length > 0) return texts.map((file) => readFileSync(file, "utf8"));
  // Some crates are published without the file. The toolchain has the usual texts.
  const id = license.match(/Apache-2\.0|MIT/)?.[0];
  if (!id)
    throw new Error(
      `${name} has no licence file\nhint: give packaging/notices.mjs the text of ${license}`,
    );
  const usual = readFileSync(
    path.join(run("rustc", "--print sysroot").trim(), `share/doc/rust/licenses/${id}.txt`),
    "utf8",
  );
  return [
    usual.replace("<year> <copyright holders>", authors.join(", ") || `the authors of ${name}`),
  ];
}

/** Only the bundler knows which packages end up in the page. */
async function page() {
  const root = path.join(top, "app");
  const { build } = await import(path.join(root, "node_modules/vite/dist/node/index.js"));
  const fileName = "licences.json";
  const { output } = await build({
    root,
    logLevel: "error",
    build: { write: false, license: { fileName } },
  });
  return JSON.parse(output.find((file) => file.fileName === fileName).source).map(
    ({ name, version, identifier, text }) => {
      if (!text)
        throw new Error(
          `${name} has no licence file\nhint: give packaging/notices.mjs the text of ${identifier}`,
        );
      return { title: `${name} ${version} (JavaScript; ${identifier})`, texts: [text] };
    },
  );
}
