// A click enlarges a picture, with its caption. Another click, Escape or Back closes it.
const enlarged = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const button = event.target.closest(".zoom");
  if (!button) return enlarged.close();
  const caption = document.createElement("p");
  caption.textContent = (button.closest("li") ?? button.closest("figure").querySelector("figcaption")).textContent;
  enlarged.replaceChildren(caption, button.querySelector("img").cloneNode());
  enlarged.showModal();
  history.pushState("enlarged", "");
});
enlarged.addEventListener("close", () => history.state === "enlarged" && history.back());
addEventListener("popstate", () => enlarged.close());
