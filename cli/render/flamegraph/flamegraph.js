for (const graph of document.querySelectorAll(".flamegraph")) {
  const [total, row, top, foot, sliver] = ["total", "row", "top", "foot", "sliver"].map((key) => Number(graph.dataset[key]));
  const [area, footer, search, next, reset, output, details] =
    [".frames", ".foot", "input", ".next", ".reset", "output", ".details"].map((selector) => graph.querySelector(selector));
  const frames = [...area.children].map((element) => ({
    element,
    names: `${element.querySelector("text").textContent}\n${element.dataset.name ?? ""}`.toLowerCase(),
    name: (element.dataset.name ?? element.querySelector("text").textContent).replace(/^(class|module) /, "").toLowerCase(),
    undrawn: `\t${(element.dataset.undrawn ?? "").replaceAll(graph.dataset.separator, "\t")}\t`.toLowerCase(),
    depth: Number(element.getAttribute("y")) / row,
    start: Number(element.dataset.start),
    weight: Number(element.dataset.weight),
    children: [],
  }));
  frames.slice(1).forEach((frame) => {
    frame.parent = frames[Number(frame.element.dataset.parent)];
    frame.parent.children.push(frame);
  });
  const holds = (outer, inner) => outer.start <= inner.start && inner.start + inner.weight <= outer.start + outer.weight;
  const frameAt = (event) => frames.find((frame) => frame.element === event.target.parentNode);
  const describe = (frame) => (details.textContent = frame.element.querySelector("title").textContent);
  let focus = frames[0];
  let chosen = null; // its details stay while the pointer moves, so that they can be copied
  let matches = [];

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

  const choose = (frame) => {
    chosen?.element.classList.remove("chosen");
    chosen = frame;
    if (!frame) return;
    frame.element.classList.add("chosen");
    describe(frame);
  };

  const show = (frame) => {
    choose(frame === frames[0] ? null : frame);
    zoom(frame);
  };

  const find = () => {
    const result = searchFrames(frames, search.value, graph.dataset.core.toLowerCase().split(" "));
    matches = result.matches;
    const found = new Set(matches);
    for (const frame of frames) frame.element.classList.toggle("match", found.has(frame));
    // A match under another match is counted once.
    let matched = 0;
    let end = 0;
    for (const frame of [...matches].sort((a, b) => a.start - b.start || a.depth - b.depth)) {
      if (frame.start < end) continue;
      matched += frame.weight;
      end = frame.start + frame.weight;
    }
    const percent = (100 * matched) / total;
    const share = `${percent < 0.1 ? "Under 0.1" : percent.toFixed(1)}% of ${graph.dataset.amount}`;
    const said = {
      exact: `${share} matched`,
      near: `${share} in the frames nearest to this path`,
      summed: "Too small to draw; inside these",
    };
    output.textContent = said[result.fit] ?? (search.value.trim() ? graph.dataset.noMatch : "");
    next.disabled = !matches.length;
    next.textContent = matches.length ? `Next of ${matches.length}` : "Next";
  };

  const reveal = (frame) => {
    const box = frame.element.querySelector("rect");
    const { top, bottom } = box.getBoundingClientRect();
    // The margin leaves room for a page's sticky bar above, and for the frame's details below.
    if (top < foot || bottom > innerHeight - foot) box.scrollIntoView({ block: "center" });
  };

  const jump = () => {
    if (!matches.length) return;
    const frame = matches[(matches.indexOf(chosen) + 1) % matches.length];
    show(frame);
    reveal(frame);
  };

  const onKey = (event) => {
    const at = chosen ?? focus;
    const siblings = at.parent?.children ?? [];
    const moves = {
      ArrowUp: at.parent,
      ArrowDown: at.children[0],
      ArrowLeft: siblings[siblings.indexOf(at) - 1],
      ArrowRight: siblings[siblings.indexOf(at) + 1],
    };
    if (event.key === "Enter") zoom(at);
    if (!(event.key in moves)) return;
    event.preventDefault();
    const frame = moves[event.key] ?? at;
    choose(frame);
    if (frame.element.classList.contains("outside") || frame.weight / focus.weight < sliver) zoom(frame);
    reveal(frame);
  };

  area.addEventListener("click", (event) => show(frameAt(event) ?? focus));
  area.addEventListener("pointerover", (event) => !chosen && frameAt(event) && describe(frameAt(event)));
  area.addEventListener("keydown", onKey);
  search.addEventListener("input", find);
  search.addEventListener("keydown", (event) => event.key === "Enter" && jump());
  next.addEventListener("click", jump);
  reset.addEventListener("click", () => show(frames[0]));
  addEventListener("keydown", (event) => event.key === "Escape" && show(frames[0]));
  addEventListener("resize", () => zoom(focus));
  zoom(focus);
}
