// Runs in the page with dom.js, and only reads. It is given the elements that `answer` selects.
//
// An answer is new if it was not there when the prompt was sent. Three things can tell: the
// element itself, what it showed, and whether it stands after the page's own copy of the prompt.
(answers, { prompt, composerBox, before, place }) => {
  const memory = (window[Symbol.for("watcher")] ??= { old: new WeakSet() });
  const plain = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const within = (elements) => {
    const holders = new Set(elements);
    return (node) => pathTo(node).some((each) => holders.has(each));
  };
  const inAnswer = within(answers);
  const likeness = (element) => {
    const nodes = [...drawn(element)];
    const text = nodes.map((each) => (each.nodeType === Node.TEXT_NODE ? each.data : (each.srcdoc ?? ""))).join("");
    const media = nodes.filter((each) => each.matches?.("img, video, iframe"));
    return [plain(text).slice(0, 2000), ...media.map((each) => each.src.slice(0, 200))].join("|");
  };

  const echoes = () => {
    // The first line is enough, and survives more of what a page does to a prompt.
    const wanted = plain(prompt.trim().split("\n")[0]).slice(0, 80);
    const found = [];
    for (const node of drawn(document.body)) {
      if (node.nodeType !== Node.TEXT_NODE || !plain(node.data).includes(wanted)) continue;
      const around = pathTo(node).filter((each) => each.nodeType === Node.ELEMENT_NODE);
      if (around.some((each) => each.matches("textarea, nav, aside, button[role=tab]"))) continue;
      const element = around.findLast((each) => each.localName !== "slot");
      if (element.isContentEditable || inAnswer(element)) continue;
      // A list of conversations at the side repeats the prompt as a title.
      const box = element.getBoundingClientRect();
      const beside = composerBox && (box.right <= composerBox.x || box.left >= composerBox.x + composerBox.width);
      if (box.width > 0 && !beside) found.push(element);
    }
    return found;
  };

  const outermost = answers.filter((each) => !inAnswer(pathTo(each).at(-2)));
  const copies = echoes();
  if (!place) {
    const likenesses = outermost.map(likeness);
    // An empty one may be the place where the answer will be put.
    outermost.forEach((each, index) => likenesses[index] && memory.old.add(each));
    return { likenesses: likenesses.filter(Boolean), echoes: copies.length };
  }

  let fresh, until;
  let from = copies.length > place.echoes ? copies.at(-1) : undefined;
  if (!before) {
    // A conversation that is opened again may have gone on since.
    [from, until] = copies.slice(place.echoes);
    fresh = from ? outermost : outermost.filter((_, index) => index === place.answers);
  } else if (from) {
    fresh = outermost.filter((each) => !memory.old.has(each));
  } else {
    const unaccounted = [...before];
    const accountFor = (each) => {
      const index = unaccounted.indexOf(likeness(each));
      return index >= 0 && unaccounted.splice(index, 1);
    };
    outermost.filter((each) => memory.old.has(each)).forEach(accountFor);
    fresh = outermost.filter((each) => !memory.old.has(each) && !accountFor(each));
  }
  const inTurn = (each) => (!from || follows(from, each)) && (!until || follows(each, until));
  fresh = fresh.filter(inTurn);
  const inFresh = within(fresh);
  memory.isFresh = (each) =>
    inFresh(each) ||
    // A result may stand beside its message, but not inside an earlier one.
    (!inAnswer(each) && inTurn(each) && Boolean(from || (fresh[0] && follows(fresh[0], each))));
  memory.inAnswer = inAnswer;
  return { text: fresh.map((each) => textOf(each)).join("\n\n").trim().slice(0, 1_000_000) };
}
