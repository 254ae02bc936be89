// Search over the PAGES of searchindex.js, in place of Sphinx's own. It needs no server.
// `Stemmer` and `stopwords` come from Sphinx's language_data.js.

// The manual answers a question, where a notebook may only touch on it. Some pages mention nearly everything.
const MANUAL = /^(index|docs\/.*)\.html$/;
const ASIDE = /^(CHANGELOG|docs\/reference|figures\/README|stored\/.*)\.html$/;
const WORD = /[\p{L}\d]+/gu;

// A word's stem, in one spelling. Case is ignored, but for the explainer IF, which is not the word "if".
const stems = new Map([["IF", "IF"]]);
let stemmer;
function stem(word) {
  if (!stems.has(word)) {
    stemmer ??= new Stemmer(); // which is loaded after this file
    const american = word
      .toLowerCase()
      .replace(/(?<=\w{3})is(e[ds]?|ers?|ing|ations?)$/, "iz$1")
      .replace(/(?<=\w{3})our/, "or")
      .replace(/ence(s?)$/, "ense$1");
    stems.set(word, stemmer.stemWord(american));
  }
  return stems.get(word);
}

function stemmed(text) {
  return (text.match(WORD) ?? []).map(stem);
}

// What to look for: each word that means something, and each pair of neighbours. Punctuation is ignored.
function terms(query) {
  const words = query.match(WORD) ?? [];
  if (words.join(" ").toLowerCase() === "if") return [["IF"], stemmed("influence function")];
  const common = new Set(stopwords);
  const meaningful = words.filter((word) => word === "IF" || !common.has(word.toLowerCase()));
  const singles = (meaningful.length ? meaningful : words).map((word) => [stem(word)]);
  const pairs = words.slice(1).map((word, before) => [stem(words[before]), stem(word)]);
  return [...singles, ...pairs];
}

// How often a term stands among some stems. "dataset" and "data set" match each other, and a word's start counts half.
function count(term, words) {
  const joined = term.join("");
  let found = 0;
  words.forEach((word, at) => {
    if (word === joined || word + words[at + 1] === joined) found += 1;
    else if (term.length === 1 && joined.length > 4 && word.startsWith(joined)) found += 0.5;
  });
  return found;
}

// As in BM25, a term counts less each time that it is repeated, and less in a long text.
function density(term, words, usualLength) {
  const found = count(term, words);
  return found / (found + 1.2 * (0.4 + (0.6 * words.length) / usualLength));
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

// The pages that match, the best first, each with its best section.
function search(sought) {
  const pages = PAGES.map((page) => {
    const sections = page.sections.map((one) => ({ ...one, head: stemmed(one.heading), body: stemmed(one.text) }));
    return { ...page, sections, head: stemmed(page.title), body: sections.flatMap((one) => [...one.head, ...one.body]) };
  });
  const weights = sought.map((term) => {
    const holders = pages.filter((page) => count(term, page.body)).length;
    return Math.log(1 + pages.length / (1 + holders)); // a rare term says more
  });
  const score = (words, usualLength) => sum(sought.map((term, i) => weights[i] * density(term, words, usualLength)));
  const hits = pages.map((page) => {
    const ofSections = page.sections.map((section) => 2 * score(section.head, 3) + score(section.body, 150));
    const best = Math.max(0, ...ofSections);
    const standing = ASIDE.test(page.page) ? 0.5 : MANUAL.test(page.page) ? 1.15 : 1;
    const total = 2 * score(page.head, 3) + standing * (best + 2 * score(page.body, 2000));
    return { page, section: page.sections[ofSections.indexOf(best)], total };
  });
  return hits.filter((hit) => hit.total > 0).sort((a, b) => b.total - a.total);
}

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// The text around the first word that matches.
function snippet(text, sought) {
  const plain = text.replace(/\s+/g, " ");
  const first = [...plain.matchAll(WORD)].find(([word]) => sought.some((term) => count(term, [stem(word)])));
  const start = plain.lastIndexOf(" ", (first?.index ?? 0) - 60) + 1;
  const end = start + 220;
  return (start ? "…" : "") + plain.slice(start, end) + (plain.length > end ? "…" : "");
}

function result({ page, section }, sought) {
  const href = `${page.page.split("/").map(encodeURIComponent).join("/")}#${section.anchor}`;
  const name = page.title === section.heading ? page.title : `${page.title} › ${section.heading}`;
  const item = element("li");
  item.append(element("a", name, { href }), element("p", snippet(section.text, sought), { className: "context" }));
  return item;
}

addEventListener("DOMContentLoaded", () => {
  const query = new URLSearchParams(location.search).get("q")?.trim();
  if (!query) return;
  document.querySelectorAll("input[name=q]").forEach((input) => (input.value = query));
  const sought = terms(query);
  const hits = search(sought);
  const list = element("ul", "", { className: "search" });
  list.append(...hits.map((hit) => result(hit, sought)));
  const summary = hits.length ? "The pages that match, the best first:" : `No page mentions “${query}”.`;
  document.getElementById("search-results").append(element("p", summary), list);
});
