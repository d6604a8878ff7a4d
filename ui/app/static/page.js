// The browser's side of `blocks.py`. It sends the address and the clicks, one at a time, and says when one is lost.
window.recommender = (() => {
  const QUERY = "recommender-query", UNSENT = "recommender-unsent", THEME = "recommender-theme";
  const UNSEEN_MS = 400; // Nobody has read a question sooner, so an earlier click was meant for the one before.
  const RETRY_MS = 1000;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const flag = (name, on) => document.body.classList.toggle(name, on);
  const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);
  const pause = () => new Promise((resume) => setTimeout(resume, RETRY_MS));
  const reachable = () => fetch("health", { cache: "no-store" }).then((answer) => answer.ok, () => false);
  const waiting = [];
  let count = 0, trigger, sent, timer, question, place;

  function send(asked) {
    if (document.body.classList.contains("offline")) return asked.kind === "action" && unsent();
    // Settings are all sent in turn. Any other click while one is under way is a slip.
    if (asked.kind === "action" && !asked.patient && [sent, ...waiting].some((each) => each?.kind === "action" && !each.patient)) return;
    waiting.push({ number: ++count, address: location.hash.slice(1), query: sessionStorage.getItem(QUERY) ?? "", ...asked });
    if (!sent) next();
  }

  function next() {
    clearTimeout(timer);
    sent = waiting.shift();
    flag("busy", Boolean(sent) && sent.kind !== "refresh");
    // The mark outlives a reload, so a click whose answer never came is always told.
    if (sent?.kind === "action") sessionStorage.setItem(UNSENT, "1");
    if (sent) trigger("submit", { asked: sent });
    if (sent) watch(sent);
  }

  // A connection can also just go silent. So while an answer is awaited, the server is looked for.
  async function watch(asked) {
    await pause();
    if (sent === asked) (await reachable()) ? watch(asked) : failed();
  }

  // Gradio calls a request that found no connection a success too. Only the receipt shows that it arrived.
  function answered(receipt) {
    if (receipt !== sent.number) return void failed();
    if (sent.kind === "action") dismiss();
    // Gradio draws after this turn.
    const done = sent;
    setTimeout(() => {
      if (!waiting.length) settle(done);
      next();
      const seconds = Math.min(...all("[data-refresh]").map((each) => Number(each.dataset.refresh)));
      if (!sent && seconds < Infinity) timer = setTimeout(() => send({ kind: "refresh" }), 1000 * seconds);
    }, 20);
  }

  function settle(done) {
    if (done.kind !== "refresh") resetForms();
    const here = location.hash.split("?")[0] + new URLSearchParams(location.hash.split("?")[1]).get("id");
    if (here !== place) {
      scrollTo(0, 0);
      document.querySelector("#header [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
      if (matchMedia("(pointer: fine)").matches) document.querySelector("#query input")?.focus();
    }
    place = here;
    document.documentElement.lang = document.querySelector("#header header")?.lang ?? "";
    const asked = document.querySelector("[data-question]");
    if (asked && done.kind === "action" && asked.dataset.question !== question) guard(asked);
    question = asked?.dataset.question;
    if (done.kind === "open") document.querySelector("[data-focus]")?.scrollIntoView({ block: "nearest" });
  }

  function guard(asked) {
    if (asked.getBoundingClientRect().top < 0) asked.scrollIntoView();
    const buttons = [...asked.querySelectorAll("button")];
    for (const button of buttons) button.ariaDisabled = "true";
    setTimeout(() => buttons.forEach((button) => (button.ariaDisabled = null)), UNSEEN_MS);
  }

  // Gradio patches the old elements, which keep what was chosen in them. Only what is being typed should.
  function resetForms() {
    const typing = document.activeElement, typed = typing.matches("input:not([type])") && typing.dataset.typed;
    const value = typing.value;
    for (const form of all(".panel form")) form.reset();
    if (typed) typing.value = value;
  }

  // The page is loaded again once the server answers. That shows the login if it has ended.
  async function failed() {
    if (document.body.classList.contains("offline")) return;
    if ([sent, ...waiting].some((each) => each?.kind === "action")) unsent();
    flag("offline", true);
    do await pause();
    while (!(await reachable()));
    location.reload();
  }

  function unsent() {
    sessionStorage.setItem(UNSENT, "1");
    flag("unsent", true);
  }

  function dismiss() {
    sessionStorage.removeItem(UNSENT);
    flag("unsent", false);
  }

  function act(source, more = {}) {
    const { action, patient, address, ...data } = source.dataset;
    if (address) history.replaceState(null, "", address);
    const fields = [...(source.form?.elements ?? [])].filter((field) => field.name);
    const form = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
    send({ kind: "action", action, patient: patient !== undefined, data: { ...data, form, ...more } });
  }

  function choose(name, value) {
    const [page, rest] = location.hash.slice(1).split("?"), params = new URLSearchParams(rest);
    if ((params.get(name) ?? "") === (value ?? "")) return;
    for (const stale of ["page", "k", ...(name === "site" ? ["funcloc", "craft", "audit"] : [])]) params.delete(stale);
    value ? params.set(name, value) : params.delete(name);
    location.hash = `${page || "board"}?${params}`;
  }

  function search(text, fill = false) {
    sessionStorage.setItem(QUERY, text ?? "");
    if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur(); // Its keyboard would cover the answers.
    send({ kind: "open", fill });
  }

  const told = (error) => send({ kind: "action", action: "uploaded", patient: true, data: { error } });

  async function upload(zone, files) {
    let error = "";
    zone.classList.add("sending");
    for (const file of files) {
      if (file.size > Number(zone.dataset.limit)) {
        error = zone.dataset.refusal.replace("{name}", () => file.name);
        continue;
      }
      try {
        const answer = await fetch(`files/upload?name=${encodeURIComponent(file.name)}`, { method: "PUT", body: file });
        if (!answer.ok) error = (await answer.json()).detail;
      } catch {
        error = zone.dataset.failure;
      }
    }
    zone.classList.remove("sending");
    told(error);
  }

  // Fetched, not followed, so that a file that cannot be written leaves its reason in the page. The threshold is
  // taken as it stands in its field, which the server may not have heard yet.
  async function download(button) {
    const { download: address, name } = button.dataset, threshold = document.querySelector("[name=threshold]");
    button.disabled = true;
    try {
      const answer = await fetch(address + (threshold ? `&threshold=${encodeURIComponent(threshold.value)}` : ""));
      if (!answer.ok) return told((await answer.json()).detail);
      const href = URL.createObjectURL(await answer.blob());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch {
      failed();
    } finally {
      button.disabled = false;
    }
  }

  function paint() {
    const chosen = localStorage.getItem(THEME);
    if (chosen) flag("dark", chosen === "dark");
  }

  document.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("button"), data = button?.dataset ?? {};
    if (data.action && detail < 2 && !button.ariaDisabled) act(button);
    if (data.download) download(button);
    if (data.query) search(data.query, true);
    if ("dismiss" in data) button.closest(".unsent-notice") ? dismiss() : (button.closest(".notice").hidden = true);
    if ("theme" in data) {
      localStorage.setItem(THEME, document.body.classList.contains("dark") ? "light" : "dark");
      paint();
    }
    if (data.language) {
      document.cookie = `recommender-language=${data.language}; max-age=31536000; samesite=lax`;
      location.reload();
    }
    // A whole row or card opens what its first link does, unless text in it was being selected.
    const opens = !target.closest("a, button, select, summary") && !String(getSelection()) && target.closest(".opens");
    if (opens) opens.querySelector("a.opener")?.click();
  });
  document.addEventListener("input", ({ target }) => {
    target.dataset.typed = "1";
    if (target.type === "range") target.form.elements.threshold.value = Number(target.value).toLocaleString(document.documentElement.lang);
  });
  document.addEventListener("change", ({ target }) => {
    delete target.dataset.typed;
    if (target.type === "file") upload(target.closest(".drop"), [...target.files]).then(() => (target.value = ""));
    else if (target.dataset.action) act(target, { name: target.name, value: valueOf(target) });
  });
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    const field = event.target.querySelector("[data-parameter]");
    if (field) choose(field.dataset.parameter, field.value.trim());
  });
  // A key presses the visible button that names it, unless it was meant for a field or for the browser.
  document.addEventListener("keydown", (event) => {
    const typing = event.target.closest("input:not([type=checkbox]), textarea, select, [contenteditable]");
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const button = all(`[data-key~="${CSS.escape(event.key.toLowerCase())}"]`).find((each) => each.checkVisibility());
    if (button) {
      event.preventDefault();
      button.click();
    }
  });
  // Typing into a filter would otherwise add to its "Anywhere".
  document.addEventListener("focusin", ({ target }) => target.matches(".filters input:read-write") && target.select());
  // A file that is dropped beside its target must not replace the app.
  document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  document.addEventListener("drop", (event) => {
    const zone = event.target.closest(".drop");
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    if (zone) upload(zone, [...event.dataTransfer.files]);
  });
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("hashchange", () => send({ kind: "open" }));

  function start() {
    paint();
    flag("unsent", Boolean(sessionStorage.getItem(UNSENT)));
    send({ kind: "open", fill: true });
  }

  return { connect: (given) => (trigger = given), start, answered, failed, choose, search: (text) => void search(text) };
})();
