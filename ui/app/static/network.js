// Stands between Gradio and the network, so that no event and no answer is lost on the way.
(() => {
  const fetched = window.fetch;
  let unanswered = 0;

  // An event that fails on a device without a network was never sent, so it is safe to send when that returns.
  async function send(...request) {
    const wasOffline = !navigator.onLine;
    try {
      return await fetched(...request);
    } catch (error) {
      if (!wasOffline) throw error;
      document.body.classList.add("waiting");
      if (!navigator.onLine) await new Promise((resume) => addEventListener("online", resume, { once: true }));
      document.body.classList.remove("waiting");
      return fetched(...request);
    }
  }

  // Gradio stays silent when a login has ended. Loading the page again shows the login form.
  async function join(...request) {
    let answer;
    unanswered++;
    try {
      answer = await send(...request);
    } finally {
      if (!answer?.ok) unanswered--;
    }
    if (answer.status === 401) location.reload();
    return answer;
  }

  async function* messagesOf(answer) {
    if (!answer.ok) throw answer;
    const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", part; !(part = await reader.read()).done; ) {
      const messages = (rest + part.value).split("\n\n");
      rest = messages.pop();
      yield* messages;
    }
  }

  // All answers share one stream, which the server closes when it has nothing left to do. An event can cross that
  // message on the way. Gradio would wait for its answer on the closed stream, so here the next one takes over.
  async function* unbroken(answer, request) {
    for await (const message of messagesOf(answer)) {
      const { msg } = JSON.parse(message.slice("data:".length));
      if (msg === "process_completed") unanswered--;
      if (msg === "close_stream" && unanswered > 0) return yield* unbroken(await fetched(...request), request);
      yield `${message}\n\n`;
      if (msg === "close_stream") return;
    }
  }

  async function listen(...request) {
    const answer = await fetched(...request);
    if (!answer.ok) return answer;
    const messages = unbroken(answer, request);
    const stream = new ReadableStream({
      async pull(controller) {
        const { done, value } = await messages.next();
        done ? controller.close() : controller.enqueue(new TextEncoder().encode(value));
      },
    });
    return new Response(stream, { headers: answer.headers });
  }

  window.fetch = (...request) => {
    const address = String(request[0].url ?? request[0]);
    return (address.includes("queue/join") ? join : address.includes("queue/data") ? listen : fetched)(...request);
  };
})();
