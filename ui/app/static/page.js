// What belongs to the whole page: theme, language, keys and touch.
(() => {
  const THEME = "recommender-theme";
  const paint = () => {
    const chosen = localStorage.getItem(THEME);
    if (chosen) document.body.classList.toggle("dark", chosen === "dark");
  };
  paint();

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme]")) {
      localStorage.setItem(THEME, document.body.classList.contains("dark") ? "light" : "dark");
      paint();
    }
    const language = target.closest("[data-language]")?.dataset.language;
    if (language) {
      document.cookie = `recommender-language=${language}; max-age=31536000; samesite=lax`;
      location.reload();
    }
  });

  // A key presses the visible button that names it, unless it was meant for a field or for the browser.
  document.addEventListener("keydown", (event) => {
    const typing = event.target.closest("input:not([type=checkbox]), textarea, select, [contenteditable]");
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = document.querySelectorAll(`[data-key~="${CSS.escape(event.key.toLowerCase())}"]`);
    const button = [...buttons].find((each) => each.checkVisibility());
    if (button) {
      event.preventDefault();
      button.click();
    }
  });

  // An on-screen keyboard would cover the answers, and typing into a filter would add to its "Anywhere".
  document.addEventListener("keyup", ({ key, target }) => {
    if (key === "Enter" && target.matches("#query input") && matchMedia("(pointer: coarse)").matches) target.blur();
  });
  document.addEventListener("focusin", ({ target }) => target.matches(".filters input:read-write") && target.select());

  // Gradio loads the page again after a lost connection, as a change of language does. The search outlives that,
  // but not the login.
  const QUERY = "recommender-search";
  const box = () => document.querySelector("#query input");
  const login = document.cookie.match(/recommender-login=(\w+)/)?.[1] ?? "";
  const kept = JSON.parse(sessionStorage.getItem(QUERY) ?? "{}");
  const query = kept.login === login && kept.query;
  sessionStorage.removeItem(QUERY);
  addEventListener("pagehide", () => {
    const loggedOut = login && !document.cookie.includes(login);
    if (box()?.value && !loggedOut) sessionStorage.setItem(QUERY, JSON.stringify({ login, query: box().value }));
  });
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  if (query && performance.getEntriesByType("navigation")[0]?.type === "reload") {
    new MutationObserver((_, observer) => {
      if (!document.querySelector("#answers .empty")) return;
      observer.disconnect();
      box().value = query;
      box().dispatchEvent(new Event("input"));
      setTimeout(() => document.querySelector("#go").click());
    }).observe(document.body, { childList: true, subtree: true });
  }

  // A file that is dropped beside its target must not replace the app.
  for (const name of ["dragover", "drop"]) {
    document.addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
})();
