// The galleries and the selection, on the offline page and the served one alike.
// A clip is its position in data.ids. Names only ever enter the page as text nodes and properties.

/**
 * What differs between the two pages. A method may return a promise, and fail with a message.
 *
 * @typedef Backend
 * @property {object} data  what ddlearn.viz.gallery.Page holds
 * @property {function} labelOf, isChanged, hasPreview  of a clip, at once
 * @property {function} preview  a clip's picture, as a URL
 * @property {function} similar  the clips nearest to a clip
 * @property {function} tabs  the galleries as they are now
 * @property {function} give  (clips, name); a name of null takes the label away
 * @property {function} rename  (old, name)
 * @property {function} travel  ("undo" or "redo"), returning a few words on the change
 * @property {boolean} canUndo, canRedo
 * @property {string[][]} keys  as Classes has them; `keepKeys` saves others
 * @property {string} kept  what to say once a change is made
 * @property {string} warning  what the user must know until it passes
 */
let backend, data, map;

const MOST_CARDS_FROM_MAP = 120;
const COLOURS = ["#4477aa", "#ee7733", "#228833", "#cc3311", "#aa3377", "#33bbee", "#ccbb44", "#009988", "#ee99aa", "#8866cc"];

let openedTab = null;
let galleryRequests = 0; // so that a slow answer does not replace a later one
let cards = []; // those of the open tab, in order: {element, clip, group}
let selected = new Set(); // only clips that have a card
let cursor = -1;
let pointed = null;

const byId = (id) => document.getElementById(id);
const colour = (index) => COLOURS[index] ?? `hsl(${(index * 137.5) % 360} 55% ${42 + 9 * (index % 3)}%)`;
const number = (n) => n.toLocaleString("en");
const count = (n) => `${number(n)} ${data.noun}${n === 1 ? "" : "s"}`;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function dot(background) {
  const element = make("span", { className: "dot" });
  element.style.background = background;
  return element;
}

function say(text, { isProblem = false } = {}) {
  Object.assign(byId("status"), { textContent: text, className: isProblem ? "problem" : "" });
}

const sayProblem = (error) => say(error.message, { isProblem: true });

function onEnter(input, action) {
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    action();
  };
}

// ---- Galleries

const previewLoader = new IntersectionObserver(async (entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    previewLoader.unobserve(target);
    try {
      if (target.isConnected) target.src = await backend.preview(target.clip);
    } catch (error) {
      target.replaceWith(make("div", { className: "picture", title: error.message }, "no preview"));
    }
  }
});

function picture(clip) {
  if (!backend.hasPreview(clip)) return make("div", { className: "picture" }, "no preview");
  const image = make("img", { className: "picture", clip, alt: "", draggable: false });
  previewLoader.observe(image);
  return image;
}

function showTabs(tabs) {
  const button = ({ name, total }) =>
    make(
      "button",
      { name, ariaCurrent: name === openedTab?.name, onclick: () => openNamedTab(name) },
      `${name} `,
      make("span", { className: "quiet" }, number(total)),
    );
  byId("tabs").replaceChildren(...tabs.map(button));
}

async function openNamedTab(name) {
  const request = ++galleryRequests;
  try {
    const tabs = await backend.tabs();
    if (request !== galleryRequests) return;
    showTabs(tabs);
    openTab(tabs.find((tab) => tab.name === name) ?? tabs[0]);
  } catch (error) {
    sayProblem(error);
  }
}

function openTab(tab) {
  galleryRequests += 1;
  for (const button of byId("tabs").children) button.ariaCurrent = button.name === tab.name;
  [openedTab, cards, cursor, selected] = [tab, [], -1, new Set()];
  previewLoader.disconnect();
  const none = tab.is_queue ? `Every ${data.noun} has a label.` : "There are none.";
  const about = tab.groups.length ? tab.about : none;
  byId("gallery").replaceChildren(make("p", { className: "quiet" }, about), ...tab.groups.map(section));
  byId("gallery").scrollTop = 0;
  showLabels();
  if (tab.is_queue) moveTo(Math.max(cards.findIndex(({ clip }) => backend.labelOf(clip) === null), 0));
}

function section(group) {
  const total = group.members.length;
  const size = count(total) + (group.shown.length < total ? `, ${group.shown.length} shown` : "");
  const input = make("input", { placeholder: "Label", ariaLabel: `Label for all of ${group.title}`, autocomplete: "off" });
  input.value = group.label ?? "";
  input.setAttribute("list", "known");
  const labelAll = () => giveTyped(input, group.members);
  onEnter(input, labelAll);
  const head = make(
    "div",
    { className: "row head" },
    ...(group.colour === null ? [] : [dot(colour(group.colour))]),
    make("h2", {}, group.title),
    make("span", { className: "quiet" }, size),
    make("span", { className: "all" }, input, make("button", { onclick: labelAll }, `Label all ${number(total)}`)),
  );
  const shown = group.shown.map((clip, index) => card(clip, group.captions[index], group));
  const grid = make("div", { className: "cards", role: "listbox", ariaMultiSelectable: true, ariaLabel: group.title }, ...shown);
  return make("section", { className: total <= 2 ? "pair" : "" }, head, grid);
}

function card(clip, caption, group) {
  const index = cards.length;
  const element = make(
    "div",
    { className: "card", role: "option", tabIndex: -1, title: `${data.ids[clip]}\n${caption}` },
    picture(clip),
    make("div", { className: "text id" }, make("bdi", {}, data.ids[clip])),
    make("div", { className: "label" }),
    make("div", { className: "caption quiet" }, caption),
  );
  element.onclick = (event) => {
    if (event.shiftKey && cursor >= 0) {
      const between = cards.slice(Math.min(cursor, index), Math.max(cursor, index) + 1);
      select([...selected, ...between.map((other) => other.clip)]);
    } else if (event.ctrlKey || event.metaKey) {
      select(selected.delete(clip) ? selected : [...selected, clip]);
    } else select([clip]);
    setCursor(index);
  };
  cards.push({ element, clip, group });
  return element;
}

function selectOnMap(clips) {
  if (!clips.length) return select([]);
  const previewed = clips.filter((clip) => backend.hasPreview(clip));
  const shown = (previewed.length ? previewed : clips).slice(0, MOST_CARDS_FROM_MAP);
  const captions = shown.map((clip) => `cluster ${data.clusters[clip]}`);
  const group = { title: "Selected on the map", members: clips, shown, captions, colour: null };
  openTab({ about: "Keys label those that are shown. “Label all” reaches any others too.", groups: [group], onMap: clips });
  moveTo(0);
  select(shown);
}

async function showSimilar() {
  if (cursor < 0) return say(`Select one ${data.noun} first.`);
  const { clip } = cards[cursor];
  const request = ++galleryRequests;
  try {
    const members = [clip, ...(await backend.similar(clip))];
    if (request !== galleryRequests) return;
    const captions = members.map((_, index) => (index ? "" : "the example"));
    const group = { title: `Like ${data.ids[clip]}`, members, shown: members, captions, colour: null };
    openTab({ about: "The nearest come first.", groups: [group] });
    moveTo(0);
  } catch (error) {
    sayProblem(error);
  }
}

function point(clip) {
  pointed = clip;
  const lines = [data.ids[clip], `cluster ${data.clusters[clip]}`, backend.labelOf(clip) ?? "no label"];
  const text = make("div", {}, ...lines.map((line) => make("div", {}, line)));
  const shown = byId("pointed").querySelector("img");
  const pictures = !backend.hasPreview(clip) ? [] : [shown?.clip === clip && shown.src ? shown : picture(clip)];
  byId("pointed").replaceChildren(...pictures, text);
}

// ---- Selecting

function select(clips) {
  selected = new Set(clips);
  showSelection();
}

function showSelection() {
  for (const { element, clip } of cards) element.ariaSelected = selected.has(clip);
  byId("selection").textContent = selected.size ? `${count(selected.size)} selected` : "None selected";
  map.draw(selected.size > 1 && openedTab.onMap ? new Set(openedTab.onMap) : selected);
}

/** Tell whether the middle of a card is on the screen, and nothing lies over it. */
function isInSight({ element }) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

function setCursor(index) {
  cursor = index;
  point(cards[index].clip);
  document.dispatchEvent(new CustomEvent("cursor", { detail: cards[index].clip }));
}

function bringIntoSight(card) {
  card.element.scrollIntoView({ block: "nearest" });
  if (!isInSight(card)) card.element.scrollIntoView({ block: "center" });
}

function moveTo(index, { shiftKey } = {}) {
  if (!cards.length) return;
  setCursor(Math.max(0, Math.min(index, cards.length - 1)));
  const { element, clip } = cards[cursor];
  element.focus({ preventScroll: true });
  bringIntoSight(cards[cursor]);
  select(shiftKey ? [...selected, clip] : [clip]);
}

// The card in the next row up (-1) or down (1) that lies nearest to the cursor's column.
function rowAway(step) {
  if (cursor < 0) return 0;
  const box = (index) => cards[index].element.getBoundingClientRect();
  const across = (index) => Math.abs(box(index).left - box(cursor).left);
  let index = cursor;
  while (cards[index] && box(index).top === box(cursor).top) index += step;
  if (!cards[index]) return cursor;
  const row = box(index).top;
  while (cards[index + step] && box(index + step).top === row && across(index + step) < across(index)) index += step;
  return index;
}
