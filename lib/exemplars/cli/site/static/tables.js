// A table wraps its prose. Where that is not enough it scrolls sideways, and each row's labels stay in sight.

const FRAME = "pst-scrollable-table-container";
const MOST_COLUMNS_OF_PROSE = 4; // that fit on a phone
const MOST_LABELS = 3;
const MOST_OF_THE_WIDTH = 0.6; // that the labels may take

// The cells of each row by column. One that spans rows or columns stands in each of its places.
function grid(table) {
  const rows = [...table.rows].map(() => []);
  [...table.rows].forEach((row, top) => {
    let column = 0;
    for (const cell of row.cells) {
      while (rows[top][column]) column += 1;
      for (const spanned of rows.slice(top, top + cell.rowSpan)) {
        for (let across = 0; across < cell.colSpan; across += 1) spanned[column + across] = cell;
      }
    }
  });
  return rows;
}

// How many columns hold labels: the header cells that begin a row, and as many more as it takes to tell the rows apart.
function labelCount(rows) {
  const isData = (cell) => cell.tagName === "TD";
  const body = rows.filter((row) => row.some(isData));
  if (!body.length) return 0;
  const texts = body.map((row) => row.map((cell) => cell.textContent.trim()));
  const tellApart = (count) => new Set(texts.map((row) => row.slice(0, count).join())).size === texts.length;
  const hasGaps = (column) => texts.some((row) => !row[column]); // as where a group is named in its first row only
  const isLabel = (text = "") => text.length < 40 && !/^\W*\d+\.\d/.test(text);
  const most = Math.min(MOST_LABELS, body[0].length - 1);

  let count = Math.max(body[0].findIndex(isData), 1);
  while (count < most && (!tellApart(count) || hasGaps(count - 1)) && texts.every((row) => isLabel(row[count]))) {
    count += 1;
  }
  return count;
}

// Lay a table out for the present width of its frame. `labels` has the cells of each column of labels.
function fit(frame, labels, mayBreakCode) {
  const overflows = () => frame.scrollWidth > frame.clientWidth;
  const widths = () => labels.map((cells) => cells[0]?.getBoundingClientRect().width ?? 0);
  const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
  const setWidth = (cells, width) => cells.forEach(({ style }) => Object.assign(style, { minWidth: width, maxWidth: width }));

  setWidth(labels.flat(), "");
  frame.classList.remove("tight", "scrolls");
  frame.classList.toggle("tight", mayBreakCode && overflows());
  frame.tabIndex = overflows() ? 0 : -1;
  if (!overflows()) return;

  const natural = widths();
  const shrink = (MOST_OF_THE_WIDTH * frame.clientWidth) / total(natural);
  if (shrink < 1) labels.forEach((cells, column) => setWidth(cells, `${natural[column] * shrink}px`));
  frame.classList.add("scrolls");
  const final = widths();
  labels.forEach((cells, column) => cells.forEach(({ style }) => (style.left = `${total(final.slice(0, column))}px`)));
}

// The theme puts a table of the text in a frame that scrolls. A cell's output gets one here.
function frameOf(table) {
  if (!table.parentElement.classList.contains(FRAME)) {
    const frame = Object.assign(document.createElement("div"), { className: FRAME });
    table.replaceWith(frame);
    frame.append(table);
  }
  return table.parentElement;
}

addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll("article table")) {
    if (table.closest(".cell_output")) table.classList.add("dataframe"); // which the theme colours, light and dark
    const rows = grid(table);
    const prose = rows.flat().filter((cell) => cell.textContent.length > 60);
    const columns = rows[0]?.length;
    if (columns > MOST_COLUMNS_OF_PROSE) prose.forEach((cell) => cell.classList.add("prose")); // it may as well scroll
    const labels = Array.from({ length: labelCount(rows) }, (_, column) =>
      rows.map((row) => row[column]).filter((cell) => cell?.colSpan === 1),
    );
    labels.flat().forEach((cell) => cell.classList.add("label"));
    const mayBreakCode = prose.length > 0 || columns <= 2;
    const frame = frameOf(table);
    new ResizeObserver(() => fit(frame, labels, mayBreakCode)).observe(frame);
  }
});
