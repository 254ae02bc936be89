// Search over the sections in searchindex.js, in place of Sphinx's own. It needs no server.

// A word matches at the start of a word. One in capitals, such as IF, matches only itself.
function pattern(word) {
  const exact = /^[A-Z]{2,}$/.test(word);
  const stem = exact ? word : word.replace(/(?<=\w{4})s$/, "");
  const escaped = stem.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(`(?<![\\p{L}\\d])${escaped}${exact ? "(?![\\p{L}\\d])" : ""}`, exact ? "gu" : "giu");
}

// Every word counts, most of all in a short heading. A section that lacks a word comes after those with all.
function score([, , title, heading, text], patterns) {
  const count = (where, word) => (where.match(word) || []).length;
  const headed = (where, word) => (count(where, word) ? 2 + 6 / where.split(" ").length : 0);
  const scores = patterns.map((word) => headed(heading, word) + Math.log1p(count(text, word)));
  const inTitle = patterns.reduce((sum, word) => sum + headed(title, word) / 4, 0);
  const found = scores.filter(Boolean);
  return found.length && 100 * found.length + found.reduce((sum, one) => sum + one, inTitle);
}

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function result([page, anchor, title, heading, text], patterns) {
  const plain = text.replace(/\s+/g, " ");
  const start = Math.max(0, (patterns.map((word) => plain.search(word)).find((at) => at >= 0) ?? 0) - 60);
  const snippet = (start ? "…" : "") + plain.slice(start, start + 220) + (plain.length > start + 220 ? "…" : "");
  const href = `${page.split("/").map(encodeURIComponent).join("/")}#${anchor}`;
  const item = element("li");
  item.append(element("a", title === heading ? title : `${title} › ${heading}`, { href }));
  item.append(element("p", snippet, { className: "context" }));
  return item;
}

addEventListener("DOMContentLoaded", () => {
  const query = new URLSearchParams(location.search).get("q")?.trim();
  if (!query) return;
  document.querySelectorAll("input[name=q]").forEach((input) => (input.value = query));
  const patterns = query.split(/\s+/).map(pattern);
  const ranked = SECTIONS.map((section) => [score(section, patterns), section]).sort(([a], [b]) => b - a);
  const bestOfPage = new Map();
  for (const [found, section] of ranked) if (found && !bestOfPage.has(section[0])) bestOfPage.set(section[0], section);
  const list = element("ul", "", { className: "search" });
  list.append(...[...bestOfPage.values()].map((section) => result(section, patterns)));
  const summary = bestOfPage.size ? `Pages about “${query}”, the best first:` : `No page mentions “${query}”.`;
  document.getElementById("search-results").append(element("p", summary), list);
});
