// Stars. Each is kept on its own with the time of its last change, so no tab or copy can undo
// another's. They come from the browser and from stars.css, and the later change wins.

const starPrefix = `stylegrid ${data.identity} `;
const asEntry = (id, { starred, time }) => `${id}:${+starred}:${time}`;
const parseStars = (text) =>
  [...text.matchAll(/([0-9a-f]{20}):([01]):(\d+)/g)].map(([, id, on, time]) => [id, { starred: on === "1", time: +time }]);

// What the folder, or the server, is known to have.
const starsProperty = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const savedStars = new Map(parseStars(starsProperty("--stars")));
const stars = new Map(savedStars);
const isStarred = (picture) => stars.get(data.ids[picture])?.starred ?? false;
const unsavedStars = () => [...stars].filter(([id, star]) => star.starred !== (savedStars.get(id)?.starred ?? false));
let starsPlace = starsProperty("--stars-place").trim();

function starsWhereabouts() {
  if (unsavedStars().length) return "Some stars are only in this browser. To keep them with the folder, save them as gallery/stars.css.";
  if (starsPlace === "home") return "This folder could not be written, so your stars are saved on this computer.";
  return "Your stars are saved in this folder, and go wherever it goes.";
}

function readBrowserStars() {
  // Galleries of version 1 kept one list under the root's location.
  for (const id of JSON.parse(localStorage.getItem(`stylegrid ${data.root}`) ?? "[]")) {
    if (!stars.has(id)) stars.set(id, { starred: true, time: 1 });
  }
  const own = Object.entries(localStorage).filter(([key]) => key.startsWith(starPrefix));
  for (const [id, star] of parseStars(own.map(([, entry]) => entry).join(" "))) {
    if (star.time > (stars.get(id)?.time ?? 0)) stars.set(id, star);
  }
}

function toggleStar(picture) {
  const id = data.ids[picture];
  stars.set(id, { starred: !isStarred(picture), time: Math.max(Date.now(), (stars.get(id)?.time ?? 0) + 1) });
  localStorage.setItem(starPrefix + id, asEntry(id, stars.get(id)));
  sendStars();
}

async function sendStars() {
  if (!data.served) return;
  const sent = [...stars].filter(([id, star]) => star.time !== savedStars.get(id)?.time);
  if (!sent.length) return;
  const body = sent.map((entry) => asEntry(...entry)).join(" ");
  const answer = await fetch("stars.css", { method: "POST", body, keepalive: body.length < 60000 }).catch(() => null);
  if (answer?.ok) {
    starsPlace = await answer.text();
    for (const [id, star] of sent) if (star.time > (savedStars.get(id)?.time ?? 0)) savedStars.set(id, star);
    byId("whereabouts")?.replaceChildren(starsWhereabouts());
  } else {
    warn("The server did not take your stars. Save them from the Starred tab before you close this page.");
  }
}

function download(name, text) {
  make("a", { href: URL.createObjectURL(new Blob([text])), download: name }).click();
}

function downloadStars() {
  // The browser may also hold stars from another export of the root, which was for someone else.
  const ids = new Set(data.ids);
  const entries = [...stars].filter(([id]) => !isExport || ids.has(id)).map((entry) => asEntry(...entry));
  download("stars.css", `:root { --stars: "${entries.join(" ")}"; }\n`);
}
