// The original beside its copy. Boxes are in the original's pixels, whatever size a picture has or is shown at.

import { $, element, fetchFrom, say } from "./dom.js";

const SMALLEST_DRAG = 8; // pixels on the screen
const LARGEST_SCALE = 8;
const KEPT_PICTURES = 6;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  #sides = ["original", "copy"].map((name) => {
    const figure = $(`#${name}`);
    const [pane, stage, image, boxes, message] = [".pane", ".stage", "img", ".stage div", "p"].map((s) => $(s, figure));
    return { name, pane, stage, image, boxes, message };
  });
  #pictures = new Map();
  #size = [1, 1];
  #scale = null; // null fits the pane
  #faces = [];
  #chosen = null;
  draft = null;

  constructor(onChoose, onDraw) {
    this.onChoose = onChoose;
    for (const side of this.#sides) {
      const other = this.#sides.find((one) => one !== side).pane;
      side.pane.onscroll = () => {
        const apart = Math.abs(other.scrollLeft - side.pane.scrollLeft) + Math.abs(other.scrollTop - side.pane.scrollTop);
        if (apart > 1) other.scrollTo(side.pane.scrollLeft, side.pane.scrollTop);
      };
      side.image.onclick = () => this.draft || onChoose(null);
      side.stage.onpointerdown = (event) => this.#drag(side.stage, event, onDraw);
    }
    new ResizeObserver(() => this.#layOut()).observe($("#panes"));
  }

  // Each picture as an address in memory, or the reason why there is none. Call it early for the next photo.
  load(photo) {
    return Promise.all(this.#sides.map(({ name }) => {
      if (name === "copy" && photo.no_copy) return { why: photo.no_copy };
      const key = `${name} ${photo.version} ${photo.path}`;
      const picture = this.#pictures.get(key) ?? this.#fetch(photo, name, key);
      this.#pictures.delete(key);
      this.#pictures.set(key, picture);
      for (const [old, dropped] of [...this.#pictures].slice(0, -KEPT_PICTURES)) {
        this.#pictures.delete(old);
        dropped.then(({ address }) => address && URL.revokeObjectURL(address));
      }
      return picture;
    }));
  }

  async #fetch(photo, side, key) {
    try {
      const response = await fetchFrom("picture", { path: photo.path, side, version: photo.version });
      const image = element("img", { src: URL.createObjectURL(await response.blob()) });
      await image.decode();
      return { address: image.src, size: [image.naturalWidth, image.naturalHeight] };
    } catch (error) {
      this.#pictures.delete(key);
      return { why: error.message };
    }
  }

  show(photo, pictures, isAnother) {
    this.#size = photo.width ? [photo.width, photo.height] : pictures.find((one) => one.size)?.size ?? [4, 3];
    this.hasPicture = pictures.some((one) => one.address);
    this.#sides.forEach(({ stage, image, message }, at) => {
      const { address, why } = pictures[at];
      stage.hidden = !address;
      if (address) image.src = address;
      else image.removeAttribute("src");
      say(message, why);
    });
    $("#copy figcaption").textContent = photo.copy_label;
    $("#panes").style.setProperty("--shape", this.#size.join(" / "));
    if (isAnother) this.#scale = this.draft = null;
    // The original gets all the room, but not in the midst of work on it.
    if (isAnother || !photo.no_copy) $("#copy").hidden = Boolean(photo.no_copy && pictures[0].address);
    this.#layOut();
  }

  mark(faces, chosen) {
    [this.#faces, this.#chosen] = [faces, chosen];
    this.#draw();
    if (chosen && this.#scale) this.#centre(this.#middle(chosen.box));
  }

  // A factor, or none for full size and back.
  zoom(factor) {
    const middle = this.#chosen ? this.#middle(this.#chosen.box) : this.#seenMiddle();
    const fit = this.#fit();
    const scale = factor ? Math.min((this.#scale ?? fit) * factor, Math.max(LARGEST_SCALE, 4 * fit)) : this.#scale ? null : 1;
    this.#scale = factor && scale <= fit * 1.01 ? null : scale;
    this.#layOut();
    this.#centre(middle);
  }

  startDraft() {
    const [x, y] = this.#seenMiddle();
    const half = Math.min(40 / (this.#scale ?? this.#fit()), ...this.#size.map((side) => side / 4));
    this.setDraft([x - half, y - half, x + half, y + half]);
  }

  nudge(right, down, isResize) {
    const step = 8 / (this.#scale ?? this.#fit());
    const [x, y] = [right * step, down * step];
    const moved = this.draft.map((side, at) => side + (isResize ? [-x, y, x, -y] : [x, y, x, y])[at]);
    const [width, height] = this.#size;
    const [middleX, middleY] = this.#middle(moved);
    const isSound = moved[2] - moved[0] > step && moved[3] - moved[1] > step;
    if (isSound && middleX > 0 && middleY > 0 && middleX < width && middleY < height) this.setDraft(moved);
  }

  setDraft(box) {
    this.draft = box;
    this.#draw();
  }

  inside(box) {
    return box.map((side, at) => Math.round(clamp(side, 0, this.#size[at % 2])));
  }

  #drag(stage, start, onDraw) {
    if (start.button || (start.pointerType !== "mouse" && !this.draft)) return; // a finger scrolls, unless adding
    const point = ({ clientX, clientY }) => {
      const { left, top, width, height } = stage.getBoundingClientRect();
      return [((clientX - left) / width) * this.#size[0], ((clientY - top) / height) * this.#size[1]];
    };
    const [[x, y], before] = [point(start), this.draft];
    let box = null;
    const move = (event) => {
      const drawn = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY));
      const [toX, toY] = point(event);
      box = drawn < SMALLEST_DRAG ? null : [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
      if (box || this.draft !== before) this.setDraft(box ?? before);
    };
    const listening = new AbortController();
    const end = (event) => {
      listening.abort();
      if (box && event.type === "pointerup") onDraw();
      else if (box) this.setDraft(before);
    };
    for (const [type, handler] of [["pointermove", move], ["pointerup", end], ["pointercancel", end]]) {
      addEventListener(type, handler, { signal: listening.signal });
    }
  }

  #draw() {
    const place = (made, box) => {
      const [left, top, right, bottom] = box.map((side, at) => (100 * clamp(side / this.#size[at % 2], 0, 1)));
      Object.assign(made.style, { left: `${left}%`, top: `${top}%`, right: `${100 - right}%`, bottom: `${100 - bottom}%` });
      return made;
    };
    const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    for (const { boxes } of this.#sides) {
      // Small boxes lie on top. The keyboard has the buttons under the pictures.
      const made = this.#faces.toSorted((one, other) => area(other) - area(one)).map((face) => place(element("span", {
        className: `box ${face.tone}${face === this.#chosen ? " chosen" : ""}`,
        title: `Face ${face.name}: ${face.label}`,
        onclick: () => this.onChoose(face),
      }, element("i", {}, face.name)), face.box));
      boxes.replaceChildren(...made, ...(this.draft ? [place(element("span", { className: "box draft" }), this.draft)] : []));
    }
    $("#panes").classList.toggle("drawing", Boolean(this.draft));
  }

  #shown() {
    return this.#sides.find(({ stage }) => !stage.hidden) ?? this.#sides[0];
  }

  #fit() {
    const { offsetWidth, offsetHeight } = this.#shown().pane;
    return Math.min((offsetWidth - 1) / this.#size[0], (offsetHeight - 1) / this.#size[1]);
  }

  #layOut() {
    const { offsetWidth: across, offsetHeight: down } = $("#panes");
    $("#panes").classList.toggle("stacked", this.#size[0] / this.#size[1] > 1.15 * across / down);
    const [width, height] = this.#size.map((side) => `${side * (this.#scale ?? this.#fit())}px`);
    for (const { stage } of this.#sides) Object.assign(stage.style, { width, height });
    $("#size span").textContent = this.#scale ? "Fit" : "Full size";
  }

  #middle([left, top, right, bottom]) {
    return [(left + right) / 2, (top + bottom) / 2];
  }

  #seenMiddle() {
    const [pane, stage] = [this.#shown().pane, this.#shown().stage].map((one) => one.getBoundingClientRect());
    const scale = this.#scale ?? this.#fit();
    return [(pane.left + pane.width / 2 - stage.left) / scale, (pane.top + pane.height / 2 - stage.top) / scale];
  }

  #centre([x, y]) {
    const scale = this.#scale ?? 0;
    for (const { pane } of this.#sides) pane.scrollTo(x * scale - pane.clientWidth / 2, y * scale - pane.clientHeight / 2);
  }
}
