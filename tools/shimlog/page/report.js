// The data holds `rows`, the process tree with parents first; `calls`, as [time, id, command, verdict,
// status, duration, ...events]; `gaps`, as [time, lost, cause];
// `words`, the strings that rows refer to by number; and `damage`, the lines that say where the log
// was altered. Logged text only ever becomes textContent.
"use strict";

const [KIND, DEPTH, TIME, PID, COMMAND, REMARKS, OUTCOME, REASON, RULE, PATH, CWD, VIA, CALL, GRANTS,
  UID, SEQ, MATCHES, HOUSEKEEPING] = Array(18).keys();
const [SESSION, UNRECORDED, STARTED, SAME] = Array(4).keys();
const ROW_HEIGHT = 24, TALLEST = 8e6, DEEPEST_INDENT = 30, COLUMNS = 120, PAGE = 100;
const MOST_EVENTS = 5;
const REFUSING = new Set(["deny", "ask", "would-deny", "would-ask"]);

const byId = (id) => document.getElementById(id);
const { rows, calls, gaps, words, damage } = JSON.parse(byId("data").textContent);
[rows, calls, gaps, words].forEach((list) => list.pop());
const lowerWords = words.map((word) => word.toLowerCase());
const isRefusal = (row) => REFUSING.has(words[row[OUTCOME]]);
const isAllowed = (row) => words[row[OUTCOME]] === "allow";
const commandOfCall = new Map(calls.map(([, id, command]) => [id, words[command]]));
const records = rows.filter((row) => row[MATCHES]);

const parents = new Int32Array(rows.length);
const lineage = [];
rows.forEach((row, i) => {
  lineage[row[DEPTH]] = i;
  parents[i] = row[DEPTH] ? lineage[row[DEPTH] - 1] : -1;
});

const view = {
  period: null, folded: new Set(), hits: null, shown: [], chosen: -1, groups: PAGE, calls: PAGE,
};

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const badge = (row) => make("span", `badge ${words[row[OUTCOME]]}`, words[row[OUTCOME]]);
const inPeriod = (time) => !view.period || (time >= view.period[0] && time < view.period[1]);

function stamp(time) {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 23).replace("T", " ");
}
const toSecond = (time) => stamp(time).slice(0, 19);

function duration(milliseconds) {
  const units = [["days", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]];
  const [name, size] = units.find(([, each]) => milliseconds >= each);
  return `${+(milliseconds / size).toFixed(1)} ${name}`;
}

function wholePeriod() {
  const times = records.map((row) => row[TIME]).concat(gaps.map(([time]) => time));
  return times.length
    ? [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b)) + 1]
    : null;
}

function drawTotals() {
  const period = wholePeriod();
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  byId("span").textContent =
    period ? `${toSecond(period[0])} to ${toSecond(period[1])} (${zone})` : "No records.";
  const refusals = records.filter(isRefusal);
  const audited = refusals.filter((row) => words[row[OUTCOME]].startsWith("would")).length;
  const totals = [
    ...(calls.length ? [["Calls", calls.length, ""]] : []),
    ["Records", records.length, ""],
    ["Allowed", records.filter(isAllowed).length, ""],
    ["Refused", refusals.length - audited, "deny"],
    ...(audited ? [["Would be refused", audited, "ask"]] : []),
    ["Sessions", rows.filter((row) => row[KIND] === SESSION).length, ""],
    ["Lost", gaps.reduce((sum, [, lost]) => sum + lost, 0), "gap"],
  ];
  byId("totals").append(...totals.map(([name, number, color]) =>
    make("div", "", make("dt", "", name), make("dd", number ? color : "", count(number)))));
}

function callRow([time, ...numbers]) {
  const [id, command, verdict, status, took, ...events] = numbers.map((number) => words[number]);
  if (events.length > MOST_EVENTS)
    events.splice(MOST_EVENTS, Infinity, `and ${events.length - MOST_EVENTS} more`);
  const line = make("tr", "", make("td", "soft", toSecond(time)),
    make("td", "", make("span", `badge ${verdict}`, verdict)),
    make("td", status === "0" ? "number status soft" : "number status", status || "-"),
    make("td", "number soft", took),
    make("td", "command", make("div", "asked", command),
      ...events.map((event) => make("div", "event", event))));
  line.onclick = () => reveal(rows.findIndex((row) => words[row[CALL]] === id), id);
  return line;
}

function drawCalls() {
  const shown = calls.filter(([time]) => inPeriod(time));
  byId("call-list").hidden = !calls.length;
  byId("calls").replaceChildren(...shown.slice(0, view.calls).map(callRow));
  byId("call-count").textContent =
    `${plural(shown.length, "call")}, oldest first. Click one to see all that it ran.`;
  byId("more-calls").hidden = shown.length <= view.calls;
}

function timelineBar(className, number, most) {
  const bar = make("i", className);
  bar.style.height = number ? `max(2px, ${95 * number / most}%)` : "0";
  return bar;
}

function drawTimeline() {
  const period = view.period || wholePeriod();
  if (!period) return;
  const [start, end] = period, step = Math.ceil((end - start) / COLUMNS);
  const columns = Array.from({ length: Math.ceil((end - start) / step) },
    (_, i) => ({ from: start + i * step, allowed: 0, refused: 0, lost: 0, gaps: 0 }));
  const columnAt = (time) => columns[Math.floor((time - start) / step)];
  for (const row of records.filter((each) => inPeriod(each[TIME]))) {
    columnAt(row[TIME]).allowed += isAllowed(row);
    columnAt(row[TIME]).refused += isRefusal(row);
  }
  for (const [time, lost] of gaps.filter(([each]) => inPeriod(each))) {
    columnAt(time).lost += lost;
    columnAt(time).gaps++;
  }
  const [allowed, refused] =
    ["allowed", "refused"].map((key) => Math.max(...columns.map((column) => column[key])));
  byId("timeline").replaceChildren(...columns.map((column) => {
    const element = make("div", column.gaps ? "column lossy" : "column",
      timelineBar("up", column.allowed, allowed), make("i", "line"),
      timelineBar("down", column.refused, refused));
    element.title = `${stamp(column.from)}\n${count(column.allowed)} allowed, ` +
      `${count(column.refused)} refused${column.gaps ? `, ${count(column.lost)} lost` : ""}`;
    element.onclick = () => setPeriod([column.from, column.from + step]);
    return element;
  }));
  byId("scale").textContent = `Each bar is ${duration(step)}: allowed above (up to ` +
    `${count(allowed)}), refused below (up to ${count(refused)}). Click one to zoom in.` +
    (gaps.length ? " Purple marks lost records." : "");
  byId("axis").replaceChildren(...[start, (start + end) / 2, end].map((time) =>
    make("span", "", (end - start < 1e4 ? stamp : toSecond)(time))));
  byId("whole").hidden = !view.period;
}

function refusalGroups() {
  const groups = new Map();
  rows.forEach((row, index) => {
    if (!row[MATCHES] || !isRefusal(row) || !inPeriod(row[TIME])) return;
    const key = [row[COMMAND], row[REMARKS], row[OUTCOME], row[REASON]].join();
    const group = groups.get(key) || { row, index, times: 0 };
    if (row[TIME] >= group.row[TIME]) Object.assign(group, { row, index });
    group.times++;
    groups.set(key, group);
  });
  return [...groups.values()].sort((a, b) => b.row[TIME] - a.row[TIME]);
}

function drawRefusals() {
  const groups = refusalGroups();
  byId("refusals").replaceChildren(...groups.slice(0, view.groups).map(({ row, index, times }) => {
    const remarks = words[row[REMARKS]].replace(`rule ${words[row[RULE]]}`, "").replace(/; $/, "");
    const line = make("tr", "", make("td", "number", count(times)), make("td", "", badge(row)),
      make("td", "", words[row[REASON]]),
      make("td", "command", words[row[COMMAND]], make("span", "soft", remarks && `  # ${remarks}`)),
      make("td", "soft", words[row[RULE]] || "none"), make("td", "soft", toSecond(row[TIME])));
    line.onclick = () => reveal(index);
    return line;
  }));
  const total = groups.reduce((sum, group) => sum + group.times, 0);
  byId("refusal-count").textContent = total
    ? `${plural(total, "refusal")}, latest first, with repeats together. Click one to find it below.`
    : "Nothing was refused.";
  byId("more").hidden = groups.length <= view.groups;
}

// Each different string is searched once, however many rows share it.
function searchTest(term) {
  const has = lowerWords.map((word) => word.includes(term));
  return (row) => String(row[PID]) === term ||
    [COMMAND, REMARKS, OUTCOME, REASON, RULE, PATH, CWD, CALL].some((field) => has[row[field]]);
}

function search() {
  const tests = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(searchTest);
  if (!tests.length && !byId("housekeeping").checked) tests.push((row) => !row[HOUSEKEEPING]);
  if (byId("refused-only").checked) tests.push(isRefusal);
  view.hits = rows.map((row) =>
    Boolean(row[MATCHES]) && inPeriod(row[TIME]) && tests.every((test) => test(row)));
  byId("match-count").textContent =
    `${count(view.hits.filter(Boolean).length)} of ${plural(records.length, "record")}`;
  view.folded.clear();
  byId("tree").scrollTop = 0;
  layOutTree();
}

function layOutTree() {
  const wanted = view.hits.slice(), hidden = new Uint8Array(rows.length);
  for (let i = rows.length - 1; i >= 0; i--) if (wanted[i] && parents[i] >= 0) wanted[parents[i]] = true;
  view.shown = [];
  parents.forEach((parent, i) => {
    hidden[i] = parent >= 0 && (hidden[parent] || view.folded.has(parent));
    if (wanted[i] && !hidden[i]) view.shown.push(i);
  });
  byId("extent").style.height = `${Math.min(view.shown.length * ROW_HEIGHT, TALLEST)}px`;
  drawTree();
}

function rowContent(row) {
  if (row[KIND] === SESSION) return [make("b", "text", `session ${words[row[COMMAND]]}`)];
  const pid = make("span", "soft", String(row[PID]));
  if (row[KIND] === UNRECORDED)
    return [pid, make("span", "text soft", "no record: a subshell or another fork, or lost")];
  const reason = words[row[REASON]] === "allowed" ? []
    : [make("span", words[row[OUTCOME]], words[row[REASON]])];
  const marks = !isAllowed(row) ? [badge(row), ...reason]
    : row[KIND] === SAME ? [make("span", "badge soft", "exec")] : [];
  const remarks = words[row[REMARKS]];
  return [pid, ...marks,
    make("span", "text", words[row[COMMAND]], make("span", "soft", remarks && `  # ${remarks}`))];
}

function treeRow(index, place) {
  const row = rows[index], isFolded = view.folded.has(index);
  const canFold = isFolded || parents[view.shown[place + 1]] === index;
  const indent = make("span", "indent"), fold = make("span", "fold", canFold ? "▾▸"[+isFolded] : "");
  indent.style.width = `${Math.min(row[DEPTH], DEEPEST_INDENT) * 18}px`;
  fold.onclick = () => canFold && setFolded(index, !isFolded);
  const line = make("div", "row", indent, fold, ...rowContent(row),
    make("span", "soft when", toSecond(row[TIME]).slice(row[KIND] === SESSION ? 0 : 11)));
  line.classList.toggle("context", !view.hits[index] && row[KIND] !== SESSION);
  line.classList.toggle("chosen", index === view.chosen);
  line.onclick = () => choose(index);
  return line;
}

// Browsers limit an element's height, so past TALLEST a pixel of scrolling stands for more.
function scrollScale() {
  const height = byId("tree").clientHeight;
  return Math.max(1, (view.shown.length * ROW_HEIGHT - height) / (TALLEST - height));
}

// Only the rows in sight exist as elements.
function drawTree() {
  const { scrollTop, clientHeight } = byId("tree"), top = scrollTop * scrollScale();
  const first = Math.floor(top / ROW_HEIGHT);
  byId("window").style.top = `${scrollTop - top % ROW_HEIGHT}px`;
  byId("window").replaceChildren(...view.shown.slice(first, first + clientHeight / ROW_HEIGHT + 2)
    .map((index, i) => treeRow(index, first + i)));
}

function setFolded(index, folded) {
  view.folded[folded ? "add" : "delete"](index);
  layOutTree();
}

function choose(index) {
  const row = rows[index];
  const asked = commandOfCall.get(row[CALL]);
  const isCall = words[row[REMARKS]]?.startsWith(`call ${words[row[CALL]]}`);
  const facts = row[KIND] < STARTED ? [] : [
    ["The model asked", asked], ["Command", !(asked && isCall) && words[row[COMMAND]]],
    ["Verdict", `${words[row[OUTCOME]]} (${words[row[REASON]]})`],
    ["Rule", words[row[RULE]]], ["Remarks", words[row[REMARKS]]], ["File", words[row[PATH]]],
    ["Grants", words[row[GRANTS]]], ["Directory", words[row[CWD]]], ["Time", stamp(row[TIME])],
    ["Process", `pid ${row[PID]}, uid ${row[UID]}, via ${words[row[VIA]]}, seq ${row[SEQ]}`]];
  byId("details").replaceChildren(...facts.filter(([, value]) => value)
    .flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]));
  view.chosen = index;
  drawTree();
}

function chooseInSight(index) {
  const tree = byId("tree");
  tree.scrollTop = (view.shown.indexOf(index) * ROW_HEIGHT - tree.clientHeight / 2) / scrollScale();
  choose(index);
}

function reveal(index, term = "") {
  byId("search").value = term;
  search();
  if (index >= 0) chooseInSight(index);
  byId("processes").scrollIntoView();
}

function setPeriod(period) {
  view.period = period;
  drawCalls();
  drawTimeline();
  drawRefusals();
  search();
}

byId("tree").onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const next = view.shown[view.shown.indexOf(view.chosen) + step];
  if (next !== undefined) chooseInSight(next);
  else if (event.key === "ArrowLeft" || event.key === "ArrowRight")
    setFolded(view.chosen, event.key === "ArrowLeft");
  else return;
  event.preventDefault();
};
byId("tree").onscroll = drawTree;
byId("search").oninput = byId("refused-only").onchange = byId("housekeeping").onchange = search;
byId("more-calls").onclick = () => {
  view.calls *= 2;
  drawCalls();
};
byId("whole").onclick = () => setPeriod(null);
byId("more").onclick = () => {
  view.groups *= 2;
  drawRefusals();
};
byId("damage").hidden = !damage;
byId("damage").append(make("pre", "", damage));
drawTotals();
setPeriod(null);
