// Every page works without this. It shows local times, and keeps a page with `data-refresh` up to date.
"use strict";

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const absolute = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const minutes = Math.trunc((date - Date.now()) / 60000);
    time.title = absolute.format(date);
    if (minutes === 0) time.textContent = "just now";
    else if (Math.abs(minutes) < 60) time.textContent = relative.format(minutes, "minute");
    else if (Math.abs(minutes) < 1440) time.textContent = relative.format(Math.trunc(minutes / 60), "hour");
    else time.textContent = time.title;
  }
}

// Nodes that stay are kept, and with them the focus, the selection, typed text and what was unfolded.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName || shown.nodeType !== Node.ELEMENT_NODE) return shown.replaceWith(fresh);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    else if (shown.getAttribute(name) !== fresh.getAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
  }
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  before.forEach((child, at) => (at < after.length ? patch(child, after[at]) : child.remove()));
  shown.append(...after.slice(before.length));
}

async function follow(main) {
  const offline = document.querySelector(".offline");
  while (main.dataset.refresh) {
    await new Promise((resume) => setTimeout(resume, 1000 * main.dataset.refresh));
    if (document.hidden) continue;
    try {
      const answer = await fetch(location.href);
      if (answer.redirected) return location.reload();
      if (!answer.ok) throw new Error(answer.statusText);
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
      localise(fresh);
      patch(main, fresh);
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
  }
}

localise(document);
follow(document.querySelector("main"));
document.querySelector(".side [aria-current]")?.parentElement.scrollTo({
  left: document.querySelector(".side [aria-current]").offsetLeft - 48,
});
