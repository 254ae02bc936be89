addEventListener("DOMContentLoaded", () => {
  // On a phone, the contents are a drawer over the page. Choosing a section closes it.
  document.addEventListener("click", (event) => {
    if (event.target.closest("a[href]")) event.target.closest("dialog")?.close();
  });

  // A figure that had to shrink opens at its own size on a tap, and scrolls sideways. Another tap shrinks it again.
  for (const figure of document.querySelectorAll("article img")) {
    if (figure.closest("a, table")) continue;
    const frame = Object.assign(document.createElement("span"), { className: "zoom", tabIndex: 0, role: "button" });
    figure.replaceWith(frame);
    frame.append(figure);
    const toggle = () => (frame.ariaExpanded = frame.ariaExpanded !== "true");
    frame.addEventListener("click", toggle);
    frame.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
    new ResizeObserver(() => {
      const ownWidth = figure.getAttribute("width") ?? figure.naturalWidth;
      frame.classList.toggle("small", ownWidth > 1.3 * frame.clientWidth);
    }).observe(figure);
  }
});
