// The report: all of its content is in the file.

const { columns, ...content } = JSON.parse(find("#content").textContent);
const allRows = [...columns.stream.keys()];

function lookUp(query, count) {
  const { stream, group, state, states } = columns;
  const chosen = find("#streams select").value;
  const wanted = (row) => chosen === `group=${group[row]}` || chosen === `state=${states[state[row]]}`;
  const forms = { text: (row) => stream[row], row: (row) => streamRow(columns, row) };
  return matching(chosen ? allRows.filter(wanted) : allRows, query, count, forms);
}

show(content);
find("#streams").classList.toggle("timeless", columns.times.length < 2); // a single answer has no "since"
listEvents(10)();
listing(find("#streams"), { look: lookUp, noun: "stream", first: 20 })();
