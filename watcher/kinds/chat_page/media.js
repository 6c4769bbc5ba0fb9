// Runs in the page after reading.js. It is given elements that are, or hold, images and videos.
(elements, { anywhere }) => {
  const memory = window[Symbol.for("watcher")] ?? {};
  const LARGEST_ICON = 48;
  const all = new Set(elements.flatMap((each) => [...drawn(each)].filter((node) => node.matches?.("img, video"))));
  return [...all].flatMap((each) => {
    const isVideo = each.tagName === "VIDEO";
    const source = each.currentSrc || each.src || each.querySelector("source")?.src || "";
    if (!source || /^data:image\/svg|\.svg([?#]|$)/i.test(source)) return [];
    const names = [each, each.parentElement ?? each.parentNode.host].map((one) => `${one.className} ${one.dataset.testid ?? ""}`).join(" ");
    if (/avatar|emoji|\b(icon|logo|spinner)\b/i.test(names) || /^(\w+ )?(avatar|icon|logo)$/i.test(each.alt ?? "")) return [];
    if (!each.checkVisibility()) return [];
    const box = each.getBoundingClientRect();
    // One that has not loaded has no size of its own, and only its bytes can tell what it is.
    const sized = isVideo || each.naturalWidth > 0 || each.hasAttribute("width");
    const side = Math.min(Math.max(box.width, box.height), isVideo ? Infinity : Math.max(each.naturalWidth, each.naturalHeight) || Infinity);
    if (sized && side <= LARGEST_ICON) return [];
    const fresh = Boolean(memory.isFresh?.(each) && (anywhere || memory.inAnswer(each)));
    return [{ source, kind: isVideo ? "video" : "image", fresh }];
  });
}
