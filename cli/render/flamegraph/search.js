// Finds the frames that a name, a site or a path stands for, written as heapgraph's answers write it.
// Frames have class names only, and a dominator tree need not follow an owner's path, so the best fit is taken.
function searchFrames(frames, query, coreClasses) {
  const spellings = (step) => {
    const object = step.replace(/\s+0x[0-9a-f]+$|^[\d,]+ × |\s+×\d+$|,\s.*| of [\d,]+( bytes)?\b.*/g, "");
    const holder = object.replace(/\[.*| @.*| \((local|key).*|\.\w+$/, "").replace(/^\$.*/, "(global variables)");
    // In `Shop::CARTS["a"]` the last name is a constant, and its frame is that of `Shop`.
    return [step, object, holder, holder.replace(/::\w+$/, "")].filter(Boolean);
  };
  const steps = query
    .toLowerCase()
    .replace(/"(?:\\.|[^"\\])*"/g, '""')
    .replace(/\(((?:[^()]|\([^()]*\))*)\) ×\d+/g, "$1")
    .split(/→|\s->\s/)
    .map((step) => step.trim())
    .filter(Boolean);

  // The frames of one step: drawn ones if there are any, and else those that sum it up with others.
  const look = (step, isAlone) => {
    const tests = (text) => ({
      whole: (frame) => frame.name === text,
      part: (frame) => frame.names.includes(text),
      summed: (frame) => frame.undrawn.includes(`\t${text}\t`),
      partSummed: (frame) => frame.undrawn.includes(text),
    });
    const [typed, object, ...shorter] = spellings(step).map(tests);
    const tries = [
      // A lone name also finds those that it is part of, unless its own class is too small to draw.
      ...(isAlone && frames.some(typed.whole) ? [[typed.part, "exact"]] : []),
      [object?.whole, "exact"],
      [object?.summed, "summed"],
      [typed.part, "exact"],
      [typed.partSummed, "summed"],
      ...shorter.flatMap((each) => [[each.whole, "near"], [each.summed, "summed"]]),
    ];
    for (const [test, fit] of tries) {
      const found = test ? frames.filter((frame) => frame.parent && test(frame)) : [];
      if (found.length) return { found: new Set(found), fit };
    }
    return { found: new Set() };
  };
  const looks = steps.map((step) => look(step, steps.length === 1));
  // Arrays are everywhere, so in a path they count only below a name that says more.
  const isCore = steps.map((step) => spellings(step).some((name) => coreClasses.includes(name)));
  const canStart = isCore.map((core) => !core || isCore.every(Boolean));

  // A frame scores for each step that it and those above it match in order. A rare name says more.
  const above = new Map([[undefined, looks.map(() => 0)]]);
  let best = { score: 0, frames: [] };
  for (const frame of frames) {
    const inherited = above.get(frame.parent);
    const scores = [];
    looks.forEach(({ found, fit }, at) => {
      const isLast = at === looks.length - 1;
      const isMatch = found.has(frame) && (canStart[at] || inherited[at - 1]);
      const score = isMatch ? (inherited[at - 1] ?? 0) + (isLast ? 2 : 1) / Math.sqrt(found.size) : 0;
      scores.push(Math.max(score, inherited[at], scores.at(-1) ?? 0));
      if (score > best.score) best = { score, frames: [], fit: isLast || fit === "summed" ? fit : "near" };
      if (score && score === best.score) best.frames.push(frame);
    });
    above.set(frame, scores);
  }
  const isNamed = (frame) => frame.name === steps.at(-1);
  // A path ends at its holder's Hash, and not at those inside it.
  const least = steps.length > 1 ? Math.min(...best.frames.map((frame) => frame.depth)) : Infinity;
  const matches = [...new Set(best.frames)].filter((frame) => frame.depth <= least).sort((a, b) => isNamed(b) - isNamed(a) || b.weight - a.weight);
  return { matches, fit: best.fit };
}
