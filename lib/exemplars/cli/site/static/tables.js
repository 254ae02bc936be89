// A table wraps its prose. Where that is not enough it scrolls sideways, and each row's labels stay in sight.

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

// How many columns hold labels: the header cells that begin a row, or else as many as it takes to tell the rows apart.
function labelColumns(rows) {
  const body = rows.filter((row) => row.some((cell) => cell.tagName === "TD"));
  if (!body.length) return 0;
  const headers = body[0].findIndex((cell) => cell.tagName === "TD");
  const labels = (count) => body.map((row) => row.slice(0, count).map((cell) => cell.textContent.trim()));
  const distinct = (count) => new Set(labels(count).map(String)).size === body.length && labels(1).every(String);
  const isShortText = (column) => body.every((row) => row[column]?.textContent.length < 40 && !/^\W*\d\.\d/.test(row[column].textContent));
  let count = Math.max(headers, 1);
  while (count < Math.min(3, body[0].length - 1) && !distinct(count) && isShortText(count)) count += 1;
  return count;
}

function pinLabels(table, frame) {
  const rows = grid(table);
  const count = labelColumns(rows);
  const columns = Array.from({ length: count }, (_, column) =>
    rows.map((row) => row[column]).filter((cell) => cell?.colSpan === 1),
  );
  const widths = () => columns.map((cells) => cells[0]?.getBoundingClientRect().width ?? 0);
  const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

  new ResizeObserver(() => {
    for (const cell of columns.flat()) cell.style.maxWidth = cell.style.minWidth = "";
    const scrolls = frame.scrollWidth > frame.clientWidth;
    frame.tabIndex = scrolls ? 0 : -1;
    frame.classList.toggle("scrolls", scrolls);
    const natural = widths();
    const shrink = (MOST_OF_THE_WIDTH * frame.clientWidth) / total(natural);
    if (scrolls && shrink < 1) {
      columns.forEach((cells, column) => {
        for (const cell of cells) cell.style.maxWidth = cell.style.minWidth = `${natural[column] * shrink}px`;
      });
    }
    const final = widths();
    columns.forEach((cells, column) => {
      for (const cell of cells) {
        cell.classList.add("label");
        cell.style.left = `${total(final.slice(0, column))}px`;
      }
    });
  }).observe(frame);
}

addEventListener("DOMContentLoaded", () => {
  for (const cell of document.querySelectorAll("article :is(td, th)")) {
    cell.classList.toggle("prose", cell.textContent.length > 60);
  }
  for (const code of document.querySelectorAll("article table .pre")) {
    code.classList.toggle("long", code.textContent.length > 20);
  }
  for (const table of document.querySelectorAll("article table")) {
    if (table.closest(".cell_output")) table.classList.add("dataframe"); // which the theme colours, light and dark
    if (!table.parentElement.matches(".pst-scrollable-table-container")) {
      const frame = Object.assign(document.createElement("div"), { className: "pst-scrollable-table-container" });
      table.replaceWith(frame);
      frame.append(table);
    }
    pinLabels(table, table.parentElement);
  }
});
