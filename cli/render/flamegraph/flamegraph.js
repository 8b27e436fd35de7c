for (const graph of document.querySelectorAll(".flamegraph")) {
  const [total, row, top, foot, sliver] = ["total", "row", "top", "foot", "sliver"].map((key) => Number(graph.dataset[key]));
  const [area, footer, search, reset, result, details] =
    [".frames", ".foot", "input", "button", "output", ".details"].map((selector) => graph.querySelector(selector));
  const frames = [...area.children].map((element) => ({
    element,
    name: element.querySelector("text").textContent.toLowerCase(),
    depth: Number(element.getAttribute("y")) / row,
    start: Number(element.dataset.start),
    weight: Number(element.dataset.weight),
  }));
  const holds = (outer, inner) => outer.start <= inner.start && inner.start + inner.weight <= outer.start + outer.weight;
  const frameAt = (event) => frames.find((frame) => frame.element === event.target.parentNode);
  let focus = frames[0];

  const zoom = (target) => {
    focus = target;
    const pixels = graph.getBoundingClientRect().width;
    let rows = 1;
    for (const frame of frames) {
      const isAbove = frame.depth < focus.depth && holds(frame, focus);
      const isInside = frame.depth >= focus.depth && holds(focus, frame);
      const share = isAbove || frame === focus ? 1 : frame.weight / focus.weight;
      const { element } = frame;
      element.classList.toggle("above", isAbove);
      element.classList.toggle("outside", !isAbove && !isInside);
      if (!isAbove && !isInside) continue;
      element.classList.toggle("narrow", share * pixels < 28);
      element.setAttribute("x", `${share === 1 ? 0 : (100 * (frame.start - focus.start)) / focus.weight}%`);
      element.setAttribute("width", `${100 * share}%`);
      if (share >= sliver) rows = Math.max(rows, frame.depth + 1);
    }
    area.setAttribute("height", rows * row);
    footer.setAttribute("y", top + rows * row);
    graph.setAttribute("height", top + rows * row + foot);
    reset.disabled = focus === frames[0];
  };

  const highlight = () => {
    const wanted = search.value.toLowerCase();
    const matches = new Set(frames.slice(1).filter((frame) => wanted && frame.name.includes(wanted)));
    for (const frame of frames) frame.element.classList.toggle("match", matches.has(frame));
    // A match under another match is counted once.
    let matched = 0;
    let end = 0;
    for (const frame of [...matches].sort((a, b) => a.start - b.start || a.depth - b.depth)) {
      if (frame.start < end) continue;
      matched += frame.weight;
      end = frame.start + frame.weight;
    }
    result.textContent = !wanted ? "" : matches.size ? `${((100 * matched) / total).toFixed(1)}% matched` : "No match";
  };

  area.addEventListener("click", (event) => zoom(frameAt(event) ?? focus));
  area.addEventListener("pointerover", (event) => {
    const frame = frameAt(event);
    if (frame) details.textContent = frame.element.querySelector("title").textContent;
  });
  search.addEventListener("input", highlight);
  reset.addEventListener("click", () => zoom(frames[0]));
  addEventListener("keydown", (event) => event.key === "Escape" && zoom(frames[0]));
  addEventListener("resize", () => zoom(focus));
  zoom(focus);
}
