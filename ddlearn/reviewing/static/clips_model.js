// Retraining: its progress, and the held-out figures beside the previous ones.

import { download } from "./server.js";

const DETAIL_AFTER_MS = 3000;

const percent = (share) => (100 * share).toFixed(1);

function estimate([value, low, high] = []) {
  return value === undefined ? ["–"] : [`${percent(value)}%`, make("small", {}, `${percent(low)} to ${percent(high)}`)];
}

function recall(figures, name) {
  const formerNames = classes.keys.find((names) => names.includes(name)) ?? [];
  const found = [name, ...formerNames].map((one) => figures?.classes?.find(([label]) => label === one));
  const [, right, total] = found.find(Boolean) ?? [];
  return [total ? `${number(right)} of ${number(total)}` : "–"];
}

export class ModelPanel {
  constructor(backend) {
    this.backend = backend;
    // After the changes under way, so that it learns from them.
    const retrain = () => byId("retrain").disabled || lastChange.then(() => backend.retrain()).catch(sayProblem);
    byId("retrain").onclick = retrain;
    byId("save-model").onclick = () => download("model").catch(sayProblem);
    addKey("t", "T", "retrain", retrain);
  }

  show() {
    const { job, problem, model } = this.backend.state;
    byId("retrain").disabled = Boolean(job);
    byId("save-model").disabled = !model;
    byId("model").querySelector("progress").hidden = !job;
    byId("training").textContent = job ? job.step : problem || this.summary();
    if (job?.step !== this.step) [this.step, this.stepBegan] = [job?.step, performance.now()];
    byId("stage").textContent = job && performance.now() - this.stepBegan > DETAIL_AFTER_MS ? job.stage : "";
    byId("training").className = problem && !job ? "problem" : "quiet";
    if (model?.figures && model !== this.shown) this.showFigures(model);
    this.shown = model;
  }

  summary() {
    const { model, revision } = this.backend.state;
    if (!model) return "None yet. Retrain to see how well your labels are learned, and the mistakes.";
    if (!model.figures) return "This is the model that you brought. Retraining makes one of this store’s labels.";
    const since = model.figures.revision === revision ? "" : " Labels have changed since.";
    return `Trained on ${count(model.figures.labelled)}.${since}`;
  }

  showFigures({ figures, previous }) {
    const row = (heading, cell) =>
      make("tr", {}, make("th", {}, heading), ...[figures, previous].map((one) => make("td", {}, ...cell(one))));
    byId("figures").replaceChildren(
      make("thead", {}, make("tr", {}, ...["Held out", "Now", "Before"].map((text) => make("th", {}, text)))),
      make(
        "tbody",
        {},
        row("Accuracy", (one) => estimate(one?.accuracy)),
        row("Balanced accuracy", (one) => estimate(one?.balanced)),
        row("Labelled", (one) => [one ? number(one.labelled) : "–"]),
        ...(figures.classes ? [make("tr", {}, make("th", { colSpan: 3 }, "Right, by class"))] : []),
        ...(figures.classes ?? []).map(([name]) => row(name, (one) => recall(one, name))),
      ),
    );
    const method = figures.folds ? [`${figures.folds} folds of the labels at the time, with 95% intervals.`] : [];
    byId("caveats").replaceChildren(...[...method, ...figures.notes].map((note) => make("p", {}, note)));
  }
}
