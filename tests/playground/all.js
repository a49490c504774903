// Runs every test in one browser. Give words to run only those files: node all.js links
import { readdirSync } from "node:fs";
import { after } from "node:test";
import { browser } from "./driver.js";

const wanted = process.argv.slice(2);
const files = readdirSync(new URL(".", import.meta.url)).filter(
  (file) => file.endsWith(".test.js") && (!wanted.length || wanted.some((w) => file.includes(w))),
);
await Promise.all(files.map((file) => import(`./${file}`)));
after(() => browser.close());
