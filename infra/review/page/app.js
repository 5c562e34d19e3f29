// The queues, the decisions and the keys. The server words what it knows of a photo; this file only shows it.

import { $, element, get, many, post, refill, say } from "./dom.js";
import { Viewer } from "./viewer.js";

const ACTIONS = {
  cover: { key: "C", label: "Cover", done: "The face will be covered." },
  strengthen: { key: "S", label: "Strengthen", done: "The face will be changed more strongly." },
  leave: { key: "L", label: "Leave alone", done: "The face will be published as it is, unprotected." },
  withhold: { key: "W", label: "Withhold photo", done: "Withheld. No copy of it is published." },
  release: { key: "R", label: "Release photo", done: "It will be published as a photo without faces." },
  clear: { key: "X", label: "Take back", done: "The decision is taken back." },
  add: { done: "The face is added." },
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let state, page, photo, chosen; // the archive; the part of a queue that is listed; what is on the screen
let place = { name: null, text: "" };
let isBusy = false;
let hasWorkedOn = false; // since Apply was pressed
let polling, toasting;
const undos = [];
const viewer = new Viewer(choose, () => act(addDraft));

// One step at a time, so that no key can decide about a photo that is not on the screen yet.
async function act(step) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  say($("#error"), null);
  try {
    await step();
  } catch (error) {
    say($("#error"), error.message);
    $("#error").scrollIntoView({ block: "nearest" });
  } finally {
    isBusy = false;
    document.body.ariaBusy = "false";
    $("#undo").disabled = !undos.length;
  }
}

function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toasting);
  toasting = setTimeout(() => ($("#toast").textContent = ""), 4000);
}

// The archive

async function update(asked = get("state")) {
  const before = state;
  state = await asked;
  const { apply, pending, progress } = state;
  const isRunning = apply.state === "running";
  $("#totals").textContent = `${state.published.toLocaleString("en")} of ${state.photos.toLocaleString("en")} published · ${state.dest}`;
  $("#apply").textContent = isRunning ? "Applying…" : pending ? `Apply to ${many(pending, "photo")}` : "Nothing to apply";
  $("#apply").disabled = isRunning || !pending;
  say($("#faults"), state.faults.join(" "));
  $("#loading").hidden = progress === null;
  $("#loading progress").value = progress ?? 1;
  showRun(apply, pending);
  showQueues();
  clearTimeout(polling);
  if (isRunning || progress !== null) polling = setTimeout(poll, 700);
  if (before?.apply.state === "running" && !isRunning) {
    // Someone who has worked on meanwhile must not find another photo under their next key.
    if (apply.state === "finished" && (!photo || !hasWorkedOn)) await open({ name: "decided", text: "" });
    else await stay();
  } else if (before && before.progress !== null && progress === null) await stay();
}

function poll() {
  if (isBusy) polling = setTimeout(poll, 100);
  else get("state").then(take, (error) => say($("#error"), error.message));
}

// Mere progress leaves the photo on the screen alone, so it need not hold up a key.
function take(now) {
  if (isBusy) poll();
  else if (now.apply.state === state.apply.state && (now.progress === null) === (state.progress === null)) update(now);
  else act(() => update(now));
}

function showRun({ state: stage, done, total, output }, pending) {
  const texts = {
    running: total ? `Applying: ${done} of ${many(total, "photo")} done.` : "Applying: starting up, which takes about 20 seconds.",
    finished: pending ? `Applied. ${many(pending, "photo")} still to apply.` : "Applied. The new copies are under “Decided”.",
    failed: "Not everything could be applied. Your decisions are kept.",
  };
  $("#run").hidden = stage === "idle";
  $("#run").className = `notice ${{ finished: "good", failed: "bad" }[stage] ?? ""}`;
  say($("#run span"), texts[stage]);
  const bar = $("#run progress");
  bar.hidden = stage !== "running";
  if (total && done) bar.value = done / total;
  else bar.removeAttribute("value");
  $("#run details").hidden = !output;
  if (output && $("#run pre").textContent !== output) $("#run details").open = stage === "failed";
  $("#run pre").textContent = output ?? "";
}

function showQueues() {
  refill($("#queues"), state.queues.map(({ name, title, left, total }) => element("button", {
    name,
    className: left ? "" : "finished",
    ariaCurrent: String(name === place.name),
    onclick: () => act(() => open({ name, text: "" })),
  }, element("span", {}, title), " ", element("b", {}, left ? `${left.toLocaleString("en")} left` : total ? "done" : "none"))));
}

// A queue

// At the position `at`, at the photo `path`, or else at the first that is left to do `after` a position.
async function open(where, position = {}) {
  const listed = await get("queue", { ...where, ...position });
  const item = listed.at === null ? null : listed.items[listed.at - listed.start];
  const isAnother = where.name !== place.name;
  [place, page] = [where, listed];
  if (where.name !== "search") $("#search input").value = "";
  showQueues();
  if (isAnother) $("#queues [aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "center" });
  showList();
  try {
    await show(item && await get("photo", { path: item.path }));
  } catch (error) {
    await show(null);
    throw error;
  }
  const next = page.items[page.at - page.start + 1];
  if (item && next) get("photo", { path: next.path }).then((coming) => viewer.load(coming), () => {});
}

// After the queues have changed, with the same photo if it is still in this one.
const stay = () => open(place, photo ? { path: photo.path } : { after: -1 });

function showList() {
  $("#advice").textContent = page.advice;
  refill($("#list"), page.items.map(({ path, done }, at) => element("li", {}, element("button", {
    name: path,
    title: path,
    className: done ? "done" : "",
    tabIndex: -1, // the arrow keys go through the list
    ariaCurrent: String(page.start + at === page.at),
    onclick: () => act(() => open(place, { at: page.start + at })),
  }, element("bdi", {}, path.split("/").pop())))));
  const current = $("#list [aria-current=true]");
  if (current) $("#list").scrollTop = current.offsetTop - $("#list").clientHeight / 2;
}

function step(by) {
  const at = (page.at ?? -1) + by;
  if (photo && at >= 0 && at < page.total) return open(place, { at });
}

async function finish() {
  const item = page.items[page.at - page.start]; // as the queue knows it, which is before any decision
  const [mark, back] = [{ queue: place.name, versions: [item.version, photo.version] }, here()];
  if (!item.done) {
    await post("check", { ...mark, checked: true });
    undos.push({ ...back, mark });
  }
  await advance();
}

async function advance() {
  await update();
  await open(place, { after: page.at });
}

const here = () => ({ where: place, path: photo.path });

// A photo

async function show(now, face = chosen?.name) {
  const pictures = now && await viewer.load(now);
  const isAnother = now?.path !== photo?.path;
  const name = isAnother ? place.name === "found" && now?.found : face;
  photo = now;
  $("#photo").hidden = !photo;
  $("#empty").hidden = Boolean(photo);
  if (!photo) return showEnd();
  if (isAnother) {
    $("#note").value = "";
    $(".title").scrollIntoView({ block: "nearest" });
  }
  const folder = photo.path.slice(0, photo.path.lastIndexOf("/") + 1);
  $("#name").replaceChildren(element("bdi", {}, element("span", { className: "soft" }, folder), photo.path.slice(folder.length)));
  Object.assign($("#status"), { textContent: photo.label, className: `badge ${photo.tone}` });
  $("#why").textContent = [place.name === "found" && photo.likeness, photo.why].filter(Boolean).join(" ");
  $("#position").textContent = `${(page.at + 1).toLocaleString("en")} of ${page.total.toLocaleString("en")}`;
  $("#previous").disabled = page.at === 0;
  $("#next").disabled = page.at === page.total - 1;
  $("#history").hidden = !photo.history.length;
  $("#history summary").textContent = `${many(photo.history.length, "decision")} on record`;
  $("#history ol").replaceChildren(...photo.history.map(({ text, by, at, note }) => element("li", {},
    `${text} · `, element("bdi", {}, by), ` · ${new Date(at).toLocaleString()}`, note && element("q", { dir: "auto" }, note))));
  viewer.show(photo, pictures, isAnother);
  $("#add").disabled = !viewer.hasPicture;
  choose(photo.faces.find((one) => one.name === name));
}

function showEnd() {
  const next = state.queues.find(({ name, left }) => left && name !== place.name);
  const isSearch = place.name === "search";
  const isReading = state.progress !== null;
  $("#empty h2").textContent = isReading ? "Nothing here so far" : page.total ? "This queue is done" : isSearch ? "No photo has this in its path" : "Nothing in this queue";
  $("#empty p").textContent = state.pending ? `Your decisions on ${many(state.pending, "photo")} take full effect when you apply them.` : next || isReading ? "" : "Nothing is left to look at.";
  const button = $("#empty button");
  say(button, next && `Go on with “${next.title}”`);
  button.onclick = () => act(() => open({ name: next.name, text: "" }));
}

function choose(face) {
  chosen = face ?? null;
  if (chosen) viewer.setDraft(null);
  viewer.mark(photo.faces, chosen);
  refill($("#faces"), photo.faces.map((one) => element("button", {
    name: one.name,
    className: `chip ${one.tone}`,
    ariaPressed: String(one === chosen),
    onclick: () => choose(one === chosen ? null : one),
  }, element("i", {}, one.name), " ", one.label)));
  $("#faces").scrollLeft = ($("#faces [aria-pressed=true]")?.offsetLeft ?? 0) - $("#faces").clientWidth / 3;
  const hint = viewer.draft ? "Drag over the face, or move the box with the arrow keys and size it with Shift."
    : `${photo.faces.length ? "Choose a face to decide about it. " : ""}If a face has no box, add it.`;
  $("#about").replaceChildren(...(chosen ? [element("b", {}, `Face ${chosen.name}. `), chosen.why] : [hint]));
  refill($("#actions"), offers().map(({ name, label, key, run, isOff, isMain }) => element("button", {
    name,
    className: isMain ? "primary" : "",
    disabled: Boolean(isOff),
    ariaKeyShortcuts: key,
    onclick: (event) => event.detail > 1 || run(), // a double click's second half would land on the next photo
  }, label, " ", element("kbd", {}, key))));
}

// What can be done now, for both the buttons and the keys. A face's buttons keep their places.
function offers() {
  if (viewer.draft) {
    return [{ name: "cancel", label: "Cancel", key: "Esc", run: cancel }, { name: "add", label: "Add this face", key: "A", run: add, isMain: true }];
  }
  const offer = (name, about, isOff) => ({ name, ...ACTIONS[name], isOff, run: () => act(() => decide(name, about)) });
  const forFace = chosen ? ["cover", "strengthen", "leave", "clear"].map((name) => offer(name, chosen, name === (chosen.decided ?? "clear"))) : [];
  const forPhoto = photo.actions.filter((name) => !chosen || name === "withhold").map((name) => offer(name, photo));
  return [...forFace, ...forPhoto, { name: "done", label: "Done, next", key: "N", run: () => act(finish), isMain: true }];
}

function cancel() {
  viewer.setDraft(null);
  choose(null);
}

function nextFace(by) {
  const count = photo.faces.length + 1; // the whole photo comes between the last face and the first
  choose(photo.faces[(photo.faces.indexOf(chosen) + 1 + by + count) % count - 1]);
}

function startDraft() {
  if (!viewer.hasPicture) return;
  viewer.startDraft();
  choose(null);
  $("#panes").scrollIntoView({ block: "nearest" });
}

async function addDraft() {
  const box = viewer.inside(viewer.draft);
  cancel();
  await decide("add", { box });
}

async function decide(action, about) {
  const { path, source_sha256 } = photo;
  const { photo: now, face, undo: requests } = await post("decide", { path, source_sha256, action, box: about.box, note: $("#note").value });
  undos.push({ ...here(), requests });
  $("#note").value = "";
  const name = path.split("/").pop();
  toast(`${name}: ${ACTIONS[action].done}${photo.is_published && !now.is_published && action !== "withhold" ? " Its copy is down until you apply." : ""}`);
  if (action === "withhold" || action === "release") await advance();
  else await Promise.all([show(now, face), update()]);
}

async function undo() {
  if (!undos.length) return;
  const { where, path, mark, requests = [] } = undos.at(-1);
  if (mark) await post("check", { ...mark, checked: false });
  for (const request of requests) await post("decide", request);
  undos.pop();
  await update();
  await open(where, { path });
  toast(`${path.split("/").pop()}: Undone.`);
}

// Controls

const toggleBoxes = () => ($("#boxes").ariaPressed = String(!$("#panes").classList.toggle("bare")));
const add = () => (viewer.draft ? act(addDraft) : startDraft());
const clicks = {
  undo: () => act(undo),
  apply: () => act(() => {
    hasWorkedOn = false;
    return update(post("apply"));
  }),
  help: () => $("#keys").showModal(),
  previous: () => act(() => step(-1)),
  next: () => act(() => step(1)),
  add,
  boxes: toggleBoxes,
  smaller: () => viewer.zoom(1 / 1.6),
  larger: () => viewer.zoom(1.6),
  size: () => viewer.zoom(),
};
for (const [id, click] of Object.entries(clicks)) $(`#${id}`).onclick = click;

for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (hasWorkedOn = true));

$("#search").onsubmit = (event) => {
  event.preventDefault();
  const input = $("#search input");
  input.blur();
  act(() => open({ name: "search", text: input.value }, { at: 0 }));
};

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target.matches("input")) {
    if (key === "Escape" || (key === "Enter" && event.target.id === "note")) event.target.blur();
    return;
  }
  if ($("#keys").open || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const always = { u: clicks.undo, "?": clicks.help, "/": () => $("#search input").focus() };
  let run = event.ctrlKey || event.metaKey ? clicks.undo : always[key];
  if (!run && photo && viewer.draft && key in ARROWS) run = () => viewer.nudge(...ARROWS[key], event.shiftKey);
  else if (!run && photo) {
    run = offers().find((offer) => !offer.isOff && offer.key.toLowerCase() === key)?.run ?? {
      ArrowLeft: clicks.previous,
      ArrowRight: clicks.next,
      f: () => nextFace(event.shiftKey ? -1 : 1),
      Escape: cancel,
      a: add,
      b: toggleBoxes,
      z: clicks.size,
      "+": clicks.larger,
      "=": clicks.larger,
      "-": clicks.smaller,
    }[key];
  }
  if (!run) return;
  event.preventDefault();
  if (!event.repeat || key in ARROWS) run(); // a key held down must not decide about a run of photos
});

act(async () => {
  await update(post("refresh"));
  await open({ name: (state.queues.find(({ left }) => left) ?? state.queues[0]).name, text: "" });
});
