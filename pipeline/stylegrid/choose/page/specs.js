// The specs and commands that the page offers. An export offers none, since it knows no root.

// From the page's own address, which stays right when the folder is moved.
const rootNow = () =>
  location.protocol === "file:" ? decodeURIComponent(new URL("..", location.href).pathname).replace(/\/$/, "") : data.root;

// JSON's strings are YAML's too, once the characters that YAML forbids or breaks lines at are escaped.
const yamlString = (text) =>
  JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
const shellWord = (text) => (/^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function downloadSpec(name, settings, pictures = inOrder.filter(isStarred)) {
  const head = ["#!/usr/bin/env -S stylegrid run", "kind: again", `root: ${yamlString(rootNow())}`, `output: ${name}`];
  const ids = pictures.map((picture) => `  - ${yamlString(data.ids[picture])}`);
  download(`${name}.yaml`, [...head, ...settings, "ids:", ...ids, ""].join("\n"));
}

const downloadPrintSpec = () => downloadSpec("print", ["size: original", "quality: best"]);
const downloadSeriesSpec = (picture) => downloadSpec("series", ["content: PHOTOS  # the folder of the other photos"], [picture]);
const seriesCommand = (picture) =>
  `stylegrid again ${shellWord(rootNow())} ${shellWord(data.ids[picture])} --content PHOTOS --output NEW`;
