// What belongs to the whole page: theme, language, keys and login.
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

  // Gradio stays silent when a login has ended. Loading the page again shows the login form.
  const fetched = window.fetch;
  window.fetch = async (address, ...options) => {
    const answer = await fetched(address, ...options);
    if (answer.status === 401 && String(address).includes("queue/join")) location.reload();
    return answer;
  };

  // A file that is dropped beside its target must not replace the app.
  for (const name of ["dragover", "drop"]) {
    document.addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
})();
