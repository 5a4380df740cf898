// What the report and the live page both show. Each function can be called again with newer content.

const PLOTLY = { displayModeBar: false, showSendToCloud: false, responsive: true };
const FIRST_CARDS = { outliers: 6, groups: 12 };

/** What is known of the page. On the live one, `linkTo(stream)` makes a stream's name lead to its details. */
const page = { content: null, linkTo: null };

// A figure takes some 30 ms to draw, so each waits until it is about to be seen.
const undrawn = new Map();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && setTimeout(draw, 0, entry.target)),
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
  if (undrawn.delete(box)) Plotly.react(box, figure.data, figure.layout, PLOTLY);
}

function discard(card) {
  const box = find(".figure", card);
  watcher.unobserve(box);
  undrawn.delete(box);
  Plotly.purge(box);
  card.remove();
}

function link(text, href) {
  return href ? Object.assign(element("a", text), { href }) : document.createTextNode(text);
}

function cell(child, className = "") {
  const cell = element("td", "", className);
  cell.append(child);
  return cell;
}

function show(content) {
  page.content = content;
  showHeader(content);
  const sections = { outliers: showCards, groups: showCards, timeline: showTimeline, events: showRest, map: showMap, streams: showChoices };
  const links = [];
  for (const [id, showSection] of Object.entries(sections)) {
    const section = find(`#${id}`);
    section.hidden = !content[id];
    if (section.hidden) continue;
    showSection(section, content[id]);
    const count = content[id].total ? ` (${spelled(content[id].total)})` : "";
    links.push(link(find("h2", section).textContent + count, `#${id}`));
  }
  fill(find("nav"), links);
}

function showHeader(content) {
  document.title = `${content.title} · streamkin`;
  find("#title").textContent = content.title;
  find("#when").textContent = [content.method && `by ${content.method}`, content.when].filter(Boolean).join(", ");
  fill(find("#summary"), [link(content.summary)]);
  for (const list of ["findings", "notes"]) {
    fill(find(`#${list}`), content[list].map((line) => element("li", line)));
  }
  for (const guide of document.querySelectorAll("[data-method]")) {
    guide.hidden = guide.dataset.method !== content.method;
  }
}

function showRest(section, { rest }) {
  find(".rest", section).textContent = rest;
}

function showCards(section, { cards, rest }) {
  const [grid, more, usual] = [find(".cards", section), find(".more", section), FIRST_CARDS[section.id]];
  const all = section.dataset.opened || cards.length <= 1.5 * usual; // a few more are not worth a click
  const shown = all ? cards : cards.slice(0, usual);
  [...grid.children].slice(shown.length).forEach(discard);
  shown.forEach((card, at) => {
    const blank = () => document.importNode(find("#card").content.firstElementChild, true);
    showCard(grid.children[at] ?? grid.appendChild(blank()), card);
  });
  showRest(section, { rest: all ? rest : "" });
  Object.assign(more, { hidden: all, textContent: `Show ${cards.length - shown.length} more` });
  more.onclick = () => ((section.dataset.opened = true), showCards(section, { cards, rest }));
}

function showCard(article, card) {
  const ofGroup = "group" in card;
  const [name, detail] = [find(".name", article), find(".detail", article)];
  article.style.setProperty("--colour", card.colour);
  article.classList.toggle("parted", Boolean(card.parted));
  fill(name, [link(card.name, !ofGroup && page.linkTo?.(card.name))]);
  fill(detail, [ofGroup ? linkToStreams(card.detail, `group=${card.group}`) : link(card.detail)]);
  for (const part of ["caption", "labels", "footnote"]) fill(find(`.${part}`, article), card[part] ? [link(card[part])] : []);
  place(find(".figure", article), card.figure);
}

/** A link that narrows the table of streams to one of its choices. */
function linkToStreams(text, choice) {
  const anchor = link(text, "#streams");
  anchor.dataset.choice = choice;
  return anchor;
}

addEventListener("click", ({ target }) => {
  const choice = target.closest?.("[data-choice]")?.dataset.choice;
  if (choice !== undefined) narrowStreams(choice, "");
});

function narrowStreams(choice, search) {
  find("#streams input").value = search;
  find("#streams select").value = choice;
  find("#streams").dispatchEvent(new Event("input"));
}

function showTimeline(section, { sizes, marks }) {
  place(find("#sizes"), sizes);
  place(find("#marks"), marks);
}

function showMap(section, { figure, rest }) {
  place(find(".figure", section), figure);
  showRest(section, { rest });
}

function showChoices(section, { choices }) {
  const select = find("select", section);
  const chosen = select.value;
  fill(select, choices.map(([value, text]) => new Option(text, value)));
  select.value = choices.some(([value]) => value === chosen) ? chosen : "";
}

function listEvents(first) {
  const text = (event) => `${event.time} ${event.sentence}`;
  const look = (query, count) => matching(page.content.events?.rows ?? [], query, count, { text, row: eventRow });
  return listing(find("#events"), { look, noun: "event", first });
}

function eventRow({ time, sentence, colour, stream }) {
  const told = cell(link(sentence, stream !== null && page.linkTo?.(stream)), "place");
  told.style.setProperty("--colour", colour);
  return rowOf([element("td", time), told]);
}

/** A row of the table of streams, from their columns. */
function streamRow({ stream, group, state, score, since, left, states, times }, row) {
  const { alarm, palette, unplaced } = page.content;
  const scored = score[row] !== null;
  const where = element("td", group[row] === null ? unplaced[states[state[row]]] : `Group ${group[row]}`, "place");
  if ((left?.[row] ?? null) !== null) where.append(element("small", `left group ${left[row]}`));
  const bar = element("td", scored ? score[row].toFixed(2) : "", scored ? "score" : "");
  const colour = group[row] === null ? alarm : palette[group[row] % palette.length];
  for (const cell of scored ? [where, bar] : []) cell.style.setProperty("--colour", colour);
  bar.style.setProperty("--share", `${50 * score[row]}%`);
  const name = cell(link(stream[row], page.linkTo?.(stream[row])));
  return rowOf([name, where, bar, element("td", times[since[row]] ?? "", "wide")]);
}
