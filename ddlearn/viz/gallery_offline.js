// The backend of the page that `explore` writes: labels stay in the browser until they are downloaded.

// As ddlearn.tables.guarded: where an apostrophe goes, so that no spreadsheet runs a cell.
const FORMULA = /^(?![+-][0-9]+(\.[0-9]+)?$)(?='*(\s*[=+\-@＝＋－＠]|[\t\r\n]))/;

/**
 * An edit holds a clip's `label`, the store's `revision` on the page that made it, whether it
 * `isDownloaded` as it stands, and `expected`: the label that the store had, and each one that a
 * download may have given it since. Edits go by id, so that later pages of the store find them.
 */
class OfflineBackend {
  kept = "";
  edits = new Map();
  downloads = 0;
  steps = { undo: [], redo: [] };
  isSaved = true;

  constructor(data) {
    this.data = data;
    this.keys = data.keys;
    this.storageKey = `ddlearn-edits-${data.key}`;
    this.load();
  }

  get canUndo() {
    return this.steps.undo.length > 0;
  }

  get canRedo() {
    return this.steps.redo.length > 0;
  }

  get warning() {
    return this.isSaved ? "" : "This browser is not keeping your labels: download them before you leave.";
  }

  labelOf(clip) {
    const edit = this.edits.get(this.data.ids[clip]);
    return edit ? edit.label : this.data.labels[clip];
  }

  isChanged(clip) {
    return this.edits.has(this.data.ids[clip]);
  }

  changed() {
    return [...this.data.ids.keys()].filter((clip) => this.isChanged(clip));
  }

  hasPreview(clip) {
    return clip in this.data.previews;
  }

  preview(clip) {
    return this.data.previews[clip];
  }

  tabs() {
    return this.data.tabs;
  }

  similar(clip) {
    return this.data.neighbors[clip] ?? [];
  }

  give(clips, name) {
    this.steps.undo.push(this.apply(clips.map((clip) => [clip, name])));
    this.steps.redo = [];
  }

  rename(old, name) {
    this.give([...this.data.ids.keys()].filter((clip) => this.labelOf(clip) === old), name);
  }

  travel(direction) {
    const step = this.steps[direction].pop();
    this.steps[direction === "undo" ? "redo" : "undo"].push(this.apply(step));
    return `the change to ${count(step.length)}`;
  }

  keepKeys(keys) {
    this.keys = keys;
    this.save();
  }

  /** Set the labels of a list of [clip, label], and return the list that takes that back. */
  apply(step) {
    const { ids, labels, revision } = this.data;
    const reverse = step.map(([clip]) => [clip, this.labelOf(clip)]);
    for (const [clip, label] of step) {
      if (label === this.labelOf(clip)) continue;
      const expected = this.edits.get(ids[clip])?.expected ?? [labels[clip]];
      if (expected.every((other) => other === label)) this.edits.delete(ids[clip]);
      else this.edits.set(ids[clip], { label, revision, isDownloaded: false, expected });
    }
    this.save();
    return reverse;
  }

  /** Drop the edits of earlier pages that the store has taken or overruled. Count the overruled. */
  followStore() {
    const { ids, labels, revision } = this.data;
    const overruled = [];
    for (const clip of this.changed()) {
      const edit = this.edits.get(ids[clip]);
      if (edit.revision >= revision) continue;
      const isPending = !edit.isDownloaded && edit.expected.includes(labels[clip]);
      if (edit.label === labels[clip] || !isPending) this.edits.delete(ids[clip]);
      if (edit.label !== labels[clip] && !isPending) overruled.push([clip, edit.label]);
    }
    if (overruled.length) this.steps.undo.push(overruled);
    this.save();
    return overruled.length;
  }

  load() {
    try {
      const saved = JSON.parse(localStorage.getItem(this.storageKey)) ?? this.savedByRelease02();
      this.edits = new Map(saved.edits.flatMap(([edit, ids]) => ids.map((id) => [id, edit])));
      ({ keys: this.keys, downloads: this.downloads } = saved);
    } catch {
      // Storage is blocked. Saving will fail too, and the page then says so.
    }
  }

  savedByRelease02() {
    const given = JSON.parse(localStorage.getItem(`ddlearn-labels-${this.data.key}`)) ?? [];
    const edits = given.map(([label, ids]) => [{ label, revision: -1, isDownloaded: false, expected: [null] }, ids]);
    return { edits, keys: this.keys, downloads: 0 };
  }

  save() {
    const alike = new Map(); // a cluster's edits are written once, since storage is small
    for (const [id, edit] of this.edits) {
      const text = JSON.stringify(edit);
      if (!alike.has(text)) alike.set(text, [edit, []]);
      alike.get(text)[1].push(id);
    }
    try {
      const { keys, downloads } = this;
      localStorage.setItem(this.storageKey, JSON.stringify({ edits: [...alike.values()], keys, downloads }));
      this.isSaved = true;
    } catch {
      this.isSaved = false;
    }
  }

  /** Return a file's name, and a table of every edit: the latest table is then all that is needed. */
  takeTable() {
    const cell = (text) => `"${text.replace(FORMULA, "'").replaceAll('"', '""')}"`;
    // Spaces around a cell are dropped on reading, unless they lie inside a path.
    const path = (id) => id.replace(/^\s/, "./$&").replace(/\s$/, "$&/");
    const rows = this.changed().map((clip) => {
      const id = this.data.ids[clip];
      const { label, revision, expected } = this.edits.get(id);
      this.edits.set(id, { label, revision, isDownloaded: true, expected: [...new Set([...expected, label])] });
      return `${cell(path(id))},${label === null ? ",yes" : `${cell(label)},`}`;
    });
    this.downloads += 1;
    this.save();
    const store = this.data.title.replace(/\.zarr$/, "").replace(/[^\p{L}\p{N}]+/gu, "_");
    const time = new Date().toLocaleString("sv").replace(/\D/g, "").slice(0, 12);
    const name = `labels-${store}-${time}-${this.downloads}.csv`;
    return { name, text: ["id,label,remove_label", ...rows, ""].join("\r\n") };
  }
}

function startOffline() {
  const offline = new OfflineBackend(JSON.parse(byId("data").textContent));
  const overruled = offline.followStore();

  function download() {
    if (!offline.changed().length) return say("There are no new labels to download.");
    const { name, text } = offline.takeTable();
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    make("a", { href, download: name }).click();
    byId("command").textContent = `${offline.data.command} ${name}`;
    byId("table").value = text;
    byId("by-hand").open = !offline.isSaved; // a sandbox blocks both storage and downloads
    byId("downloaded").showModal();
  }

  const button = make("button", { id: "download", className: "primary", onclick: download });
  byId("actions").append(button);
  byId("table").onfocus = (event) => event.target.select();
  addKey("d", "D", "download", download);
  document.addEventListener("labels", () => {
    const changed = offline.changed().length;
    button.textContent = `Download ${number(changed)} change${changed === 1 ? "" : "s"}`;
    button.disabled = !changed;
  });
  window.onstorage = (event) => {
    if (event.key !== offline.storageKey) return;
    offline.load();
    showLabels({ mayKeepKeys: false }); // two pages of different ages would take turns for ever
  };
  window.onbeforeunload = (event) => {
    if (!offline.isSaved && [...offline.edits.values()].some((edit) => !edit.isDownloaded)) event.preventDefault();
  };
  start(offline, offline.tabs());
  if (overruled) say(`The store’s labels have replaced yours on ${count(overruled)}. Undo brings yours back.`);
  else if (offline.changed().length) say("The labels that you gave earlier are here, in bold.");
}

startOffline();
