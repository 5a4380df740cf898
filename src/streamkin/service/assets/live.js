// The live page: asks the service what to show, again and again.

const EVERY = 2000; // milliseconds between looks; quicker changes cannot be read
const PATIENCE = 30000; // after which the service counts as out of reach
const LATE = 2; // seconds of lag that are worth showing
const OPEN_STREAM = "#stream=";
const dialog = find("#stream");
let paused = false;

page.linkTo = (stream) => OPEN_STREAM + encodeURIComponent(stream);

async function ask(path, query = {}) {
  // Without the user name and password that the address may hold, since fetch refuses those.
  const address = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok && response.status !== 404) throw new Error(`it answered ${response.status}`);
  return response.json();
}

async function lookUp(search, limit) {
  const choice = Object.fromEntries(new URLSearchParams(find("#streams select").value));
  const part = search ? {} : { within: find("#within").value }; // a search covers every part
  const { total, columns } = await ask("page/streams", { search, limit, ...part, ...choice });
  return { total, rows: columns.stream.map((_, row) => streamRow(columns, row)) };
}

const refreshEvents = listEvents(matchMedia("(min-width: 1000px)").matches ? 20 : 6);
const refreshStreams = listing(find("#streams"), { look: lookUp, noun: "stream", first: 20 });

function showTiles(tiles) {
  const tileOf = ({ count, name, choice, alarm }) => {
    const tile = choice === null ? link(name, "#groups") : linkToStreams(name, choice);
    tile.className = alarm && count ? "sheet alarm" : "sheet";
    tile.prepend(element("b", spelled(count)));
    return tile;
  };
  fill(find("#tiles"), tiles.map(tileOf));
}

function showHealth(word, look, problems, detail = "") {
  const pulse = find("#pulse");
  pulse.className = look;
  fill(pulse, [link(word), element("span", detail)]);
  fill(find("#problems"), problems.map((problem) => element("li", problem)));
}

async function showStream() {
  const { hash } = location;
  if (!hash.startsWith(OPEN_STREAM)) return dialog.close();
  const id = new URLSearchParams(hash.slice(1)).get("stream");
  const found = await ask("page/stream", { id });
  if (hash !== location.hash) return;
  dialog.style.setProperty("--colour", found.colour ?? "");
  fill(find(".name", dialog), [link(id)]);
  fill(find(".sentence", dialog), [link(found.sentence ?? found.detail)]);
  fill(find(".footnote", dialog), found.footnote ? [link(found.footnote)] : []);
  fill(find("#near tbody"), (found.neighbours ?? []).map(neighbourRow));
  fill(find("#story tbody"), (found.events ?? []).map((event) => eventRow({ ...event, stream: null })));
  find(".figure", dialog).hidden = !found.figure;
  if (!dialog.open) dialog.showModal();
  if (found.figure) place(find(".figure", dialog), found.figure);
}

function neighbourRow({ stream, place, colour, distance }) {
  const where = element("td", place, "place");
  where.style.setProperty("--colour", colour);
  return rowOf([cell(link(stream, page.linkTo(stream))), where, element("td", `${distance} away`)]);
}

function showParts({ parts, within }) {
  const select = find("#within");
  select.hidden = parts.length < 2;
  fill(select, parts.map(([value, text]) => new Option(text, value)));
  select.value = within;
}

async function refreshFleet() {
  const within = find("#within").value;
  const content = await ask("page/fleet", { within, have: page.content?.edition });
  if (content.detail) fill(find("#summary"), [link(content.detail)]);
  if (!content.edition || within !== find("#within").value) return;
  show(content);
  showTiles(content.tiles);
  showParts(content);
  if (content.outliers) document.title = `(${content.outliers.total}) ${document.title}`;
  await Promise.all([refreshEvents(), refreshStreams(), showStream()]);
}

let counted = []; // recent answers of the service's health, with when they came

async function refreshHealth() {
  const { readings, problems, lag, skimming, started } = await ask("health");
  const now = performance.now() / 1000;
  counted = [...counted.filter((then) => then.started === started).slice(-4), { readings, started, now }];
  const rate = (readings - counted[0].readings) / (now - counted[0].now);
  const details = [
    rate >= 1 && `${spelled(Number(rate.toPrecision(2)))} readings a second`,
    lag > LATE && `${spelled(Math.round(lag))} s behind`,
    skimming && "skimming to keep up",
  ];
  const wrong = Object.values(problems);
  const [word, look] = wrong.length ? ["Trouble", "bad"] : ["Live", "good"];
  if (!paused) showHealth(word, look, wrong, ["", ...details.filter(Boolean)].join(" · "));
}

async function keepUp() {
  try {
    if (!paused && !document.hidden) await Promise.all([refreshFleet(), refreshHealth()]);
    document.body.classList.remove("lost");
  } catch (error) {
    document.body.classList.add("lost");
    showHealth("Disconnected", "bad", [`The service is out of reach (${error.message}). What is shown may be old. Trying again.`]);
  }
  setTimeout(keepUp, EVERY);
}

find("#within").addEventListener("change", refreshFleet);
find("#pause").addEventListener("click", ({ target }) => {
  paused = !paused;
  target.textContent = paused ? "Resume" : "Pause";
  showHealth(paused ? "Paused" : "Connecting", "", []);
});

const jump = find("#jump input");
const named = (search) => ask("page/streams", { search, limit: 12 }).then(({ columns }) => columns.stream);

jump.addEventListener("input", async ({ inputType }) => {
  const typed = jump.value;
  const picked = typed && (inputType ?? "insertReplacementText") === "insertReplacementText";
  if (picked) return find("#jump").requestSubmit();
  const ids = await named(typed.trim());
  if (typed === jump.value) fill(find("#suggestions"), ids.map((id) => new Option(id, id)));
});

// One match opens that stream, and several are listed in the table.
find("#jump").addEventListener("submit", async (event) => {
  event.preventDefault();
  const typed = jump.value.trim();
  const ids = await named(typed);
  jump.value = "";
  if (ids.length === 1 || ids.includes(typed)) return (location.hash = page.linkTo(ids.length === 1 ? ids[0] : typed));
  narrowStreams("", typed);
  find("#streams").scrollIntoView();
});

addEventListener("hashchange", showStream);
find("#close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
dialog.addEventListener("close", () => {
  if (location.hash.startsWith(OPEN_STREAM)) history.replaceState(null, "", location.href.split("#")[0]);
});

find("#findings").before(Object.assign(element("div"), { id: "tiles" }));
keepUp();
