// The dominator tree, and a view of one object, which links of the form #heap-DUMP-OBJECT open.
// All text from a dump goes in as text nodes.
(() => {
  const source = document.getElementById("heaps");
  if (!source) return;
  const { heaps, texts } = JSON.parse(source.textContent);
  const dialog = document.getElementById("object");
  const [FEW, FEW_ALIKE] = [15, 4]; // the rows of one list, and of one class in it, that show at first

  heaps.forEach((heap, number) => {
    const objects = heap.objects.map((_, at) => ({ heap, href: `#heap-${number}-${at}`, children: [] }));
    const references = (pairs) => pairs.map(([at, via]) => ({ object: objects[at], via: texts[via] }));
    heap.objects.forEach((packed, at) => {
      const [address, label, detail, site, bytes, retained, count, dominator, owner, remainder, holders, holderCount, shared, sharedCount] = packed;
      Object.assign(objects[at], {
        address, bytes, retained, count, holderCount, sharedCount,
        label: texts[label], detail: texts[detail], site: texts[site],
        dominator: references(dominator)[0], owner: references(owner)[0], holders: references(holders), shared: references(shared),
        remainder: remainder.map(([name, objects, retained]) => ({ name: texts[name], objects, retained })),
      });
    });
    for (const object of objects) object.dominator?.object.children.push({ object, via: object.dominator.via });
    heap.objects = objects;
  });

  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  };
  const number = (count) => count.toLocaleString("en");
  const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
  const size = (bytes) => {
    let unit = 0;
    for (; bytes >= 999.5 && unit < 4; unit++) bytes /= 1000;
    return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][unit]}`;
  };
  const link = (object) => make("a", { href: object.href }, make("code", {}, object.label));
  const note = (...words) => make("p", { className: "note" }, ...words);
  const command = (verb, object) => make("code", {}, `heapgraph ${verb} ${object.address} ${object.heap.file}`);

  const row = (bytes, whole, toggle, ...name) => {
    const figure = make("span", { className: "size" }, size(bytes));
    figure.style.setProperty("--share", `${whole ? (100 * bytes) / whole : 0}%`);
    return make("div", { className: "row" }, figure, toggle ?? make("span", { className: "toggle" }), make("span", { className: "name" }, ...name));
  };

  // `open` makes the list below a row, when that is first asked for.
  const item = ({ object, via }, whole, open, viaIsOwn) => {
    const toggle = open && make("button", { className: "toggle", ariaExpanded: "false", ariaLabel: `Open ${object.label}` });
    const name = via && make("code", { className: "via" }, via);
    const named = [link(object), object.detail && ` ${object.detail}`];
    const element = make("li", {}, row(
      object.retained, whole, toggle,
      ...(viaIsOwn ? [...named, " ", name] : [name, " ", ...named]),
      object.site && make("small", {}, object.site),
    ));
    toggle?.addEventListener("click", () => {
      const isOpen = toggle.ariaExpanded === "true";
      toggle.ariaExpanded = String(!isOpen);
      if (element.children[1]) element.children[1].hidden = isOpen;
      else element.append(open(Number(element.parentElement.style.getPropertyValue("--depth")) + 1));
    });
    return element;
  };

  const list = (depth, items) => {
    const element = make("ul", { className: "tree" }, ...items);
    element.style.setProperty("--depth", depth);
    return element;
  };

  const summed = (bytes, whole, words) => make("li", { className: "summed" }, row(bytes, whole, null, words));

  // The rows add up to what the object retains.
  const kept = (object, whole, depth = 0, showsAll = false) => {
    const [children, later, listed] = [[], [], new Map()];
    for (const each of object.children.toSorted((a, b) => b.object.retained - a.object.retained)) {
      listed.set(each.object.label, (listed.get(each.object.label) ?? 0) + 1);
      (showsAll || (children.length < FEW && listed.get(each.object.label) <= FEW_ALIKE) ? children : later).push(each);
    }
    const element = list(depth, [
      ...children.map((each) => item(each, whole, keepsAny(each.object) ? (below) => kept(each.object, whole, below) : null)),
      later.length && make("li", {}, row(
        later.reduce((sum, each) => sum + each.object.retained, 0), whole, null,
        make("button", { className: "more", onclick: () => element.replaceWith(kept(object, whole, depth, true)) }, `Show ${later.length} more`),
      )),
      ...object.remainder.map(({ name, objects, retained }) =>
        summed(retained, whole, name ? `${number(objects)} ${listed.has(name) ? "other" : "×"} ${name}` : `${number(objects)} of other classes`)),
      object.bytes && summed(object.bytes, whole, "its own size"),
    ]);
    return element;
  };
  const keepsAny = (object) => object.children.length + object.remainder.length > 0;

  const unlisted = (count) => count > 0 && make("li", { className: "note unlisted" }, `and ${number(count)} that this page leaves out`);

  const holders = (object, depth = 0) => list(depth, [
    ...object.holders.map((each) => item(each, 0, each.object.holderCount ? (below) => holders(each.object, below) : null, true)),
    unlisted(object.holderCount - object.holders.length),
  ]);

  const path = (object) => {
    const steps = [];
    let at = object;
    for (; at.owner; at = at.owner.object) steps.unshift(link(at.owner.object), at.owner.via && make("code", { className: "via" }, ` ${at.owner.via}`), " → ");
    return steps.length && make("p", { className: "path" }, ...steps, make("code", {}, object.label));
  };

  const view = (object) => {
    const { heap } = object;
    const whole = heap.objects[0].retained;
    const share = (100 * object.retained) / (whole || 1);
    const facts = [
      ["Retains", `${size(object.retained)} in ${plural(object.count, "object")}: ${share < 0.1 ? "under 0.1" : share.toFixed(1)}% of the ${size(whole)} that is reachable`],
      ["Read in", `dump ${heap.dump}${heap.time ? `, at ${heap.time}` : ""}`],
      ["Allocated at", object.site && make("code", {}, object.site)],
      ["Dominator", object.dominator && link(object.dominator.object)],
    ].filter(([, value]) => value);
    const section = (title, ...parts) => [make("h4", {}, title), ...parts];
    return [
      make("h3", {}, make("code", {}, object.label), ` ${object.detail} `, object.address && make("code", { className: "via" }, object.address)),
      path(object),
      make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
      ...(object.holderCount ? section(`What holds it: ${plural(object.holderCount, "object")}`, make("div", { className: "holders" }, holders(object))) : []),
      ...section("What it alone keeps alive", keepsAny(object) ? make("div", { className: "kept" }, kept(object, object.retained)) : note("Nothing but itself.")),
      ...(object.sharedCount ? section(
        `What it holds with others: ${plural(object.sharedCount, "object")}`,
        make("div", { className: "shared" }, list(0, [
          ...object.shared.map((each) => item(each, 0, keepsAny(each.object) ? (below) => kept(each.object, 0, below) : null)),
          unlisted(object.sharedCount - object.shared.length),
        ])),
      ) : []),
      note("Each size is what that row retains.", ...(object.address ? [" For every reference, run ", command("show", object)] : [])),
    ].filter(Boolean);
  };

  // The address bar says what is open, so the browser's Back goes to the object before.
  const follow = () => {
    const [, heap, at] = location.hash.match(/^#heap-(\d+)-(\d+)$/) ?? [];
    const object = heaps[heap]?.objects[at];
    if (!object) return dialog.close();
    dialog.querySelector("article").replaceChildren(...view(object));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
  };
  addEventListener("hashchange", follow);
  dialog.addEventListener("close", () => {
    if (!dialog.open && location.hash.startsWith("#heap-")) location.replace("#closed");
  });
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.querySelector(".back").addEventListener("click", () => history.back());
  dialog.querySelector(".close").addEventListener("click", () => dialog.close());

  const [top] = heaps[0].objects;
  document.querySelector("#dominators .kept")?.append(kept(top, top.retained));
  follow();
})();
