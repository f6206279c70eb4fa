// How a page calls Python and shows what comes back. Nothing is fetched before the first call.
// It is not a module, since a page opened from a file: address could then not even say what is wrong.
window.klic = (() => {
  const script = document.currentScript;
  const files = JSON.parse(script.dataset.files);
  const address = (file) => new URL(file, script.src).href;
  Object.values(files).forEach((file) => (file.url = address(file.url)));

  const unavailable = !files.loader
    ? "This copy of the book was built without its Python. Install npm, and then run “make book” and “make serve” in the book’s folder."
    : location.protocol === "file:"
      ? "A browser will not start Python on a page opened from a file. Run “make serve” in the book’s folder, and open the address that it prints."
      : "";

  const failure = (kind, message) => Object.assign(new Error(message), { kind });
  const megabytes = (bytes) => Math.round(bytes / 1e6);

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // What the reader sees while waiting. A quick call shows nothing, and only the words are announced.
  function progressLine(status, stop) {
    const words = element("span", { role: "status" });
    const amount = element("span", { ariaHidden: "true" });
    const bar = element("progress", { ariaHidden: "true" });
    const button = element("button", { type: "button", className: "klic-button", onclick: stop }, "Stop");
    const line = element("div", { className: "klic-status" }, element("span", {}, words, amount), bar, button);
    const opener = document.activeElement;
    let text = "";
    let timer = setTimeout(() => {
      status?.replaceChildren(line);
      timer = setTimeout(() => (words.textContent = text), 50); // A live region must be there before its words.
    }, 300);
    return {
      say(message, loaded, total) {
        text = message;
        if (words.textContent && words.textContent !== text) words.textContent = text;
        amount.textContent = total ? ` ${megabytes(loaded)} of ${megabytes(total)} MB` : "";
        if (total) bar.value = loaded / total;
        else bar.removeAttribute("value");
      },
      remove() {
        clearTimeout(timer);
        if (document.activeElement === button) opener?.focus();
        line.remove();
      },
    };
  }

  class Python {
    #worker;
    #end;
    #lines = new Set(); // of the call that is running, and of those behind it
    #progress = ["Working…"];
    #isStarting = false;
    #queue = Promise.resolve();

    // Whether a worker is alive, with whatever earlier calls left in it.
    get running() {
      return Boolean(this.#worker);
    }

    // The result of klic_lab.page.<name>(**named). It rejects with an error whose message is for the reader,
    // and whose kind is refused, failed, stopped, runaway or unavailable. Calls wait their turn.
    call(name, named = {}, { status, seconds = 30 } = {}) {
      if (unavailable) return Promise.reject(failure("unavailable", unavailable));
      return new Promise((resolve, reject) => {
        let state = "waiting";
        const line = progressLine(status, () => {
          if (state === "running" || this.#isStarting) this.stop();
          state = "withdrawn";
          finish();
          reject(failure("stopped", "Stopped."));
        });
        const finish = () => {
          this.#lines.delete(line);
          line.remove();
        };
        this.#lines.add(line);
        line.say(...this.#progress);
        this.#queue = this.#queue.then(() => {
          if (state === "withdrawn") return;
          state = "running";
          return this.#run(name, named, seconds).finally(finish).then(resolve, reject);
        });
      });
    }

    // End the worker, which is the only way to interrupt it. The next call starts another.
    stop(reason = failure("stopped", "Stopped.")) {
      this.#worker?.terminate();
      this.#worker = undefined;
      this.#end?.(reason);
    }

    #say(...progress) {
      this.#progress = progress;
      this.#lines.forEach((line) => line.say(...progress));
    }

    async #run(name, named, seconds) {
      this.#isStarting = !this.#worker;
      if (this.#isStarting) await this.#start();
      else this.#say("Working…");
      const runaway = failure("runaway", `That was still running after ${seconds} seconds, so it was stopped.`);
      const allowance = this.#isStarting ? 30 : 0; // for the first imports, on a slow phone
      const timer = setTimeout(() => this.stop(runaway), 1000 * (seconds + allowance));
      const ended = (why) => failure("failed", `Python ended (${why}). It will start again when you next need it.`);
      const { result, error } = await this.#ask({ name, json: JSON.stringify(named) }, ended).finally(() => clearTimeout(timer));
      if (error) throw Object.assign(new Error(), error);
      return result;
    }

    #start() {
      this.#say("Fetching Python…");
      this.#worker = new Worker(address(script.dataset.worker), { type: "module" });
      const advice = "Check your connection and try again. It needs a recent browser.";
      return this.#ask(
        { files },
        (why) => failure("unavailable", `Python could not start (${why}). ${advice}`),
        ({ loaded, total }) => (loaded < total ? this.#say("Fetching Python…", loaded, total) : this.#say("Starting Python…")),
      );
    }

    #ask(message, explain, progress) {
      return new Promise((resolve, reject) => {
        this.#end = reject;
        this.#worker.onerror = (event) => {
          event.preventDefault();
          this.stop(explain(event.message ?? "its script did not load"));
        };
        this.#worker.onmessage = ({ data }) => {
          if ("fatal" in data) this.stop(explain(data.fatal));
          else if ("loaded" in data) progress(data);
          else resolve(data);
        };
        this.#worker.postMessage(message);
      });
    }
  }

  // TeX that may echo a reader's text gets a MathJax of its own, in which nothing links, styles or defines.
  let plainTex;
  function typeset(tex, display) {
    if (!window.MathJax?._) return element("code", {}, tex);
    if (!plainTex) {
      const InputJax = new MathJax._.input.tex_ts.TeX({ packages: ["base", "ams", "boldsymbol", "noundefined", "textmacros"] });
      InputJax.postFilters.add(({ data }) => data.root.walkTree((node) => {
        for (const name of ["href", "src", "style", "class", "id", "fontfamily"]) delete node.attributes?.getAllAttributes()[name];
      }));
      plainTex = MathJax._.mathjax.mathjax.document(document, { InputJax, OutputJax: MathJax.startup.output });
    }
    const formula = plainTex.convert(tex, { display });
    formula.removeAttribute("tabindex"); // A verdict can hold dozens, each a stop on the way to the next box.
    return element(display ? "div" : "span", { className: "math" }, formula);
  }

  const TAGS = new Set("p strong em s code pre blockquote ul ol li br hr table thead tbody tr th td h2 h3 h4".split(" "));
  function build(node) {
    if (!Array.isArray(node)) return String(node);
    const [tag, ...children] = node;
    if (tag === "math" || tag === "display") return typeset(String(children[0]), tag === "display");
    return element(TAGS.has(tag) ? tag : "div", tag === "pre" ? { tabIndex: 0 } : {}, ...children.map(build));
  }

  const loaded = new Promise((resolve) => addEventListener("load", resolve));

  // Fill an element from the nodes that klic_lab.page.markup.tree returns.
  async function show(target, nodes) {
    await loaded;
    await window.MathJax?.startup?.promise;
    target.replaceChildren(...nodes.map(build));
    // New characters need their styles.
    if (target.querySelector("mjx-container")) MathJax.startup.output.styleSheet(MathJax.startup.document);
    dispatchEvent(new Event("klic-typeset"));
  }

  const size = megabytes(Object.values(files).reduce((sum, file) => sum + file.bytes, 0));
  return { Python, element, show, unavailable, megabytes: size };
})();
