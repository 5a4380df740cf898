"use strict";

const find = (selector, root = document) => root.querySelector(selector);
const spelled = (count) => count.toLocaleString("en");

/** A new element. What it is given is always text, never markup. */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Give an element these children. Those that it has already stay, so that a click or a selection is not lost. */
function fill(parent, children) {
  const old = [...parent.childNodes];
  children.forEach((child, at) => {
    if (!old[at]) parent.append(child);
    else if (!old[at].isEqualNode(child)) old[at].replaceWith(child);
  });
  old.slice(children.length).forEach((child) => child.remove());
}

function rowOf(cells) {
  const row = element("tr");
  row.append(...cells);
  return row;
}

/**
 * A searchable table that holds only the rows on show, so that it is as quick with a million as with ten.
 * `look(query, count)` gives, now or later, the `total` that match and the first `rows`.
 * Returns the function that looks again.
 */
function listing(root, { look, noun, first }) {
  const MORE = 100;
  const [search, body, more] = ["input", "tbody", ".more"].map((part) => find(part, root));
  let [count, latest] = [first, 0];

  async function refresh() {
    const asked = ++latest;
    const { total, rows } = await look(search.value.trim().toLowerCase(), count + first);
    if (asked !== latest) return;
    find("output", root).value = `${spelled(total)} ${noun}${total === 1 ? "" : "s"}`;
    fill(body, total < count + first ? rows : rows.slice(0, count)); // a few more are not worth a click
    more.hidden = body.rows.length === total;
  }

  root.addEventListener("input", () => ((count = first), refresh()));
  more.addEventListener("click", () => ((count += MORE), refresh()));
  return refresh;
}

/** For `listing`: the items whose text holds the query. */
function matching(items, query, count, { text, row }) {
  const found = items.filter((item) => text(item).toLowerCase().includes(query));
  return { total: found.length, rows: found.slice(0, count).map(row) };
}
