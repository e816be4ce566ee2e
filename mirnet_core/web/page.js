// Gradio runs this once the page is shown. It provides `element`, `upload` and `server`.
const find = selector => element.querySelector(selector);
const [input, results, status, link, dialog] = ["input", ".results", "[role=status]", "a[download]", "dialog"].map(find);
let latest;

// New photos take the place of the last ones at once, and are analysed one at a time.
async function analyseAll(files) {
  if (!files.length) return;
  const records = (latest = []);
  const sections = files.map(file => sectionFor(file.name));
  results.replaceChildren(...sections);
  link.hidden = true;
  URL.revokeObjectURL(link.href);
  for (const [index, file] of files.entries()) {
    status.textContent = `${index} / ${files.length} done 已完成`;
    records.push({ ...(await analyse(file, sections[index].lastChild)), photo: file.name });
    if (latest !== records) return;
    if (files.length === 1) sections[0].querySelector("details")?.setAttribute("open", "");
  }
  status.textContent = `${files.length} / ${files.length} done 已完成`;
  const csv = await server.table({ records }).catch(() => null);
  if (!csv || latest !== records) return;
  link.href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  link.hidden = false;
}

function sectionFor(name) {
  const [section, heading, body] = ["section", "h2", "div"].map(tag => document.createElement(tag));
  section.className = "findings";
  heading.textContent = name;
  body.innerHTML = find("#waiting").innerHTML;
  section.append(heading, body);
  return section;
}

// Show one photo's findings in `body`, or why there are none, and return its record for the table.
async function analyse(file, body) {
  const tooLarge = file.size > input.dataset.mostBytes;
  const answer = tooLarge ? null : await send(file).catch(() => null);
  body.innerHTML = answer?.html ?? find(tooLarge ? "#too-large" : "#failed").innerHTML;
  return answer?.record ?? { status: "unreadable", warnings: [body.querySelector("[lang=en]").textContent] };
}

// Gradio stores an upload by its content and name, so under its own name two windows would share one file.
async function send(file) {
  const { path } = await upload(new File([file], crypto.randomUUID() + (file.name.match(/\.\w{1,5}$/) ?? "")));
  return server.findings(path);
}

input.addEventListener("change", () => {
  analyseAll([...input.files]);
  input.value = ""; // or choosing the same file again would be no change
});
document.addEventListener("dragover", event => event.preventDefault());
document.addEventListener("drop", event => {
  event.preventDefault();
  analyseAll([...event.dataTransfer.files]);
});

results.addEventListener("click", event => {
  const button = event.target.closest("button");
  if (!button) return;
  const section = button.closest("section");
  const figure = button.closest("figure") ?? section.querySelectorAll(".maps figure")[button.dataset.map];
  const parts = [section.firstChild, figure.querySelector("img"), figure.querySelector("figcaption")];
  if (figure.closest(".maps")) parts.push(section.querySelector(".legend"));
  find("dialog figure").replaceChildren(...parts.map(part => part.cloneNode(true)));
  dialog.showModal();
});
dialog.addEventListener("click", () => dialog.close());
