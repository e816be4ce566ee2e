// A click enlarges a picture, with its caption. Another click, Escape or Back closes it.
const enlarged = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const button = event.target.closest(".zoom");
  if (!button) return enlarged.close();
  const caption = button.closest("figure").querySelector("figcaption").cloneNode(true);
  if (button.closest("li")) caption.replaceChildren(caption.firstChild, " ", ...button.closest("li").cloneNode(true).childNodes);
  enlarged.replaceChildren(caption, button.querySelector("img").cloneNode());
  enlarged.showModal();
  history.pushState("enlarged", "");
});
enlarged.addEventListener("close", () => history.state === "enlarged" && history.back());
addEventListener("popstate", () => enlarged.close());

// A link unfolds the section that it leads into, and folding a section brings its heading back into view.
function reveal(hash) {
  const place = document.getElementById(hash.slice(1));
  place?.closest("details")?.setAttribute("open", "");
  place?.scrollIntoView();
}
for (const link of document.querySelectorAll("a[href^='#']")) link.addEventListener("click", () => reveal(link.hash));
for (const event of ["DOMContentLoaded", "hashchange"]) addEventListener(event, () => reveal(location.hash));
for (const heading of document.querySelectorAll("summary")) {
  heading.addEventListener("click", () => {
    if (heading.parentElement.getBoundingClientRect().top < 0) heading.parentElement.scrollIntoView();
  });
}

// A browser prints nothing that is folded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((each) => (each.open = true));
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});
