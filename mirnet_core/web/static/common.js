// What both pages share: the choice of language, their phrases, and requests to the server.
export const $ = id => document.getElementById(id);

const root = document.documentElement;
root.lang = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");
$("language").onclick = () => root.lang = localStorage.language = root.lang === "zh" ? "en" : "zh";

// A drag that starts on the page would hide a click, or be dropped as if it were a new photo.
addEventListener("dragstart", event => event.preventDefault());

// The English and the Chinese of the template `say-KEY`, with `values` in place of the words in braces.
export function phrase(key, values = {}) {
  const fill = span => span.textContent.replace(/{(\w+)}/g, (word, name) => values[name] ?? word);
  return [...$(`say-${key}`).content.children].map(fill);
}

// Show these phrases in the element. The same text is left alone, or a screen reader would read it out again.
export function say(element, ...phrases) {
  const spans = ["en", "zh"].map((lang, index) => {
    const textContent = phrases.filter(Boolean).map(texts => texts[index]).join("");
    return Object.assign(document.createElement("span"), {lang, textContent});
  });
  if (element.textContent !== spans.map(span => span.textContent).join("")) element.replaceChildren(...spans);
}

// Call an action of the server. A failure is an Error whose `cause` is a phrase.
export async function ask(action, request = {}) {
  let response, answer;
  try {
    response = await fetch(action, {method: "POST", body: JSON.stringify(request)});
    answer = await response.json();
  } catch {
    const failure = ["That failed. The terminal shows why.", "操作失败，原因请见终端。"];
    throw Error(action, {cause: response?.ok === false ? failure : phrase("stopped")});
  }
  if (!response.ok) throw Error(action, {cause: answer});
  return answer;
}
