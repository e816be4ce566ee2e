// The prediction page. New photos take the place of the last ones, and are analysed one at a time.
import {$, ask, phrase, say} from "./common.js";

let batch = [];  // for each file: its `body` on the page, and the server's `answer` or that it has `failed`
let downloaded = false;

function begin(files) {
  if (!files.length) return;
  $("large").close();
  $("guide").open = false;
  batch = files.map(file => ({file, body: document.createElement("div")}));
  $("results").replaceChildren(...batch.map(({file, body}) => {
    const section = document.createElement("section");
    section.append(Object.assign(document.createElement("h2"), {textContent: file.name}), body);
    return section;
  }));
  analyse(batch);
}

async function analyse(items) {
  const own = batch;
  downloaded = false;
  for (const item of items) {
    item.failed = false;
    tell(item, phrase("waiting"));
  }
  for (const item of items) {
    render();
    tell(item, phrase("analysing"), "working");
    try {
      item.answer = await ask("findings", {name: item.file.name, content: await base64(item.file)});
      item.body.innerHTML = item.answer.html;
    } catch (error) {
      item.failed = true;
      tell(item, error.cause, "alert");
    }
    if (batch !== own) return;
  }
  if (batch.length === 1) $("results").querySelector("details")?.setAttribute("open", "");
  render();
}

const isTooLarge = file => file.size > Number($("files").dataset.mostBytes);

function base64(file) {
  return new Promise((resolve, reject) => {
    const refuse = key => reject(Error(key, {cause: phrase(key)}));
    if (isTooLarge(file)) return refuse("too-large");
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => refuse("not-opened");
    reader.readAsDataURL(file);
  });
}

function tell({body}, message, className = "") {
  const line = Object.assign(document.createElement("p"), {className});
  say(line, message);
  body.replaceChildren(line);
}

const answered = () => batch.filter(item => item.answer);
const worthRetrying = () => batch.filter(item => item.failed && !isTooLarge(item.file));

function render() {
  const count = batch.length, done = answered().length, failed = batch.filter(item => item.failed).length;
  const working = done + failed < count;
  document.body.ariaBusy = working;
  $("batch").hidden = !count;
  Object.assign($("progress"), {max: count || 1, value: done});
  say($("status"), phrase("done", {done, count}), failed && phrase("failed", {failed}));
  $("status").classList.toggle("working", working);
  $("retry").hidden = working || !worthRetrying().length;
  $("download").hidden = working || !done;
}

// The rows came with the findings, so the table can be saved even after the server has stopped.
function download() {
  const answers = answered().map(item => item.answer);
  const table = new Blob([answers[0].header, ...answers.map(answer => answer.row)], {type: "text/csv"});
  Object.assign(document.createElement("a"), {href: URL.createObjectURL(table), download: "predictions.csv"}).click();
  downloaded = true;
}

// A large map keeps all that belongs to it: the file's name, the group with its mark, the label, and the legend.
function enlarge(button) {
  const section = button.closest("section");
  const figure = button.closest("figure") ?? section.querySelectorAll(".maps figure")[button.dataset.map];
  const group = figure.closest(".group");
  const parts = [
    section.querySelector("h2"),
    group?.querySelector("h3"),
    figure.querySelector("img"),
    figure.querySelector("figcaption"),
    group && !figure.querySelector(".blank") && section.querySelector(".legend"),
  ];
  $("large").lastElementChild.replaceChildren(...parts.filter(Boolean).map(part => part.cloneNode(true)));
  $("large").showModal();
}

$("files").onchange = () => {
  begin([...$("files").files]);
  $("files").value = "";  // or choosing the same file again would be no change
};
addEventListener("dragover", event => event.preventDefault());
addEventListener("drop", event => {
  event.preventDefault();
  begin([...event.dataTransfer.files]);
});
$("retry").onclick = () => analyse(worthRetrying());
$("download").onclick = download;
$("large").onclick = () => $("large").close();
$("results").onclick = ({target}) => {
  if (target.closest("button")) enlarge(target.closest("button"));
  if (target.closest("a")) $("guide").open = true;
};
addEventListener("beforeunload", event => {
  if (answered().length > 1 && !downloaded) event.preventDefault();
});

render();
