// The live view, the parts that renew themselves, and forms that wait for the camera.
// A hidden tab asks for nothing, so that the page's process can leave.

const SILENT = "The door does not answer.";
const notice = document.querySelector("#notice");
const viewer = document.querySelector("#viewer");
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));

async function untilVisible() {
  while (document.hidden) {
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

async function ask(address, options = { signal: AbortSignal.timeout(40_000) }) {
  const response = await fetch(address, options);
  if (response.redirected) {
    location.assign("/login");
    throw new Error("the login has ended");
  }
  return response;
}

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

async function renew(part) {
  const isHealth = part.id === "health";
  const seconds = Number(part.dataset.every);
  let shown, wasSilent;
  do {
    await untilVisible();
    try {
      const response = await ask(part.dataset.part);
      if (!response.ok) throw new Error(response.statusText);
      const html = await response.text();
      // Replacing what has the focus would throw a keyboard back to the top.
      if (html !== shown && (isHealth || !part.contains(document.activeElement))) part.innerHTML = shown = html;
      if (isHealth && wasSilent && notice.textContent === SILENT) notice.replaceChildren();
      wasSilent = false;
    } catch {
      wasSilent = true;
      shown = undefined;
      part.replaceChildren(isHealth ? element("span", "tag bad", "No answer") : element("p", "empty", SILENT));
    }
    await sleep(seconds);
  } while (seconds);
}

async function watch() {
  const [picture, absent, prompt, progress] = viewer.children;
  const say = (text) => prompt.textContent === text || (prompt.textContent = text);
  for (;;) {
    await untilVisible();
    let problem = SILENT;
    try {
      const response = await ask("/camera.jpg");
      if (!response.ok) throw new Error((problem = await response.text()));
      const last = picture.src;
      picture.src = URL.createObjectURL(await response.blob());
      URL.revokeObjectURL(last);
      picture.hidden = false;
      absent.hidden = true;
      say(response.headers.get("X-Prompt"));
      progress.value = Number(response.headers.get("X-Progress"));
      progress.hidden = !progress.value;
    } catch {
      // An old picture must not pass for the present.
      picture.hidden = progress.hidden = true;
      absent.hidden = false;
      absent.textContent = problem;
      say("");
      await sleep(2);
    }
  }
}

function announce(text) {
  const box = element("div", "notice bad", text);
  box.tabIndex = -1;
  box.setAttribute("role", "alert");
  notice.replaceChildren(box);
  box.focus();
}

// Some phones stop a page while a form is under way, and the view and its prompts must go on.
async function submitInPlace(form, button) {
  const body = new FormData(form, button);
  const isAtCamera = "atCamera" in button.dataset;
  if (isAtCamera) body.delete("photos");
  const cancelled = new AbortController();
  const cancel = Object.assign(element("button", "cancel", "Cancel"), { type: "button" });
  cancel.onclick = () => cancelled.abort();
  const buttons = form.querySelectorAll("button:not([hidden])");
  const label = button.textContent;

  notice.replaceChildren();
  buttons.forEach((one) => (one.disabled = true));
  button.textContent = isAtCamera ? "Follow the prompts…" : "Enrolling…";
  if ("cancellable" in button.dataset) {
    viewer.append(cancel);
    cancel.focus({ preventScroll: true });
  }
  if (isAtCamera) viewer.scrollIntoView({ block: "center" });
  try {
    const options = { method: "POST", body, headers: { "X-In-Place": "1" }, signal: cancelled.signal };
    const response = await ask(form.action, options);
    const next = response.headers.get("Location");
    if (!next) {
      announce(response.status === 413 ? "Those files are too large." : "That did not work. Load the page again.");
    } else if (new URL(next, location).pathname !== location.pathname) {
      location.assign(next);
    } else {
      notice.innerHTML = await (await ask("/parts/notice")).text();
      notice.firstElementChild?.focus();
    }
  } catch {
    announce(cancelled.signal.aborted ? "Cancelled." : SILENT);
  } finally {
    cancel.remove();
    buttons.forEach((one) => (one.disabled = false));
    button.textContent = label;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  else if ("inPlace" in form.dataset) {
    event.preventDefault();
    submitInPlace(form, event.submitter);
  }
});

document.querySelector("[data-most-files]")?.addEventListener("change", ({ target }) => {
  const { mostFiles, megabytes } = target.dataset;
  const bytes = [...target.files].reduce((sum, file) => sum + file.size, 0);
  if (target.files.length > mostFiles || bytes > megabytes * 1e6) {
    target.value = "";
    announce(`Choose at most ${mostFiles} photos, of ${megabytes} MB together.`);
  }
});

notice.firstElementChild?.focus();
document.querySelectorAll("[data-part]").forEach(renew);
if (viewer) watch();
