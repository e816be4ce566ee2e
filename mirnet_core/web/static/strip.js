// The review page's list of photos: a strip of thumbnails with their state, its views, and the search by name.
import {$, ask, phrase, say} from "./common.js";

const VIEWS = {
  all: () => true,
  doubtful: photo => photo.doubtful && !photo.corrected,
  corrected: photo => photo.corrected,
  unsaved: photo => photo.unsaved,
};
const tiles = [...$("strip").children];
const plain = text => text.normalize("NFKC").toLowerCase().trim();

export class Strip {
  photos = [];  // every photo of the study, with its state
  #view = sessionStorage.view ?? "all";
  #inView = null;  // the name of the photo that is shown large
  #first = 0;  // the place of the first tile among the listed photos
  #thumbnails = new Map();  // by name
  #fetching = false;
  #narrowed;

  // `open` is called with the name of the photo that the user picks, and `narrowed` when she lists other photos.
  constructor(open, narrowed) {
    this.#narrowed = narrowed;
    for (const tile of tiles) tile.onclick = () => open(tile.title);
    for (const button of $("views").children) button.onclick = () => this.#narrow(button.dataset.view, "");
    $("search").oninput = () => this.#narrow("all", $("search").value);
    $("search").onkeydown = event => {
      if (event.key === "Enter" && !event.isComposing && !tiles[0].hidden) open(tiles[0].title);
    };
    $("earlier-tiles").onclick = () => this.#turnTo(this.#first - tiles.length);
    $("later-tiles").onclick = () => this.#turnTo(this.#first + tiles.length);
  }

  // Read every photo's state again, and the thumbnails of `changed`, or else all of them.
  async refresh(changed) {
    const photos = await ask("photos");
    const before = new Map(this.photos.map(photo => [photo.name, photo.corrected]));
    for (const {name, corrected} of photos) {
      if (!changed || name === changed || before.get(name) !== corrected) this.#thumbnails.delete(name);
    }
    this.photos = photos;
    this.#render();
  }

  // Mark this photo, and keep it or its nearest listed neighbour among the tiles.
  follow(name) {
    this.#inView = name;
    const listed = this.#listed(), next = this.neighbour(name, 1);
    const place = listed.findIndex(photo => photo.name === name || photo.name === next);
    this.#turnTo(place < 0 ? this.#first : place - place % tiles.length);
  }

  // The name of the listed photo that comes before (-1) or after (1) this one, which need not be listed itself.
  neighbour(name, step) {
    const place = this.photos.findIndex(photo => photo.name === name), isListed = this.#filter();
    return (step > 0 ? this.photos.slice(place + 1).find(isListed) : this.photos.slice(0, place).findLast(isListed))?.name;
  }

  #filter() {
    const wanted = plain($("search").value);
    return photo => VIEWS[this.#view](photo) && plain(photo.name).includes(wanted);
  }

  #listed() {
    return this.photos.filter(this.#filter());
  }

  #narrow(view, search) {
    this.#view = sessionStorage.view = view;
    $("search").value = search;
    if (view === "all" && !search) this.follow(this.#inView);
    else this.#turnTo(0);
    this.#narrowed();
  }

  #turnTo(first) {
    this.#first = first;
    this.#render();
  }

  #render() {
    const listed = this.#listed(), count = listed.length;
    const lastPage = Math.ceil(count / tiles.length) - 1;
    const first = this.#first = Math.max(0, Math.min(this.#first, lastPage * tiles.length));
    const shown = listed.slice(first, first + tiles.length), last = first + shown.length;
    for (const button of $("views").children) {
      button.ariaPressed = button.dataset.view === this.#view;
      button.querySelector("b").textContent = this.photos.filter(VIEWS[button.dataset.view]).length;
    }
    say($("range"), count ? phrase("range", {first: first + 1, last, count}) : phrase("no-photos"));
    $("earlier-tiles").ariaDisabled = first === 0;
    $("later-tiles").ariaDisabled = last === count;
    tiles.forEach((tile, index) => this.#renderTile(tile, shown[index]));
    this.#fetchThumbnails(shown.map(photo => photo.name).filter(name => !this.#thumbnails.has(name)));
  }

  #renderTile(tile, photo) {
    tile.hidden = !photo;
    if (!photo) return;
    const [picture, name, label] = tile.children, thumbnail = this.#thumbnails.get(photo.name);
    let state = ["unsaved", "corrected", "doubtful"].find(each => photo[each]) ?? "other";
    if (state === "corrected" && thumbnail?.empty) state = "no_tongue";
    if (thumbnail) picture.src = thumbnail.picture;
    else if (tile.title !== photo.name) picture.removeAttribute("src");
    tile.title = photo.name;
    tile.ariaPressed = photo.name === this.#inView;
    name.textContent = photo.name.split("/").at(-1);
    label.className = `state ${state}`;
    say(label, phrase(`tile-${state}`));
  }

  // One request at a time, so that typing in the search does not keep the server busy.
  async #fetchThumbnails(names) {
    if (this.#fetching || !names.length) return;
    this.#fetching = true;
    const photos = this.photos, thumbnails = await ask("thumbnails", {names}).catch(() => null);
    this.#fetching = false;
    if (!thumbnails) return;  // whatever the user does next says what is wrong
    if (photos === this.photos) names.forEach((name, index) => this.#thumbnails.set(name, thumbnails[index]));
    this.#render();
  }
}
