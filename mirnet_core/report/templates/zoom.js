// A click enlarges a picture, with its caption. Another click, Escape or Back closes it.
const enlarged = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const button = event.target.closest(".zoom");
  if (!button) return enlarged.close();
  const caption = (button.closest("li") ?? button.closest("figure").querySelector("figcaption")).cloneNode(true);
  enlarged.replaceChildren(caption, button.querySelector("img").cloneNode());
  enlarged.showModal();
  history.pushState("enlarged", "");
});
enlarged.addEventListener("close", () => history.state === "enlarged" && history.back());
addEventListener("popstate", () => enlarged.close());
// A browser prints nothing of a folded list.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((list) => (list.open = true)));
