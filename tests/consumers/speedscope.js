// Reads a file with speedscope's own importer and prints what it made of it, as JSON.
import { readFileSync, readdirSync } from "node:fs";
import { JSDOM, VirtualConsole } from "jsdom";

const release = new URL("node_modules/speedscope/dist/release/", import.meta.url);
const bundle = readdirSync(release).find((name) => /^speedscope-.*\.js$/.test(name));
const source = readFileSync(new URL(bundle, release), "utf8");

// The package ships only the bundled app, so hand its importer out where the app would start drawing.
const importer = /loadFileFromBase64:\(\w+,\w+\)=>\{this\.loadProfile\(\(\)=>([\w$]+)\(/.exec(source)[1];
const headless = source.replace(/console\.log\(`speedscope v.*\}\)\(\);/, () => `window.importFile=${importer}})();`);

const { window } = new JSDOM("", {
  url: "https://speedscope.invalid/", // never fetched; local storage needs an origin
  runScripts: "outside-only",
  virtualConsole: new VirtualConsole(),
});
Object.assign(window, { TextDecoder, TextEncoder, matchMedia: () => ({ addEventListener() {}, addListener() {} }) });
window.eval(headless);

const group = await window.importFile("export", readFileSync(process.argv[2]).toString("base64"));
const profiles = group.profiles.map((profile) => {
  const frames = [];
  profile.forEachFrame((frame) => frames.push([frame.name, frame.getTotalWeight(), frame.getSelfWeight()]));
  return { name: profile.getName(), unit: profile.getWeightUnit(), total: profile.getTotalWeight(), frames };
});
console.log(JSON.stringify(profiles));
