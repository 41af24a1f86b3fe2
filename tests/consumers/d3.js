// Draws a file with d3-flame-graph, 1,000 pixels wide, and prints the bars that it drew, as JSON.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<div></div>");
Object.assign(globalThis, { window, document: window.document });
const { select } = await import("d3-selection");
// Its ES build imports a stylesheet, which only a bundler can load.
const { default: flamegraph } = createRequire(import.meta.url)("d3-flame-graph");

const chart = flamegraph().width(1000).transitionDuration(0);
select(window.document.querySelector("div")).datum(JSON.parse(readFileSync(process.argv[2], "utf8"))).call(chart);

const bars = [...window.document.querySelectorAll("g.frame")].map((bar) => ({
  name: bar.getAttribute("name"),
  label: bar.querySelector("div").textContent,
  depth: bar.__data__.depth,
  left: bar.__data__.x0 * 1000,
  width: Number(bar.getAttribute("width")),
}));
// Its transitions would go on to need a browser.
process.stdout.write(JSON.stringify(bars), () => process.exit(0));
