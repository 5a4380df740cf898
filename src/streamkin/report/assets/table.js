"use strict";

/** A new element. What it is given is always text, never markup. */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/**
 * A searchable table that holds only the rows on show, so that it is as quick with a million as with ten.
 * `texts` are searched, `cells(row)` makes a row's cells, and `wanted(row)` can narrow the search.
 */
function listing(root, { texts, cells, noun, first, wanted = () => true }) {
  const MORE = 100;
  const [search, body, more] = ["input", "tbody", ".more"].map((part) => root.querySelector(part));
  const folded = texts.map((text) => text.toLowerCase());
  let found = [];

  function extend(count) {
    for (const row of found.slice(body.rows.length, body.rows.length + count)) {
      body.insertRow().append(...cells(row));
    }
    more.hidden = body.rows.length === found.length;
  }

  function refresh() {
    const query = search.value.trim().toLowerCase();
    found = [];
    folded.forEach((text, row) => text.includes(query) && wanted(row) && found.push(row));
    root.querySelector("output").value = `${found.length.toLocaleString("en")} ${noun}${found.length === 1 ? "" : "s"}`;
    body.replaceChildren();
    extend(found.length < 2 * first ? found.length : first);
  }

  root.addEventListener("input", refresh);
  more.addEventListener("click", () => extend(MORE));
  refresh();
}

