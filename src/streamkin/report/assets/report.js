const content = JSON.parse(document.getElementById("content").textContent);
const find = (selector, root = document) => root.querySelector(selector);
const PLOTLY = { displayModeBar: false, showSendToCloud: false, responsive: true };
const FIRST_CARDS = { outliers: 6, groups: 12 };

// A figure takes some 30 ms to draw, so each waits until it is about to be seen.
const undrawn = new Map();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "400px" },
);
addEventListener("beforeprint", () => [...undrawn.keys()].forEach(draw));

function place(box, figure) {
  box.style.height = `${figure.layout.height}px`;
  undrawn.set(box, figure);
  watcher.observe(box);
}

function draw(box) {
  const figure = undrawn.get(box);
  watcher.unobserve(box);
  if (undrawn.delete(box)) Plotly.newPlot(box, figure.data, figure.layout, PLOTLY);
}

function showHeader() {
  document.title = `${content.title} · streamkin`;
  find("#title").textContent = content.title;
  find("#when").textContent = [content.method && `by ${content.method}`, content.when].filter(Boolean).join(", ");
  find("#summary").textContent = content.summary;
  for (const list of ["findings", "notes"]) {
    find(`#${list}`).append(...content[list].map((line) => element("li", line)));
  }
  for (const guide of document.querySelectorAll("[data-method]")) {
    guide.hidden = guide.dataset.method !== content.method;
  }
}

function showCards(section, { cards, rest }) {
  const [grid, more, usual] = [find(".cards", section), find(".more", section), FIRST_CARDS[section.id]];
  const first = cards.length <= 1.5 * usual ? cards.length : usual; // a few more are not worth a click
  const add = (some) => some.forEach((card) => grid.append(cardOf(card)));
  const finish = () => {
    add(cards.slice(first));
    more.hidden = true;
    find(".rest", section).textContent = rest;
  };
  add(cards.slice(0, first));
  Object.assign(more, { hidden: cards.length <= first, textContent: `Show ${cards.length - first} more` });
  more.addEventListener("click", finish);
}

function cardOf(card) {
  const article = document.importNode(find("#card").content.firstElementChild, true);
  article.style.setProperty("--colour", card.colour);
  for (const part of ["name", "detail", "caption", "footnote"]) {
    find(`.${part}`, article).textContent = card[part] ?? "";
  }
  if ("group" in card) find(".detail", article).replaceChildren(linkToMembers(card));
  place(find(".figure", article), card.figure);
  return article;
}

function linkToMembers(card) {
  const link = Object.assign(element("a", card.detail), { href: "#streams" });
  link.addEventListener("click", () => {
    find("#streams input").value = "";
    find("#streams select").value = card.name;
    find("#streams").dispatchEvent(new Event("input"));
  });
  return link;
}

function showTimeline(section, { sizes, marks, events, rest }) {
  place(find("#sizes"), sizes);
  place(find("#marks"), marks);
  find(".rest", section).textContent = rest;
  const cells = (row) => events[row].map((text) => element("td", text));
  listing(find("#events"), { texts: events.map((event) => event.join(" ")), cells, noun: "event", first: 10 });
}

function showMap(section, { figure, shown }) {
  place(find(".figure", section), figure);
  const total = content.streams.stream.length;
  if (shown < total) {
    find(".rest", section).textContent = `It shows ${shown.toLocaleString("en")} of ${total.toLocaleString("en")} streams.`;
  }
}

function showStreams(section, { stream, group, state, score, since, states, times }) {
  const STATES = { outlier: "Outlier", warming: "Too few readings", stale: "Gone silent" };
  const places = group.map((id, row) => (id === null ? STATES[states[state[row]]] : `Group ${id}`));
  const select = find("select", section);
  const byNumber = new Intl.Collator("en", { numeric: true }).compare;
  const inGroup = (place) => place.startsWith("Group");
  const choices = [...new Set(places)].sort((a, b) => inGroup(a) - inGroup(b) || byNumber(a, b));
  select.append(...choices.map((place) => new Option(place)));

  function cells(row) {
    const scored = score[row] !== null;
    const place = element("td", places[row], "place");
    const bar = element("td", scored ? score[row].toFixed(2) : "", scored ? "score" : "");
    const colour = group[row] === null ? content.alarm : content.palette[group[row] % content.palette.length];
    for (const cell of scored ? [place, bar] : []) cell.style.setProperty("--colour", colour);
    bar.style.setProperty("--share", `${50 * score[row]}%`);
    return [element("td", stream[row]), place, bar, element("td", times[since[row]] ?? "", "wide")];
  }

  section.classList.toggle("timeless", times.length < 2); // a single answer has no "since"
  let chosen = "";
  section.addEventListener("input", () => (chosen = select.value));
  const wanted = (row) => !chosen || places[row] === chosen;
  listing(section, { texts: stream, cells, wanted, noun: "stream", first: 20 });
}

showHeader();
const SECTIONS = { outliers: showCards, groups: showCards, timeline: showTimeline, map: showMap, streams: showStreams };
for (const [id, show] of Object.entries(SECTIONS).filter(([id]) => content[id])) {
  const section = find(`#${id}`);
  section.hidden = false;
  show(section, content[id]);
  const count = content[id].total ? ` (${content[id].total.toLocaleString("en")})` : "";
  find("nav").append(Object.assign(element("a", find("h2", section).textContent + count), { href: `#${id}` }));
}
