// The review page: the photo in view, the clicks on it, and the buttons.
import {$, ask, phrase, say} from "./common.js";
import {Strip} from "./strip.js";

const strip = new Strip(name => {
  $("stage").scrollIntoView({block: "nearest"});
  leaveFor(name);
}, render);
let photo = null;  // the server's answer about the photo in view
let clicks = [];
let stored = clicks;  // the clicks that the server has
let drawn = null;  // the outline in view, with the clicks that made it. It lags behind `clicks` while SAM works
let inside = true, hidden = false;
let busy = null;  // the key of a phrase, while a photo is loaded or saved
let outlining = false, storing = Promise.resolve();
let news = null;  // the phrase for what has just been done
let undo = null;  // a function that takes back the last answer or Reset. While it is null, Undo removes a click

const ACTIONS = {
  inside: {run: () => inside = true},
  outside: {run: () => inside = false},
  hide: {run: () => hidden = !hidden},
  undo: {can: () => undo || clicks.length, run: () => undo ? undo() : setClicks(clicks.slice(0, -1))},
  reset: {can: () => clicks.length, run: reset},
  accept: {can: () => drawn.clicks === clicks && drawn.path, run: () => alone("saving", () => save(drawn))},
  none: {run: () => alone("saving", () => save({mask: null}))},
  withdraw: {can: () => photo.canWithdraw, run: () => withdraw(photo)},
  "bring-back": {can: () => photo.canBringBack, run: () => bringBack(photo)},
  back: {can: () => neighbour(-1), run: () => leaveFor(neighbour(-1))},
  skip: {can: () => neighbour(1), run: () => leaveFor(neighbour(1))},
};
const neighbour = step => strip.neighbour(photo.name, step);
const isPossible = ({can = () => true}) => Boolean(photo && !busy && can());

function render() {
  const waiting = outlining && drawn.clicks !== clicks;
  const work = busy ?? (waiting && (photo.samIsLoaded ? "outlining" : "loading-sam"));
  document.body.ariaBusy = Boolean(work);
  say($("status"), work ? phrase(work) : news);
  $("status").classList.toggle("working", Boolean(work));
  // A button that is really disabled would lose the keyboard's focus.
  for (const [id, action] of Object.entries(ACTIONS)) $(id).ariaDisabled = !isPossible(action);
  $("inside").ariaPressed = inside;
  $("outside").ariaPressed = !inside;
  $("hide").ariaPressed = $("drawing").classList.toggle("plain", hidden);
  if (photo) {
    renderProgress();
    renderPhoto();
  }
}

function renderProgress() {
  const doubtful = strip.photos.filter(each => each.doubtful);
  const count = doubtful.length, done = doubtful.filter(each => each.corrected).length;
  say($("doubts"), phrase(!count ? "doubts-none" : done < count ? "doubts-left" : "doubts-done", {done, count}));
  $("doubts").classList.toggle("done", done === count);
  $("progress").value = count ? done / count : 1;
}

function renderPhoto() {
  const origin = clicks.length ? "unsaved" : photo.origin;
  const certainty = !clicks.length && photo.certainty?.toFixed(2);
  $("name").textContent = $("name").title = photo.name;
  $("origin").className = origin;
  say($("origin"), phrase(`from-${origin}`), certainty && phrase("certainty", {certainty}), photo.synthetic && phrase("synthetic"));
  $("outline").setAttribute("d", drawn.path);
  $("marks").replaceChildren(...clicks.flatMap(click => [dot(click, "rim"), dot(click, click.inside ? "inside" : "outside")]));
}

function dot(click, kind) {
  const path = document.createElementNS($("drawing").namespaceURI, "path");
  path.setAttribute("d", `M${click.at}h0`);
  path.setAttribute("class", kind);
  return path;
}

function warn(problem) {
  say($("alert").firstElementChild, problem);
  $("alert").hidden = !problem;
}

function fail(error) {
  if (!error.cause) throw error;
  warn(error.cause);
}

// Loading and saving happen one at a time, so that a key never acts on a photo that is not yet in view.
async function alone(kind, work) {
  if (busy) return;
  busy = kind;
  news = null;
  warn(null);
  render();
  await work().catch(fail).finally(() => {
    busy = null;
    render();
  });
}

// The photo in view stays, with its clicks, until the next one has arrived.
async function show(name) {
  await storeClicks();
  const next = await ask("show", {name, upcoming: strip.neighbour(name, 1)});
  const picture = Object.assign(new Image(), {id: "photo", alt: $("photo").alt, src: next.picture});
  await picture.decode();
  $("photo").replaceWith(picture);
  $("frame").style.setProperty("--ratio", picture.naturalWidth / picture.naturalHeight);
  $("frame").hidden = false;
  $("drawing").setAttribute("viewBox", `-.5 -.5 ${picture.naturalWidth} ${picture.naturalHeight}`);
  photo = next;
  clicks = stored = photo.clicks;
  drawn = {...photo.outline, clicks: clicks.length ? [] : clicks};
  [inside, hidden, undo] = [true, false, null];
  strip.follow(name);
  sessionStorage.place = localStorage.place = await digest(name);
  warn(photo.problem);
  redraw();
}

function leaveFor(name) {
  return alone("loading", async () => {
    const leavesClicks = clicks.length && name !== photo.name;
    await show(name);
    if (leavesClicks) news = phrase("clicks-kept");
  });
}

// The user is back from another tab, whose answers and clicks she should see, or from starting the server again.
async function catchUp() {
  const shown = photo, mine = clicks;
  await storeClicks();
  await strip.refresh();
  const now = await ask("show", {name: shown.name, upcoming: neighbour(1)});
  if (busy || photo !== shown || clicks !== mine) return;
  const isSame = now.version === shown.version && JSON.stringify(now.clicks) === JSON.stringify(mine);
  if (!isSame) return leaveFor(shown.name);
  warn(now.problem);
  redraw();
}

// The browser remembers the place by a digest, since a photo's name may be a patient's.
async function digest(name) {
  return new Uint32Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(name)), 0, 2).join();
}

async function start() {
  await strip.refresh();
  const digests = await Promise.all(strip.photos.map(each => digest(each.name)));
  const isOpen = each => each.doubtful && !each.corrected;
  const inThisTab = strip.photos[digests.indexOf(sessionStorage.place)];
  const lastTime = strip.photos[digests.indexOf(localStorage.place)];
  // A new tab goes on where the last one stopped, unless that was past doubtful masks which are still open.
  const resumed = lastTime && isOpen(lastTime) ? lastTime : strip.photos.find(isOpen) ?? lastTime;
  await show((inThisTab ?? resumed ?? strip.photos[0]).name);
}

// Clicks

function setClicks(wanted) {
  [clicks, hidden, news, undo] = [wanted, false, null, null];
  warn(null);
  storeClicks().catch(fail);
  redraw();
}

function reset() {
  const dropped = clicks;
  setClicks([]);
  undo = () => setClicks(dropped);
}

// Hand the clicks to the server, after any earlier ones, so that neither Skip nor a reload drops them.
function storeClicks() {
  const store = async () => {
    const wanted = clicks, {name} = photo ?? {};
    if (wanted === stored) return;
    await ask("keep_clicks", {name, clicks: wanted});
    stored = wanted;
    await strip.refresh(name);
  };
  return storing = storing.then(store, store);
}

// SAM may take minutes to download, so it blocks nothing. An answer to clicks that have since changed is dropped.
async function redraw() {
  if (!clicks.length) drawn = {...photo.outline, clicks};
  const wanted = clicks, shouldAsk = !outlining && drawn.clicks !== wanted;
  outlining ||= shouldAsk;
  render();
  if (!shouldAsk) return;
  const request = {name: photo.name, mask: photo.outline.mask, clicks};
  const outline = await ask("outline", request).catch(error => void (clicks === wanted && fail(error)));
  outlining = false;
  photo.samIsLoaded ||= Boolean(outline);
  if (clicks !== wanted) return redraw();
  if (outline) drawn = {...outline, clicks};
  render();
}

function addClick(event, isInside) {
  event.preventDefault();
  if (busy) return;
  const frame = $("photo").getBoundingClientRect();
  const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  const x = pixel((event.clientX - frame.left) / frame.width, $("photo").naturalWidth);
  const y = pixel((event.clientY - frame.top) / frame.height, $("photo").naturalHeight);
  setClicks([...clicks, {at: [x, y], inside: isInside}]);
}

// Answers

async function save({mask, clicks: madeBy}) {
  await storeClicks();
  const {name} = photo, request = {name, mask, clicks: madeBy};
  let answer = await ask("save", request);
  while (answer.earlier) {
    if (!await mayReplace(answer)) return showAgain(name);
    answer = await ask("save", {...request, replace: answer.version});
  }
  await strip.refresh(name);
  await show(neighbour(1) ?? name);
  news = phrase(mask ? "saved" : "saved-none", {name});
  if (answer.saved) undo = () => withdraw({name, version: answer.saved});
}

async function mayReplace({earlier, version}) {
  const [{picture}] = await ask("thumbnails", {names: [photo.name]});
  say($("why"), phrase(version === photo.version ? "replace-seen" : "replace-unseen"));
  $("question").querySelector("img").src = picture;
  $("earlier").textContent = earlier;
  $("question").returnValue = "";
  $("question").showModal();
  return new Promise(resolve => $("question").onclose = () => resolve($("question").returnValue === "replace"));
}

// Show the photo as it is saved now. Clicks in view stay, whatever another tab has saved beneath them.
async function showAgain(name) {
  if (name === photo.name && clicks.length) stored = null;
  await strip.refresh(name);
  await show(name);
}

function change(action, {name, version}, done, opposite) {
  return alone("saving", async () => {
    await storeClicks();
    const refusal = await ask(action, {name, version}).catch(error => error);
    await strip.refresh(name);
    await (refusal ? showAgain(name) : show(name));
    if (refusal) throw refusal;
    news = phrase(done);
    undo = () => opposite(photo);
  });
}
const withdraw = shown => change("withdraw", shown, "withdrawn", bringBack);
const bringBack = shown => change("bring_back", shown, "brought-back", withdraw);

// Events

$("drawing").onclick = event => addClick(event, inside && !event.shiftKey);
$("drawing").oncontextmenu = event => addClick(event, false);
$("alert").lastElementChild.onclick = () => warn(null);

for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = event => {
  const isDouble = event.detail > 1 && ["accept", "none", "withdraw"].includes(id);  // it would answer twice
  if (!isDouble && isPossible(action)) action.run();
  render();
};

addEventListener("keydown", event => {
  const key = event.key.toLowerCase();
  if (key === "enter" && event.repeat) event.preventDefault();  // held down on Accept, it would accept photos unseen
  const isForBrowser = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (isForBrowser || $("question").open || event.target === $("search")) return;
  const button = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === key);
  if (!button) return;
  event.preventDefault();
  if (key.startsWith("arrow") || !event.repeat) button.click();
});

addEventListener("focus", () => {
  if (photo && !busy) catchUp().catch(fail);
});

addEventListener("beforeunload", event => {
  if (clicks !== stored || busy === "saving") event.preventDefault();
});

alone("loading", start);
