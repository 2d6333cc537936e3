"use strict";
// Draws the report's lists. All of their text is hostile, so it reaches the page only
// as text nodes. No list draws more than it is asked to show.

/**
 * @typedef {{file: number, urgency: number, severity: string, title: string, id: string, where?: string,
 *   text?: string, quotes?: string[], link?: string, accepted?: string, package?: number}} Finding
 * @typedef {{file: number, cause: string, text: string, accepted?: string}} Problem
 * @typedef {{names: string[], parents: number[], verdicts: number[], findings: Finding[],
 *   packages: {name: string, advice: string}[], problems: Problem[]}} Report
 * @typedef {{name: string, rank: number, files: number, folders?: Map<string, Branch>, children: Branch[]}} Branch
 */

const pageSize = 100;
const verdicts = ["skipped", "pass", "warn", "incomplete", "block"];
const urgencies = ["accepted", "info", "low", "medium", "high", "critical"];

/** @param {string} id */
const byID = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {Report} */
const report = JSON.parse(byID("data").textContent || "");

/** @type {string[]} */
const paths = [];
report.names.forEach((name, i) => paths.push(report.parents[i] < 0 ? name : paths[report.parents[i]] + "!" + name));

/** @param {string} name @param {string} kind @param {(Node | string | undefined | false)[]} children */
function element(name, kind, ...children) {
  const made = document.createElement(name);
  made.className = kind;
  for (const child of children) {
    if (child) made.append(child);
  }
  return made;
}

/** @param {string} word @param {string} [tone] */
const tag = (word, tone = word) => element("span", "tag " + tone.replace(/[^a-z]/g, ""), word);
/** @param {string | undefined} text */
const quiet = (text) => text && element("span", "quiet", text);
/** @param {number} n @param {string} noun */
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** @template T @param {T[]} items @param {(item: T) => HTMLElement} draw */
function list(items, draw) {
  const box = element("div", "");
  const more = element("button", "");
  let drawn = 0;
  const next = () => {
    const added = items.slice(drawn, drawn += pageSize).map(draw);
    more.before(...added);
    more.textContent = `Show more (${(items.length - drawn).toLocaleString("en")} left)`;
    if (drawn >= items.length) more.remove();
    return added[0];
  };
  more.addEventListener("click", () => {
    const first = next();
    const target = first.querySelector("summary") || Object.assign(first, { tabIndex: -1 });
    target.focus();
  });
  box.append(more);
  next();
  return box;
}

/** @param {boolean} open @param {(Node | string | undefined)[]} heading @param {() => HTMLElement} content */
function fold(open, heading, content) {
  const details = /** @type {HTMLDetailsElement} */ (element("details", "", element("summary", "", ...heading)));
  const fill = () => details.children.length === 1 && details.append(content());
  details.addEventListener("toggle", fill);
  details.open = open;
  if (open) fill();
  return details;
}

/** @template T, K @param {T[]} items @param {(item: T) => K} key */
function groups(items, key) {
  /** @type {Map<K, T[]>} */
  const all = new Map();
  for (const item of items) {
    const group = all.get(key(item));
    if (group) group.push(item); else all.set(key(item), [item]);
  }
  return [...all];
}

/** @param {Finding} f */
function drawFinding(f) {
  const title = element(f.link ? "a" : "b", "", f.title);
  if (f.link) title.setAttribute("href", f.link);
  return element("div", "entry",
    element("p", "", tag(f.severity, f.accepted ? "" : f.severity), title, " ", quiet(f.id)),
    element("p", "", element("code", "", paths[f.file]), " ", quiet(f.where)),
    ...(f.quotes || []).map((quote) => element("pre", "", quote)),
    f.text && element("p", "quiet", f.text),
    f.accepted && element("p", "", "Accepted: " + f.accepted));
}

/** @param {Problem} p */
function drawProblem(p) {
  return element("div", "entry", element("code", "", paths[p.file]), element("p", "quiet", p.text), p.accepted && element("p", "", "Accepted: " + p.accepted));
}

/** Builds the tree of folders, files and members that have a wanted file in or beneath them.
 * @param {(file: number) => boolean} wanted */
function grow(wanted) {
  const kept = paths.map((_, i) => wanted(i));
  for (let i = kept.length - 1; i >= 0; i--) {
    if (kept[i] && report.parents[i] >= 0) kept[report.parents[i]] = true;
  }
  /** @type {Branch} */
  const root = { name: "", rank: 0, files: 0, children: [] };
  /** @type {Branch[]} */
  const branches = [];
  report.names.forEach((name, i) => {
    if (!kept[i]) return;
    let at = branches[report.parents[i]] || root;
    const rank = report.verdicts[i];
    const steps = name.split("/");
    for (const step of steps.slice(0, -1)) {
      at.files++;
      at.folders ||= new Map();
      let folder = at.folders.get(step);
      if (!folder) {
        at.folders.set(step, folder = { name: step + "/", rank, files: 0, children: [] });
        at.children.push(folder);
      }
      folder.rank = Math.max(folder.rank, rank);
      at = folder;
    }
    at.files++;
    at.children.push(branches[i] = { name: steps[steps.length - 1], rank, files: 0, children: [] });
  });
  root.files = kept.filter(Boolean).length;
  return root;
}

/** @param {Branch} branch @param {{left: number}} opening how many more branches may start open @returns {HTMLElement} */
function drawChildren(branch, opening) {
  return list(branch.children.sort((a, b) => b.rank - a.rank), (child) => {
    let name = child.name;
    while (child.children.length === 1 && child.name.endsWith("/") && child.children[0].name.endsWith("/")) {
      child = child.children[0];
      name += child.name;
    }
    const heading = [tag(verdicts[child.rank]), element("code", "", name)];
    if (child.children.length === 0) return element("div", "leaf", ...heading);
    const telling = child.rank > 2 || branch.children.length === 1 || byID("query").value !== "";
    return fold(telling && opening.left-- > 0, [...heading, " ", quiet(count(child.files, "file"))], () => drawChildren(child, opening));
  });
}

/** @param {string} id @param {HTMLElement[]} content @param {string} otherwise */
const show = (id, content, otherwise) => byID(id).replaceChildren(...(content.length > 0 ? content : [element("p", "quiet", otherwise)]));

function draw() {
  const words = byID("query").value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {(string | undefined)[]} texts */
  const matches = (...texts) => {
    const text = words.length > 0 ? texts.join(" ").toLowerCase() : "";
    return words.every((word) => text.includes(word));
  };
  const least = Number(byID("least").value);
  const accepted = byID("accepted").checked;
  const findings = report.findings.filter((f) => f.urgency >= least && (accepted || !f.accepted) &&
    matches(paths[f.file], f.id, f.title, f.severity, f.package ? report.packages[f.package - 1].name : "", ...(f.quotes || [])));
  findings.sort((a, b) => b.urgency - a.urgency);
  const problems = report.problems.filter((p) => (accepted || !p.accepted) && matches(paths[p.file], p.text));
  const none = words.length > 0 || least > 0 || !accepted ? "None match the filter." : "None.";

  show("findings", groups(findings, (f) => f.urgency).map(([urgency, group], i) =>
    fold(i === 0 && urgency > 0 || urgency > 3, [tag(urgencies[urgency]), count(group.length, "finding")], () => list(group, drawFinding))), none);

  const packages = groups(findings.filter((f) => f.package), (f) => report.packages[Number(f.package) - 1]);
  byID("by-package").hidden = report.packages.length === 0;
  show("packages", packages.length === 0 ? [] : [list(packages, ([p, group]) =>
    fold(false, [tag(urgencies[group[0].urgency]), element("b", "", p.name), " ", p.advice, " ", quiet(paths[group[0].file])], () => list(group, drawFinding)))], none);

  const named = new Set([...findings, ...(least > 0 ? [] : problems)].map((item) => item.file));
  const tree = grow((i) => named.has(i) || least === 0 && matches(paths[i], verdicts[report.verdicts[i]]));
  show("files", tree.files === 0 ? [] : [drawChildren(tree, { left: 12 })], none);

  show("problems", groups(problems, (p) => p.accepted ? "accepted" : p.cause).map(([cause, group]) =>
    fold(cause !== "accepted", [tag(cause, cause === "accepted" ? "" : "incomplete"), count(group.length, "problem")], () => list(group, drawProblem))),
  report.problems.length > 0 ? "No problem matches the filter." : "No file had a problem.");
  byID("status").value = [count(findings.length, "finding"), count(problems.length, "problem"), count(tree.files, "file")].join(", ");
}

let waiting = 0;
byID("filter").addEventListener("input", () => {
  window.clearTimeout(waiting);
  waiting = window.setTimeout(draw, 100);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byID("query") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byID("query").focus();
  }
});
draw();
byID("plain").remove();
byID("lists").hidden = false;
