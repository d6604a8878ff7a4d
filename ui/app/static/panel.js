// Runs once for each panel. Gradio provides `element`, `trigger` and `watch`.
const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);

function send(source, more = {}) {
  const { action, ...data } = source.dataset;
  const fields = [...(source.form?.elements ?? [])].filter((field) => field.name);
  const form = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
  trigger("submit", { action, data: { ...data, form, ...more } });
}

async function upload(zone, files) {
  let error = "";
  zone.classList.add("busy");
  for (const file of files) {
    if (file.size > Number(zone.dataset.limit)) {
      error = zone.dataset.refusal.replace("{name}", () => file.name);
      continue;
    }
    try {
      const answer = await fetch(`backfill/files?name=${encodeURIComponent(file.name)}`, { method: "PUT", body: file });
      if (!answer.ok) error = (await answer.json()).detail;
    } catch {
      error = zone.dataset.failure;
    }
  }
  zone.classList.remove("busy");
  trigger("submit", { action: "read", data: { error } });
}

// Fetched, not followed, so that a file that cannot be written leaves its reason in the page.
async function download(button) {
  button.disabled = true;
  try {
    const answer = await fetch(button.dataset.download);
    if (!answer.ok) throw new Error((await answer.json()).detail);
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: button.dataset.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    trigger("submit", { action: "complain", data: { error: error.message } });
  }
  button.disabled = false;
}

element.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.action) send(button);
  if (button?.dataset.download) download(button);
});
element.addEventListener("change", ({ target }) => {
  if (target.type === "file") upload(target.closest(".drop"), [...target.files]).then(() => (target.value = ""));
  else if (target.dataset.action) send(target, { name: target.name, value: valueOf(target) });
});
element.addEventListener("drop", ({ target, dataTransfer }) => {
  const zone = target.closest(".drop");
  if (zone) upload(zone, [...dataTransfer.files]);
});
element.addEventListener("submit", (event) => event.preventDefault());

// Gradio patches the old elements, which keep what was chosen in them unless they are reset.
watch("value", () => element.querySelectorAll("form").forEach((form) => form.reset()));
