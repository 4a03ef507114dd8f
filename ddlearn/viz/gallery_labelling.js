// Showing and changing labels, the keys, and the start of the page.

const MOST_LABEL_BUTTONS = 40;

let classes;
let tally = new Map(); // how many clips have each label, or null
let lastChange = Promise.resolve();
let changesUnderWay = 0;

const labelColour = (name) => (name === null ? "#a8b0b9" : colour(classes.names.indexOf(name)));

function showLabels({ mayKeepKeys = true } = {}) {
  tally = new Map();
  for (const clip of data.ids.keys()) tally.set(backend.labelOf(clip), (tally.get(backend.labelOf(clip)) ?? 0) + 1);
  const inUse = new Set([...tally.keys(), ...data.other_classes].filter((name) => name !== null));
  classes = new Classes(backend.keys, inUse);
  if (mayKeepKeys && JSON.stringify(classes.keys) !== JSON.stringify(backend.keys)) {
    // If this fails, the same keys are worked out again.
    Promise.resolve(backend.keepKeys(classes.keys)).catch(() => {});
  }
  for (const { element, clip } of cards) {
    const name = backend.labelOf(clip);
    const text = make("span", { className: backend.isChanged(clip) ? "text changed" : "text" }, name ?? "no label");
    text.classList.toggle("none", name === null);
    element.querySelector(".label").replaceChildren(...(name === null ? [text] : [dot(labelColour(name)), text]));
  }
  const names = classes.names.filter((name) => name !== undefined);
  byId("palette").replaceChildren(...names.slice(0, MOST_LABEL_BUTTONS).map(classButton));
  byId("known").replaceChildren(...names.map((value) => make("option", { value })));
  const total = data.ids.length;
  byId("progress").textContent = `${number(total - (tally.get(null) ?? 0))} of ${count(total)} labelled`;
  byId("undo").disabled = !backend.canUndo;
  byId("redo").disabled = !backend.canRedo;
  byId("rename").disabled = !names.length;
  byId("warning").textContent = backend.warning;
  if (pointed !== null) point(pointed);
  showSelection();
  document.dispatchEvent(new Event("labels"));
}

function classButton(name) {
  const key = classes.names.indexOf(name) + 1;
  return make(
    "button",
    { title: name, onclick: () => giveSelected(name) },
    ...(key <= 9 ? [make("kbd", {}, key)] : []),
    dot(labelColour(name)),
    make("span", { className: "text" }, name),
    make("span", { className: "quiet" }, number(tally.get(name) ?? 0)),
  );
}

// ---- Changes

/**
 * Make changes in turn, and tell of each only once the backend has it. `work` returns the words.
 * Those that wait behind one that fails are dropped, so that no success hides the failure.
 */
function change(work) {
  if (!changesUnderWay++) lastChange = Promise.resolve(true);
  say("Saving…");
  lastChange = lastChange.then(async (mayGoOn) => {
    let isDone = false;
    try {
      if (mayGoOn) {
        const words = await work();
        say(changesUnderWay > 1 ? "Saving…" : `${words} ${backend.kept}`.trim());
        isDone = true;
      }
    } catch (error) {
      const dropped = changesUnderWay > 1 ? " Nor were the changes that you made after it." : "";
      const cause = error.message === backend.warning ? "" : ` ${error.message}`;
      // A server that died may have written the change first.
      say(`${error.isUnanswered ? "Perhaps not" : "Not"} saved.${dropped}${cause}`, { isProblem: true });
    }
    changesUnderWay -= 1;
    showLabels();
    return isDone;
  });
  return lastChange;
}

function give(clips, name) {
  return change(async () => {
    const replaced = clips.filter((clip) => ![null, name].includes(backend.labelOf(clip))).length;
    await backend.give(clips, name);
    if (name === null) return `${count(clips.length)} now without a label.`;
    return `${count(clips.length)} labelled “${name}”.${replaced ? ` ${number(replaced)} had another label.` : ""}`;
  });
}

/** Tell whether there is a selection that the user can see. If not, help them to one. */
function maySelectionChange() {
  const chosen = cards.filter(({ clip }) => selected.has(clip));
  if (chosen.some(isInSight)) return true;
  if (chosen.length) bringIntoSight(chosen[0]);
  say(chosen.length ? "The selection was out of sight, so nothing changed. Here it is." : "Select something first: click it, or use the arrow keys.");
  return false;
}

async function giveSelected(name) {
  if (!maySelectionChange()) return;
  const [tab, giving] = [openedTab, give([...selected], name)];
  if (!tab.is_queue || name === null) return;
  const wasLast = cursor === cards.length - 1;
  if (selected.size === 1) moveTo(cursor + 1);
  if ((await giving) && wasLast && tab === openedTab && data.is_live) openNamedTab(tab.name);
}

/** Return a typed name as the store would take it, or "" after saying why not. */
function typedName(input, except) {
  const name = input.value.trim().normalize();
  if (!name || !data.has_numbers) return name && classes.spelling(name, except);
  if (/^-?[0-9]+$/.test(name)) return String(BigInt(name));
  say("This store’s labels are whole numbers.", { isProblem: true });
  return "";
}

/** Give what was typed to some clips, by default the selection. */
function giveTyped(input, clips) {
  const name = typedName(input);
  if (!name) return input.focus();
  if (!clips && !maySelectionChange()) return;
  input.value = "";
  input.blur();
  if (clips) give(clips, name);
  else giveSelected(name);
}

function travel(direction) {
  if (!changesUnderWay && byId(direction).disabled) return say(`Nothing to ${direction}.`);
  change(async () => {
    if (byId(direction).disabled) return `Nothing more to ${direction}.`;
    return `${direction === "undo" ? "Undid" : "Redid"} ${await backend.travel(direction)}.`;
  });
}

function askForName() {
  const names = classes.names.filter((name) => name !== undefined);
  byId("old-name").replaceChildren(...names.map((value) => make("option", { value }, value)));
  byId("new-name").value = "";
  byId("renaming").showModal();
}

function rename() {
  const old = byId("old-name").value;
  const name = typedName(byId("new-name"), old);
  const isEmpty = !tally.has(old);
  byId("renaming").close();
  if (name === old || (!name && byId("new-name").value.trim())) return;
  if (!name && !isEmpty) return say(`“${old}” is not empty, so it needs a name.`, { isProblem: true });
  const isMerge = classes.names.includes(name);
  change(async () => {
    if (isEmpty || !isMerge) await backend.keepKeys(classes.keysToRename(old, name, { isEmpty }));
    if (!isEmpty) await backend.rename(old, name);
    return name ? `“${old}” is now ${isMerge ? "part of " : ""}“${name}”.` : `“${old}” is dropped.`;
  });
}

// ---- Keys

const KEYS = {
  arrowleft: (event) => moveTo(cursor - 1, event),
  arrowright: (event) => moveTo(cursor + 1, event),
  arrowup: (event) => moveTo(rowAway(-1), event),
  arrowdown: (event) => moveTo(rowAway(1), event),
  a: () => select(cards[Math.max(cursor, 0)]?.group.shown),
  l: () => byId("label").focus(),
  m: showSimilar,
  n: () => openNamedTab("Label next"),
  u: () => travel("undo"),
  y: () => travel("redo"),
  delete: () => giveSelected(null),
  backspace: () => giveSelected(null),
  escape: () => select([]),
};

function addKey(key, shown, meaning, action) {
  KEYS[key] = action;
  byId("keys").append(make("dt", {}, make("kbd", {}, shown)), make("dd", {}, meaning));
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  if (document.querySelector("dialog[open]") || (key === " " && event.target.matches("button, summary"))) return;
  // A closed dialog's field keeps the focus until the page is next drawn.
  if (event.target.matches("input, select") && !event.target.closest("dialog")) {
    if (key === "escape") event.target.blur();
    return;
  }
  const name = /^[1-9]$/.test(key) ? classes.names[key - 1] : undefined;
  // A key that is held down would label its way through a queue.
  let action = name === undefined ? KEYS[key] : () => event.repeat || giveSelected(name);
  if (event.ctrlKey || event.metaKey || event.altKey) action = key === "z" && KEYS[event.shiftKey ? "y" : "u"];
  if (!action) return;
  event.preventDefault();
  action(event);
}

// ---- Start

function start(chosen, tabs) {
  [backend, data] = [chosen, chosen.data];
  const colouring = byId("colouring");
  map = new ClipMap(byId("map"), data, {
    colourOf: (clip) => (colouring.value === "label" ? labelColour(backend.labelOf(clip)) : colour(data.clusters[clip])),
    onPoint: (clip) => clip === pointed || point(clip),
    onSelect: selectOnMap,
  });
  colouring.onchange = showSelection;
  document.onkeydown = onKey;
  // A clicked button takes no focus, or Space would press it again.
  document.onmousedown = (event) => {
    if (!event.target.closest("button")) return;
    event.preventDefault();
    document.activeElement.blur();
  };
  byId("undo").onclick = KEYS.u;
  byId("redo").onclick = KEYS.y;
  byId("rename").onclick = askForName;
  byId("do-rename").onclick = rename;
  onEnter(byId("new-name"), rename);
  onEnter(byId("label"), () => giveTyped(byId("label")));
  for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
  byId("notes").append(...data.notes.map((note) => make("p", {}, note)));
  showTabs(tabs);
  openTab(tabs.find((tab) => tab.groups.length));
  say(`Select some ${data.noun}s and label them, or label a whole group. The keys are listed below the map.`);
}
