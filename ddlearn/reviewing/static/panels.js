// The lists and figures around the picture. Each function draws one from what the server said.

import { $, clock, counted, duration, element, look, swatch } from "./display.js";

const MOST_LISTED = 200;
const JOBS = { train: "Training", search: "Searching", scan: "Scanning" };
const EMPTY = {
  useful: "Nothing is left to suggest.",
  found: "The model finds nothing that you have not decided on.",
  similar: "Select a stretch, and press M to find more like it.",
  mistakes: "The last training made no mistake on held-out footage, or there was none yet.",
};

const aside = (...children) => element("span", { className: "aside clipped" }, ...children);
const clipped = (text) => element("span", { className: "clipped", title: text }, text);
const drawn = new Map();

/** Fill an element, unless `source` is as it was: redrawing would lose focus and half-made clicks. */
function fill(selector, source, children) {
  const key = JSON.stringify(source);
  if (drawn.get(selector) !== key) $(selector).replaceChildren(...children());
  drawn.set(selector, key);
}

function row(isCurrent, onclick, ...cells) {
  return element("li", {}, element("button", { onclick, ariaCurrent: isCurrent }, ...cells));
}

export const isSame = (a, b) =>
  a?.recording === b?.recording && a?.start < b?.end && b?.start < a?.end;

function reasonOf({ reason, confidence, label }) {
  // "Unusual" has no probability, and nor has a likeness.
  if (!label) return reason === "similar" ? `likeness ${confidence.toFixed(2)}` : reason;
  return confidence === null ? reason : `${reason}, ${confidence.toFixed(2)}`;
}

export function drawQueue({ queue, catalog, state }, selection, pick) {
  const current = queue.findIndex((one) => isSame(one, selection));
  fill("#queue", [queue, current, state.classes], () =>
    queue.map((one, position) => {
      const { name, colour } = look(state.classes, one.label);
      const what = one.label
        ? aside(swatch(colour), `${name} · ${reasonOf(one)}`)
        : aside(reasonOf(one));
      const where = [
        clipped(catalog.recordings[one.recording].name),
        element("span", {}, clock(one.start)),
      ];
      return row(
        position === current,
        () => pick(one),
        ...where,
        what,
        aside(duration(one.end - one.start)),
      );
    }),
  );
  const isBusy = Object.keys(state.jobs).length > 0;
  $("#empty-queue").hidden = queue.length > 0;
  $("#empty-queue").textContent = isBusy ? "Looking…" : EMPTY[$("#kind").value];
}

export function drawRecordings({ catalog }, current, open) {
  const wanted = $("#filter").value.toLowerCase();
  const all = Object.entries(catalog.recordings).filter(([, one]) =>
    one.name.toLowerCase().includes(wanted),
  );
  const listed = all.slice(0, MOST_LISTED);
  fill("#recordings", [listed, current], () =>
    listed.map(([key, { name, seconds, marks, watched }]) => {
      const seen = watched
        ? `${counted(marks, "mark")}, ${duration(watched)} watched`
        : "not watched";
      return row(
        key === current,
        () => open(key),
        clipped(name),
        element("span", {}, clock(seconds, 0)),
        aside(seen),
      );
    }),
  );
  $("#unlisted").textContent =
    all.length > listed.length
      ? `And ${all.length - listed.length} more. Type part of a name.`
      : "";
}

export function drawClasses({ state, catalog, saving }, { mark, rename }) {
  const looks = Object.keys(state.classes).map((label) => ({
    label,
    ...look(state.classes, label),
  }));
  const keyOf = ({ key }) => (key ? [element("kbd", {}, key)] : []);
  fill("#class-buttons", looks, () =>
    looks.map((one) =>
      element(
        "button",
        { onclick: () => mark(one.label) },
        swatch(one.colour),
        clipped(one.name),
        ...keyOf(one),
      ),
    ),
  );
  if ($("#classes").contains(document.activeElement)) return;
  fill("#classes", [looks, catalog.counts, saving], () =>
    looks.map((one) => {
      const name = element("input", {
        value: one.name,
        className: "grow",
        ariaLabel: "Name of the class",
      });
      name.onchange = () => {
        name.blur();
        rename(one.label, name.value);
      };
      return element(
        "li",
        {},
        swatch(one.colour),
        ...keyOf(one),
        name,
        aside(counted(catalog.counts[one.label] ?? 0, "mark")),
      );
    }),
  );
}

export function drawSelection({ state }, selection, tool) {
  let [title, hint] = [
    "Nothing is selected",
    "Pick from the queue, press ↓, or drag on the timeline.",
  ];
  if (tool) {
    [title, hint] = [
      "Drag on the picture",
      "Or move the box with the arrows, size it with Shift, and press Enter.",
    ];
  } else if (selection?.isZone) {
    [title, hint] = [
      selection.ignore ? "Ignored area" : "Zone",
      "It applies to all recordings of this size.",
    ];
  } else if (selection) {
    const { name, label, reason, start, end } = selection;
    const what = label ? look(state.classes, label).name : name ? "Background" : "Stretch";
    title = `${what}, ${clock(start)} to ${clock(end)}`;
    if (name)
      hint = label
        ? "Marked. Drag its ends to trim it."
        : "Watched. What is not marked here trains as a negative.";
    else if (reason)
      hint = `${reasonOf(selection)} · When you decide, the rest of what was played counts as background.`;
    else hint = "Not saved yet. Give it a class, or say that nothing happens.";
  }
  fill("#selected", [title, hint], () => [
    element("strong", {}, title),
    element("span", { className: "aside" }, hint),
  ]);
}

export function drawTraining({ state }, threshold) {
  const reports = [state.report, state.previous];
  const [now, before] = reports.map((report) =>
    report?.thresholds.find((one) => one.threshold === threshold),
  );
  const brief = (one) => `${one.found} of ${one.marked} found, ${one.false_alarms} false`;
  const isStale = state.report && state.report.revision !== state.revision;
  const untrained = state.has_model
    ? "Showing the model that you gave."
    : "Decide on a few stretches, then train a detector.";
  $("#summary").textContent = now
    ? `Held out: ${brief(now)}${before ? `\nBefore: ${brief(before)}` : ""}`
    : untrained;

  const kind = Object.keys(JOBS).find((one) => state.jobs[one]);
  const { share, stage } = state.jobs[kind] ?? {};
  const bar = $("#work progress");
  bar.hidden = !kind;
  if (share == null) bar.removeAttribute("value");
  else bar.value = share;
  const busy =
    share == null ? stage || `${JOBS[kind]}…` : `${JOBS[kind]}: ${Math.floor(100 * share)}%`;
  $("#stage-of-work").textContent = kind
    ? busy
    : isStale
      ? "There are changes since the last training."
      : "";
  document.body.dataset.jobs = Object.keys(state.jobs).join(" ");

  $("#threshold-value").textContent = threshold.toFixed(2);
  const figures = {
    Found: (one) => `${one.found} of ${one.marked}`,
    Missed: (one) => one.missed,
    "False alarms": (one) => one.false_alarms,
    "False alarms an hour": (one) => one.false_alarms_per_hour?.toFixed(1),
    "Background under alarm": (one) =>
      one.time_under_alarm === null ? null : `${(100 * one.time_under_alarm).toFixed(1)}%`,
    Watched: (one, report) => duration(report.watched),
  };
  const cells = (figure) =>
    [now, before].map((one, at) => element("td", {}, (one && figure(one, reports[at])) ?? "–"));
  const headings = element(
    "tr",
    {},
    ...["Held out", "Now", "Before"].map((text) => element("th", {}, text)),
  );
  fill("#figures", [now, before], () =>
    now
      ? [
          headings,
          ...Object.entries(figures).map(([name, figure]) =>
            element("tr", {}, element("th", {}, name), ...cells(figure)),
          ),
        ]
      : [],
  );
  const caution =
    "Only watched time counts. The queue picks hard stretches, so other footage should have fewer false alarms an hour.";
  const notes = now
    ? [caution, ...state.report.notes]
    : ["Retrain to see misses and false alarms on held-out footage."];
  fill("#notes", notes, () => notes.map((note) => element("p", {}, note)));
}

export function drawCommand({ state }, zones, threshold) {
  const flags = zones.map(({ box, ignore }) => `--${ignore ? "ignore" : "zone"} ${box}`);
  const parts = [
    "ddlearn scan events.model FOOTAGE",
    "--events",
    `--threshold ${threshold}`,
    ...flags,
  ];
  $("#usage").hidden = !state.has_model;
  fill("#command", parts, () => parts.flatMap((part) => [element("span", {}, part), " "]));
}

export function drawStatus({ state, catalog, saving, failure, outage }) {
  $("#store").textContent = catalog.store ?? "";
  $("#saved").dataset.state = saving;
  $("#saved").textContent =
    { saving: "Saving…", saved: "Saved in the store", failed: "Not saved" }[saving] ?? "";
  const damage =
    state.damaged &&
    `${counted(state.damaged, "earlier change")} in the store cannot be read, and will not show.`;
  const problems = [
    failure,
    failure.includes(outage) ? "" : outage,
    ...state.problems,
    catalog.note,
    damage,
  ].filter(Boolean);
  $("#problem").hidden = !problems.length;
  fill("#problem", problems, () => [problems.join("\n")]);
  for (const kind of ["undo", "redo"])
    $(`[data-do=${kind}]`).title = state[kind] ? `${kind} ${state[kind]}` : "";
}

export function switchTabs() {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  for (const chosen of tabs) {
    chosen.onclick = () =>
      tabs.forEach((tab) => {
        tab.ariaSelected = tab === chosen;
        $(`#${tab.getAttribute("aria-controls")}`).hidden = tab !== chosen;
      });
  }
}

/** Ask for a new class's name. Resolves to "" if the user cancels. */
export function askForName() {
  const dialog = $("#naming");
  dialog.returnValue = $("#class-name").value = "";
  dialog.showModal();
  return new Promise(
    (resolve) => (dialog.onclose = () => resolve(dialog.returnValue && $("#class-name").value)),
  );
}
