// The flow of a class: its versions, and an editor that validates while one types.

import { address } from "./address.js";
import { get, getSummary, isOperator, path, send } from "./api.js";
import { codeBox } from "./code-box.js";
import { ask, attempt, field } from "./dialog.js";
import { diffView } from "./diff-view.js";
import { h, patch } from "./dom.js";
import { findingList } from "./findings.js";
import { count, sentence } from "./format.js";
import { badge, button, card, heading, link, muted, time } from "./parts.js";
import { askForRollout } from "./rollout-form.js";
import { failure, loading } from "./watch.js";

const TYPING_PAUSE_MS = 400;

/**
 * Unsaved texts, by class and version. They are only in memory, since a flow may hold a secret.
 * @type {Map<string, string>}
 */
const drafts = new Map();
export const forgetDrafts = () => drafts.clear();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @param {Visit} visit */
async function load({ name, query }) {
  /** @type {[Api.Summary, Api.Page<Api.FlowVersion>]} */
  const [{ classes }, { items: versions }] = await Promise.all([getSummary(), get(path`/classes/${name}/flows`)]);
  const known = classes.find((it) => it.name === name);
  /** @param {string | number | null | undefined} version @returns {Promise<Api.Flow> | undefined} */
  const flow = (version) => (version ? get(path`/classes/${name}/flows/${version}`) : undefined);
  const [opened, current] = await Promise.all([
    flow(query.get("version") ?? known?.latestVersion),
    flow(known?.version),
  ]);
  return { versions, opened, current, devices: known?.counts.devices ?? 0 };
}

/** @param {Visit} visit */
export async function showEditor(visit) {
  patch(visit.root, loading());
  try {
    edit(visit, await load(visit));
  } catch (error) {
    patch(
      visit.root,
      failure(error, () => showEditor(visit)),
    );
  }
}

/** @param {string} name @param {Awaited<ReturnType<typeof load>>} flows */
function versionList(name, { versions, opened, current }) {
  const item = (/** @type {Api.FlowVersion} */ { version, comment, author, created }) =>
    h(
      "li",
      { "aria-current": version === opened?.version && "true" },
      h(
        "div",
        { class: "spread" },
        link(address("flows", name, { version: String(version) }), `Version ${version}`),
        version === current?.version && badge("good", "Current"),
      ),
      comment && h("div", {}, comment),
      h("small", {}, `${author}, `, time(created)),
    );
  return card(
    "Versions",
    false,
    h("ul", { class: "list versions" }, versions.length ? versions.map(item) : h("li", {}, muted("None saved yet."))),
  );
}

/** @param {Api.Review | Error | undefined} review */
function verdict(review) {
  if (!review) return muted("Checking…");
  if (review instanceof Error) return [badge("warn", "Not checked"), muted(sentence(review))];
  const errors = review.findings.filter(({ severity }) => severity === "error").length;
  const scope = review.checked
    ? `Checked for ${count(review.checked, "device")}.`
    : "No device of this class has called yet, so types and properties are unchecked.";
  return [review.valid ? badge("good", "Valid") : badge("bad", count(errors, "error")), muted(scope)];
}

/** @param {Visit} visit @param {Awaited<ReturnType<typeof load>>} flows */
function edit(visit, flows) {
  const { root, name, signal } = visit;
  const { opened, current, devices } = flows;
  // A text area turns every line ending into \n.
  const [key, saved] = [`${name}/${opened?.version}`, opened?.text.replace(/\r\n?/g, "\n") ?? ""];
  const box = codeBox(drafts.get(key) ?? saved, !isOperator(), changed);
  const [top, tabs, changes, status] = [h("div"), h("header"), h("div"), h("div", { class: "verdict" })];
  const picker = h("input", { type: "file", hidden: true, onchange: () => attempt(openFile) });
  /** @type {Api.Review | Error | undefined} */
  let review;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let showsChanges = false;

  /** An edit keeps the assets and the dialect of the version that it began with. */
  const draft = () => ({
    text: box.text(),
    dialect: opened?.dialect,
    assets: Object.fromEntries(opened?.assets.map(({ id, sha256 }) => [id, sha256]) ?? []),
  });

  async function openFile() {
    const file = picker.files?.[0];
    if (file) box.replace(await file.text());
    picker.value = "";
  }

  function changed() {
    if (box.text() === saved) drafts.delete(key);
    else drafts.set(key, box.text());
    review = undefined;
    clearTimeout(timer);
    if (isOperator() && box.text()) timer = setTimeout(validate, TYPING_PAUSE_MS);
    draw();
  }

  async function validate() {
    const sent = draft();
    /** @type {Api.Review | Error} */
    const answer = await send("POST", path`/classes/${name}/validate`, sent).catch((error) => error);
    if (sent.text !== box.text()) return;
    review = answer;
    draw();
  }

  function save() {
    const comment = field(
      "What changed?",
      h("input", { name: "comment", maxlength: 1000, autocomplete: "off" }),
      "Saving sends nothing to devices.",
    );
    ask({ title: "Save a new version", action: "Save" }, comment, async (values) => {
      /** @type {Api.FlowVersion} */
      const { version } = await send("POST", path`/classes/${name}/flows`, { ...draft(), comment: values("comment") });
      drafts.delete(key);
      location.assign(address("flows", name, { version: String(version) }));
    });
  }

  function discard() {
    ask(
      { title: "Discard your changes?", action: "Discard", isDangerous: true },
      h("p", {}, "The text goes back to what was saved."),
      () => box.replace(saved),
    );
  }

  /** @param {boolean} wanted */
  function showChanges(wanted) {
    showsChanges = wanted;
    draw();
  }

  function draw() {
    const [isEdited, base] = [drafts.has(key), current ?? opened];
    const findings = review && "findings" in review ? review.findings : [];
    /** @type {Child} */
    const actions =
      isEdited || !opened
        ? [
            isEdited && button("Discard", discard),
            button("Save as a new version", save, { class: "primary", disabled: !box.text() }),
          ]
        : [
            false,
            button(`Roll out version ${opened.version}`, () => askForRollout(name, opened.version, devices), {
              class: "primary",
            }),
          ];
    patch(
      top,
      heading(
        [name, isEdited && badge("warn", "Unsaved")],
        `${opened ? `Version ${opened.version} of the flow` : "The first flow"} for ${count(devices, "device")}`,
        isOperator() && actions,
      ),
    );
    /** @param {string} text @param {boolean} isChanges */
    const tab = (text, isChanges) =>
      button(text, () => showChanges(isChanges), { "aria-pressed": String(showsChanges === isChanges) });
    patch(
      tabs,
      h("div", { class: "tabs" }, tab("Text", false), base && tab(`Changes from v${base.version}`, true)),
      isOperator() && button("Open a file", () => picker.click(), { class: "quiet" }),
    );
    box.element.hidden = showsChanges;
    box.mark(findings);
    patch(changes, showsChanges && diffView(base?.text ?? "", box.text()));
    patch(
      status,
      isOperator() &&
        box.text() !== "" && [
          h("div", { class: "row", role: "status" }, verdict(review)),
          findingList(findings, (line) => {
            showChanges(false);
            box.goTo(line);
          }),
        ],
    );
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  root.replaceChildren(
    top,
    h(
      "div",
      { class: "columns" },
      h("section", { class: "card" }, tabs, box.element, changes, status, picker),
      versionList(name, flows),
    ),
  );
  changed();
}
