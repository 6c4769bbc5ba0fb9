// Runs in the page, and only reads. It is given the elements that `answer` selects.
//
// An answer is new if it was not there when the prompt was sent. Three things can tell: the
// element itself, what it showed, and whether it stands after the page's own copy of the prompt.
(answers, { prompt, composerBox, before, place }) => {
  const memory = (window[Symbol.for("watcher")] ??= { old: new WeakSet() });
  const plain = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const follows = (a, b) => Boolean(a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING);
  const likeness = (element) =>
    [plain(element.textContent).slice(0, 2000), ...[...element.querySelectorAll("img, video")].map((each) => each.src.slice(0, 200))].join("|");

  const echoes = () => {
    // The first line is enough, and survives more of what a page does to a prompt.
    const wanted = plain(prompt.trim().split("\n")[0]).slice(0, 80);
    const found = [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const element = walker.currentNode.parentElement;
      if (!plain(walker.currentNode.data).includes(wanted)) continue;
      if (element.isContentEditable || element.closest("textarea, nav, aside, button[role=tab]")) continue;
      if (answers.some((answer) => answer.contains(element))) continue;
      // A list of conversations at the side repeats the prompt as a title.
      const box = element.getBoundingClientRect();
      const beside = composerBox && (box.right <= composerBox.x || box.left >= composerBox.x + composerBox.width);
      if (box.width > 0 && !beside) found.push(element);
    }
    return found;
  };

  const outermost = answers.filter((each) => !answers.some((other) => other !== each && other.contains(each)));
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
  memory.isFresh = (each) =>
    fresh.some((answer) => answer.contains(each)) ||
    // A result may stand beside its message, but not inside an earlier one.
    (!outermost.some((answer) => answer.contains(each)) && inTurn(each) && Boolean(from || (fresh[0] && follows(fresh[0], each))));
  memory.inAnswer = (each) => outermost.some((answer) => answer.contains(each));
  return { text: fresh.map((each) => each.innerText ?? "").join("\n\n").trim().slice(0, 1_000_000) };
}
