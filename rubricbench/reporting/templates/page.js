"use strict";
const byId = (id) => document.getElementById(id);

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[header.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/[$,<[]/g, ""));
  const compare = header.matches(".number")
    ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || direction * (number(a) - number(b))
    : (a, b) => direction * text(a).localeCompare(text(b), undefined, { numeric: true });
  body.append(...[...body.rows].sort(compare));
}

function showAttempt() {
  const view = byId(`view-${location.hash.slice(1)}`);
  const panel = byId("attempt");
  panel.hidden = !view;
  byId("overview").inert = Boolean(view);
  panel.innerHTML = view ? JSON.parse(view.textContent) : "";
  for (const image of panel.querySelectorAll("[data-figure]")) image.src = byId(image.dataset.figure).textContent;
}

// A quote is matched letter by letter, without the spaces and punctuation that rendering changes.
const letters = (text) => [...text.matchAll(/[\p{L}\p{N}]/gu)];
const folded = (match) => match[0].toLowerCase()[0];

function highlight(quote) {
  const report = document.querySelector(".report");
  for (const mark of report.querySelectorAll("mark")) mark.replaceWith(...mark.childNodes);
  report.normalize();
  for (const passage of quote.replace(/\]\([^)\s]*\)/g, "").split(/\.\.\.|…/)) markPassage(report, passage);
  report.querySelector("mark")?.scrollIntoView({ block: "center" });
}

function markPassage(report, passage) {
  const places = [];
  const walker = document.createTreeWalker(report, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const match of letters(walker.currentNode.data)) places.push({ node: walker.currentNode, match });
  }
  const text = places.map((place) => folded(place.match)).join("");
  const wanted = letters(passage).map(folded).join("");
  // A list's numbers and half a link are in the quote but not on the page: then mark its longest part that is.
  let [start, length] = [0, 0];
  for (let from = 0; from + length < wanted.length; from++) {
    for (let at; from + length < wanted.length && (at = text.indexOf(wanted.substr(from, length + 1))) >= 0; ) {
      [start, length] = [at, length + 1];
    }
  }
  if (length < Math.min(wanted.length, Math.max(20, wanted.length / 3))) return;
  const ranges = new Map();
  for (const { node, match } of places.slice(start, start + length)) {
    if (!ranges.has(node)) ranges.set(node, new Range()).get(node).setStart(node, match.index);
    ranges.get(node).setEnd(node, match.index + match[0].length);
  }
  for (const range of ranges.values()) range.surroundContents(document.createElement("mark"));
}

function activate({ target }) {
  const header = target.closest(".sortable th");
  const row = target.closest("[data-view]");
  const criterion = target.closest(".criterion");
  if (header) sortBy(header);
  else if (row) location.hash = row.dataset.view;
  else if (target.matches(".figures img")) target.classList.toggle("zoomed");
  else if (criterion) {
    document.querySelector(".chosen")?.classList.remove("chosen");
    criterion.classList.add("chosen");
    highlight(target.closest("[data-quote]").dataset.quote);
  }
}

document.addEventListener("click", activate);
if (byId("attempt")) {
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") location.hash = "";
    if (event.key === "Enter" && event.target.matches(".criterion")) activate(event);
  });
  byId("filter").addEventListener("input", ({ target }) => {
    const wanted = target.value.toLowerCase();
    for (const row of byId("tasks").tBodies[0].rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
  window.addEventListener("hashchange", showAttempt);
  showAttempt();
}
