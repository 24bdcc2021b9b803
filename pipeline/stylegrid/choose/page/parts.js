// The parts that the views share. Text enters the page as text nodes only.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

function warn(text) {
  Object.assign(byId("alert"), { textContent: text, hidden: false });
}

// A server says why it could not give an image, such as expired credentials.
async function explainFailure({ target }) {
  if (!data.served || !byId("alert").hidden) return;
  const answer = await fetch(target.src).catch(() => null);
  if (!answer) warn("The server has stopped. Start it again with stylegrid gallery --serve.");
  else if (answer.status === 502) warn(await answer.text());
}

const image = (src, alt = "") => make("img", { loading: "lazy", alt, title: alt, src, onerror: explainFailure });
const imagesOf = (axis, place) =>
  filesOf(axis, place).filter(([path]) => path).map(([path, caption]) => image(urlOf(path), caption));
// A long name then wraps between its words, and not inside one.
const wrapping = (name) => name.split(/(?<=[_/])|(?=\.[a-z])/i).flatMap((word) => [word, make("wbr")]);
const field = (label, ...parts) => make("div", { className: "field" }, label, ...parts);
const heading = (text, value) => make("h2", {}, text, value && make("b", { title: value }, value));
const button = (label, onclick, properties = {}) => make("button", { onclick, ...properties }, label);

// An input's files, each above its name.
const inputFiles = (axis, place) =>
  make("div", { className: "input" }, ...filesOf(axis, place).map(([path, caption]) =>
    make("div", {}, path && image(urlOf(path), caption), make("p", {}, ...wrapping(caption), !path && !isExport && " (moved or changed)"))));

function choice(id, options, current, choose) {
  const items = options.map(([label, value]) => make("option", { selected: value === current }, label));
  const onchange = (event) => choose(options[event.target.selectedIndex][1]);
  return make("select", { id, ariaLabel: id, onchange }, ...items);
}

// Drawn values are all different, so they are chosen by a range and not one by one.
function rangeField(axis) {
  const whole = [0, axis.values.length - 1].map((place) => +labelOf(axis, place));
  const end = (word, index) =>
    make("input", {
      id: `${axis.name} ${word}`,
      ariaLabel: `${axis.name} ${word}`,
      type: "number",
      step: whole[1] > 4 ? 1 : "any",
      value: state[word][axis.name] || whole[index],
      // Not on change, which comes as the focus leaves: drawing then would replace where it goes.
      oninput: ({ target }) => update({ [word]: { ...state[word], [axis.name]: target.value }, pages: {} }),
    });
  return field(heading(titleOf(axis), "drawn"), make("div", { className: "pair" }, end("from", 0), end("to", 1)));
}

// What every picture of the root has in common, where it is not the usual.
function constants() {
  const same = data.axes.filter((axis) => !axis.at && !inputAxes.includes(axis));
  return everything.length > 0 && field(...same.map((axis) => heading(titleOf(axis), describe(axis, 0))));
}

function tile(picture, caption) {
  const star = button("★", (event) => {
    event.stopPropagation();
    flipStar(picture);
  }, { className: "star", tabIndex: -1, ariaLabel: "Star" });
  const figure = make("figure", { id: `picture ${picture}`, tabIndex: 0, onclick: () => view(picture) }, image(thumbnail(picture)), star, caption);
  figure.dataset.picture = picture;
  figure.style.setProperty("--shape", valueOf(data.shapes, picture));
  figure.classList.toggle("starred", isStarred(picture));
  return figure;
}

const pageOf = (key) => Math.max(0, parseInt(state.pages[key]) || 0);

function pager(key, count, size, noun) {
  const last = Math.max(0, Math.ceil(count / size) - 1);
  const page = Math.min(pageOf(key), last);
  const end = Math.min(count, (page + 1) * size);
  const where = `${noun} ${(page * size + 1).toLocaleString()}–${end.toLocaleString()} of ${count.toLocaleString()}`;
  const turn = (to, label, side) =>
    button(label, () => navigate({ pages: { ...state.pages, [key]: to } }), { id: `${key} ${label} ${side}`, disabled: to < 0 || to > last });
  return {
    of: (items) => items.slice(page * size, end),
    bar: (side) => last > 0 && make("div", { className: "pager" }, turn(page - 1, "Previous", side), where, turn(page + 1, "Next", side)),
  };
}
