// The page for recordings: what each button and key does.

import { $, element } from "./display.js";
import * as panels from "./panels.js";
import { call, download } from "./server.js";
import { Session } from "./session.js";
import { Viewer } from "./viewer.js";

const JUMP = 5; // seconds
const NEW_LENGTH = 1; // seconds, of a stretch that has only one end so far

const threshold = () => Number($("#threshold").value);
const session = new Session(onShow, (part) => {
  if (part === "timeline") followStore();
  draw();
});
const viewer = new Viewer(session, threshold, {
  change: draw,
  trimmed: (start, end) => change({ start, end }),
  drawn,
});
let lastLabel = null;
let followed = null; // the selection, as the store last had it

function onShow() {
  const { recording, time, timeline } = viewer;
  return {
    recording,
    time,
    start: timeline.start,
    end: timeline.end,
    kind: $("#kind").value,
    threshold: threshold(),
  };
}

const stretch = () => (viewer.selection?.isZone ? null : viewer.selection);
const isMark = () => stretch()?.name && stretch().label;
const isBackground = () => stretch()?.name && !stretch().label;

/** Keep what is selected as the store has it, after an undo or a change from another tab. */
function followStore() {
  const { selection, data } = viewer;
  if (data && selection?.reason === "missed") {
    const isIt = (one) =>
      ["label", "start", "end"].every((field) => one[field] === selection[field]);
    selection.name ??= data.stretches.find(isIt)?.name;
  }
  if (!selection?.name || !data) return;
  const stored = [...data.stretches, ...data.zones].find((one) => one.name === selection.name);
  if (!stored) viewer.select(null);
  else if (JSON.stringify(stored) !== followed) viewer.amend(stored); // else a drag would be cut short
  followed = JSON.stringify(stored);
}

/** Change the selection, and the store too if it is there. */
async function change(changes) {
  const { name, recording } = viewer.selection;
  viewer.amend(changes);
  if (!name) return;
  await session.edit("adjust", { recording, name, changes });
  followed = null;
  followStore();
}

function setEdge(edge) {
  const { time, recording } = viewer;
  const fresh =
    edge === "start"
      ? { start: time, end: time + NEW_LENGTH }
      : { start: Math.max(time - NEW_LENGTH, 0), end: time };
  const old = stretch();
  const wouldCross = old && (edge === "start" ? time >= old.end : time <= old.start);
  if (!old || wouldCross) viewer.select({ recording, ...fresh });
  else change({ [edge]: time });
}

function drawn(tool, box) {
  if (tool !== "box")
    return session.edit("add_zone", {
      recording: viewer.recording,
      box,
      ignore: tool === "ignore",
    });
  if (!stretch() || isBackground()) {
    viewer.select(null);
    setEdge("start");
  }
  return change(stretch().name ? { box } : { drawnBox: box });
}

/** Give the selection a class, or with null say that nothing happens in it. */
async function decide(label) {
  const chosen = stretch();
  if (!chosen || chosen.isSaving) return;
  lastLabel = label ?? lastLabel;
  if (chosen.name) return change({ label });
  const { recording, start, end, drawnBox: box, reason } = chosen;
  const position = session.queue.findIndex((one) => panels.isSame(one, chosen));
  chosen.isSaving = true;
  const saved = await session.edit("decide", {
    recording,
    label,
    start,
    end,
    box,
    watched: reason ? viewer.played : [],
  });
  chosen.isSaving = false;
  if (!saved || viewer.selection !== chosen) return;
  const next = reason && position >= 0 && (session.queue[position] ?? session.queue[0]);
  if (next && !panels.isSame(next, chosen)) return viewer.visit(next);
  viewer.select(null); // so that the next I starts another stretch, and does not trim this one
}

async function newClass() {
  const name = await panels.askForName();
  return name ? (await session.edit("add_classes", { names: [name] }))?.result[0] : undefined;
}

async function accept() {
  const { classes } = session.state;
  const label =
    [stretch().label, lastLabel, ...Object.keys(classes)].find((one) => one in classes) ??
    (await newClass());
  if (label) decide(label);
}

function visit(item) {
  viewer.visit(item);
  followStore();
}

function neighbour(items, direction, current) {
  const next = items[current < 0 ? 0 : current + direction];
  if (next) visit(next);
}

function moveInQueue(direction) {
  neighbour(
    session.queue,
    direction,
    session.queue.findIndex((one) => panels.isSame(one, viewer.selection)),
  );
  $("#queue [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

function moveInRecording(direction) {
  const { stretches = [], alarms = [] } = viewer.data ?? {};
  const from = stretch()?.start ?? viewer.time;
  const items = [...stretches, ...alarms.filter((one) => one.is_open)].filter(
    (one) => direction * (one.start - from) > 0,
  );
  neighbour(
    items.sort((a, b) => direction * (a.start - b.start)),
    direction,
    -1,
  );
}

async function similar() {
  const { recording, start, end, drawnBox, box, name } = stretch();
  const example = { recording, start, end, box: drawnBox ?? (name ? box : null) };
  if (!(await session.attempt(() => call("search", example)))) return;
  $("#kind").value = "similar";
  $("[aria-controls=queue-panel]").click();
  session.loadQueue();
}

function allElseIsBackground() {
  const { recording, start, end } = onShow();
  session.edit("decide", { recording, start, end, label: null });
}

const remove = () =>
  session.edit("delete", { recording: viewer.recording, name: viewer.selection.name });
const tool = (name) => () => viewer.overlay.begin(viewer.overlay.tool === name ? null : name);
const zoom = (factor) => () => viewer.timeline.zoom(factor, viewer.time);
const isUnmarked = () => stretch() && !isMark();

/** Each command: its keys, what the list of keys says, what it does, and when it can. */
const COMMANDS = {
  play: [
    ["Space"],
    "play or pause",
    () => (viewer.video.paused ? viewer.play() : viewer.video.pause()),
  ],
  help: [["?"], "this list", () => $("#help").showModal()],
  back: [["←"], "one frame back", () => viewer.player.step(-1)],
  forward: [["→"], "one frame on", () => viewer.player.step(1)],
  jumpBack: [
    ["Shift+←"],
    `${JUMP} seconds back`,
    () => viewer.seek(Math.max(viewer.time - JUMP, 0)),
  ],
  jumpOn: [["Shift+→"], `${JUMP} seconds on`, () => viewer.seek(viewer.time + JUMP)],
  previous: [["↑"], "previous in the queue", () => moveInQueue(-1)],
  next: [["↓"], "next in the queue", () => moveInQueue(1)],
  earlier: [["["], "previous event on the timeline", () => moveInRecording(-1)],
  later: [["]"], "next event on the timeline", () => moveInRecording(1)],
  setStart: [["I"], "start the stretch here", () => setEdge("start")],
  setEnd: [["O"], "end the stretch here", () => setEdge("end")],
  accept: [["A"], "accept, as the likeliest class", accept, isUnmarked],
  reject: [
    ["N", "R"],
    "reject: nothing happens here",
    () => decide(null),
    () => stretch() && !isBackground(),
  ],
  mark: [["1…9"], "mark or relabel as that class"],
  newClass: [
    ["C"],
    "new class",
    () => newClass().then((label) => label && isUnmarked() && decide(label)),
  ],
  watched: [["W"], "all else in view is background", allElseIsBackground],
  remove: [["Delete", "Backspace"], "delete from the store", remove, () => viewer.selection?.name],
  box: [["B"], "draw the event's box", tool("box")],
  zone: [["Z"], "draw a zone to look in", tool("zone")],
  ignore: [["X"], "draw an area to ignore", tool("ignore")],
  deselect: [["Escape"], "select nothing", () => viewer.select(null)],
  zoomIn: [["+", "="], "zoom in", zoom(2)],
  zoomOut: [["-"], "zoom out", zoom(0.5)],
  similar: [["M"], "more like this", similar, stretch],
  retrain: [
    ["T"],
    "retrain",
    () => session.attempt(() => call("retrain")),
    () => !session.state.jobs.train,
  ],
  undo: [["Ctrl+Z"], "undo", () => session.edit("undo"), () => session.state.undo],
  redo: [["Ctrl+Shift+Z", "Ctrl+Y"], "redo", () => session.edit("redo"), () => session.state.redo],
  saveModel: [
    [],
    "",
    () => session.attempt(() => download("model")),
    () => session.state.has_model,
  ],
  saveTable: [[], "", () => session.attempt(() => download("table"))],
};
const REPEATING = ["back", "forward", "jumpBack", "jumpOn", "zoomIn", "zoomOut"];
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

function canRun(name) {
  const [, , , isPossible = () => true] = COMMANDS[name];
  return Boolean(viewer.recording && isPossible());
}

function run(name) {
  const [, , action] = COMMANDS[name];
  if (canRun(name)) action();
}

function onKey(event) {
  const { target, key } = event;
  const isOwnKey = target.matches("select, [type=range]")
    ? key.startsWith("Arrow")
    : target.matches("input:not(dialog *)"); // a closed dialog's field keeps the focus for a moment
  if (isOwnKey || $("dialog[open]") || (key === " " && target.matches("button"))) return;
  if (viewer.overlay.takes(event)) return event.preventDefault();
  const isControl = event.ctrlKey || event.metaKey;
  const shift = event.shiftKey && (isControl || key.startsWith("Arrow")) ? "Shift+" : "";
  const pressed = `${isControl ? "Ctrl+" : ""}${shift}${KEY_NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase())}`;
  const { classes } = session.state;
  const label = Object.keys(classes).find((one) => classes[one].key === pressed);
  const name = Object.keys(COMMANDS).find((one) => COMMANDS[one][0].includes(pressed));
  if ((!label && !name) || (event.altKey && key.startsWith("Arrow"))) return;
  event.preventDefault();
  if (event.repeat && !REPEATING.includes(name)) return;
  if (label) decide(label);
  else run(name);
}

function draw() {
  const rename = (label, name) => session.edit("rename_class", { label, name });
  const open = (recording) => {
    viewer.select(null);
    viewer.open(recording);
  };
  panels.drawStatus(session);
  panels.drawQueue(session, viewer.selection, visit);
  panels.drawRecordings(session, viewer.recording, open);
  panels.drawClasses(session, { mark: decide, rename });
  panels.drawSelection(session, viewer.selection, viewer.overlay.tool);
  panels.drawTraining(session, threshold());
  panels.drawCommand(session, viewer.data?.zones ?? [], threshold());
  for (const button of document.querySelectorAll("[data-do]"))
    button.disabled = !canRun(button.dataset.do);
  for (const button of $("#class-buttons").children) button.disabled = !stretch();
  for (const name of ["box", "zone", "ignore"])
    $(`[data-do=${name}]`).ariaPressed = viewer.overlay.tool === name;
  viewer.draw();
}

function listen() {
  addEventListener("keydown", onKey);
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.dataset.do) run(button.dataset.do);
    if (event.detail) button?.blur(); // after a click, Space should play and not press it again
  });
  addEventListener(
    "beforeunload",
    (event) => session.saving === "saving" && event.preventDefault(),
  );
  addEventListener("pagehide", () => sessionStorage.setItem("view", JSON.stringify(onShow())));
  $("#filter").oninput = draw;
  $("#speed").onchange = ({ target }) => {
    viewer.video.playbackRate = target.value;
    target.blur();
  };
  $("#kind").onchange = ({ target }) => {
    session.loadQueue();
    target.blur();
  };
  $("#threshold").oninput = () => {
    draw();
    session.loadTimeline();
    session.loadQueue();
  };
  panels.switchTabs();
  for (const [keys, meaning] of Object.values(COMMANDS).filter(([keys]) => keys.length)) {
    $("#keys").append(element("dt", {}, element("kbd", {}, keys[0])), element("dd", {}, meaning));
  }
}

listen();
const last = JSON.parse(sessionStorage.getItem("view")) ?? {};
$("#threshold").value = last.threshold ?? 0.5;
await session.refresh();
session.keepPolling();
const { recordings } = session.catalog;
if (last.recording in recordings) viewer.open(last.recording, last.time);
else viewer.open(Object.keys(recordings)[0]);
