// The workbench's three tools. The address says what is shown, and Python does all the mathematics.
(() => {
  const { element, show } = klic;
  const python = new klic.Python();
  const LONGEST_ADDRESS = 4000; // Servers refuse some 8,000 characters.
  const LETTER_WIDTH = 9.5; // pixels

  const own = (box, selector) => box.querySelector(`:scope > ${selector}`);
  const lettersAcross = (box) => Math.round((box.clientWidth - 60) / LETTER_WIDTH);
  const paragraph = (words) => [["p", words]];

  async function shown(tag, className, nodes) {
    const made = element(tag, { className });
    await show(made, nodes);
    return made;
  }
  const stepList = async (steps) =>
    element("ol", { className: "steps" }, ...(await Promise.all(steps.map((step) => shown("li", "", step)))));

  // A box's calls to Python. One runs at a time, only the latest is answered, and a failure is shown in the box.
  function caller(box, say) {
    let latest;
    let running;
    const ask = async (name, named) => {
      const ticket = (latest = {});
      say("", []);
      await running;
      if (ticket !== latest) return;
      const status = own(box, ".progress-line");
      const call = python.call(`workbench.${name}`, named, { status, seconds: 60 });
      running = call.catch(() => {});
      try {
        const result = await call;
        if (ticket === latest) return result;
      } catch (error) {
        if (ticket === latest) say("unchecked", paragraph(error.message));
      }
    };
    return Object.assign(ask, { forget: () => say((latest = ""), []) });
  }

  // How a box announces its outcome.
  function announcer(box) {
    const message = own(box, ".klic-verdict");
    return (status, nodes) => {
      message.dataset.status = status;
      message.classList.remove("stale");
      return show(message, nodes);
    };
  }

  function blame(form, name) {
    for (const field of form.elements) {
      const isAtFault = field.name === name && !field.matches(":disabled");
      field.ariaInvalid = isAtFault || null;
      if (isAtFault) field.setAttribute("aria-describedby", own(form.parentElement, ".klic-verdict").id);
      else field.removeAttribute("aria-describedby");
    }
  }

  // A tool has a form, whose field `key` names it in the address, and `answer` fills its result.
  function tool(id, key, answer) {
    const box = document.getElementById(id);
    const [form, result, say] = [own(box, "form"), own(box, ".result"), announcer(box)];
    const ask = caller(box, say);
    const self = {
      box, form, key, result, say, ask,
      query: "", // the choice that is shown
      fields: () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim())),
      clear() {
        self.query = "";
        result.hidden = true;
        blame(form);
        ask.forget();
      },
      run() {
        self.clear();
        self.query = String(self.fields());
        return answer(self, Object.fromEntries(self.fields()));
      },
    };
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const query = String(self.fields());
      record(query.length < LONGEST_ADDRESS ? query : "", box.closest("section").id);
      await self.run();
      form.querySelector("[aria-invalid]")?.focus();
      own(box, ".klic-verdict").scrollIntoView({ block: "nearest" });
    });
    return self;
  }

  function present({ form, result, say }, { status, message, field }, parts = []) {
    const tones = { derived: "right", "needs SciPy": "unchecked", refused: "wrong", unreadable: "wrong" };
    blame(form, field);
    result.replaceChildren(...parts);
    result.hidden = false;
    dispatchEvent(new Event("klic-typeset"));
    return say(tones[status] ?? status, message);
  }

  // Derive

  function program(call) {
    const copy = element("button", { type: "button", className: "klic-button site-only" }, "Copy the code");
    copy.onclick = () => navigator.clipboard.writeText(call).then(() => (copy.textContent = "Copied"));
    return [element("pre", {}, call), ...(navigator.clipboard ? [copy] : [])];
  }

  const derive = tool("derive-tool", "model", async (self, fields) => {
    const found = await self.ask("derive", { fields, widest: lettersAcross(self.box) });
    if (!found) return;
    if (!found.reading) return present(self, found);
    const call = found.advice
      ? element("div", { className: "call" }, element("p", {}, found.advice), ...program(found.call))
      : element("details", { className: "call" }, element("summary", {}, "The same in Python"), ...program(found.call));
    const steps = found.steps.length ? [await stepList(found.steps)] : [];
    await present(self, found, [await shown("div", "statement", found.reading), ...steps, call]);
  });

  function showChosenFamilies() {
    for (const values of derive.form.querySelectorAll("[data-family]")) {
      values.hidden = values.disabled = values.dataset.family !== own(values.parentElement, "select").value;
    }
  }
  derive.form.addEventListener("change", showChosenFamilies);

  // Check my working

  const working = tool("working-tool", "working", async (self, fields) => {
    const found = await self.ask("check_working", { fields });
    if (!found) return;
    if (!found.lines) return present(self, found);
    const lines = found.lines.map(async ({ reading, mark, follows }) => element(
      "li", { className: follows ? "" : "faulty" }, await shown("div", "", reading), element("span", { className: "remark" }, mark),
    ));
    const list = element("ol", { className: "lines", ariaLabel: "How each line was read" }, ...(await Promise.all(lines)));
    await present(self, found, [list, await shown("div", "notes", found.notes)]);
  });
  working.form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) working.form.requestSubmit();
  });

  // Drill

  let pair; // its number and its hints
  const drill = tool("drill-tool", "drill", async (self, { drill: number = "" }) => {
    const asked = document.activeElement;
    const found = await self.ask("drill", { number });
    if (!found) return;
    pair = { number, hints: found.hints };
    questions.forEach((question) => question.reset());
    const solution = own(self.result, "details");
    solution.open = false;
    solution.lastElementChild.replaceWith(await stepList(found.working));
    const statement = own(self.result, ".statement");
    self.result.hidden = false;
    await show(statement, found.statement);
    Object.assign(self.form.querySelector("button"), { textContent: "Another pair", className: "klic-button" });
    if (document.activeElement === asked) statement.focus(); // which reads it out
  });
  // Consecutive numbers go through every pair before one comes again.
  drill.form.addEventListener("submit", () => {
    const { drill: number } = drill.form.elements;
    number.value = /^\d{1,8}$/.test(number.value) ? Number(number.value) + 1 : Math.floor(Math.random() * 1e4);
  }, { capture: true });

  const questions = [...drill.result.querySelectorAll("form")].map((form) => {
    const [verdict, hints] = [own(form, ".klic-verdict"), own(form, ".klic-hints")];
    const [{ answer, hint }, { question }] = [form.elements, form.dataset];
    const ask = caller(form, announcer(form));
    let judged; // the text that the verdict is about
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      judged = answer.value;
      const decimal_comma = (0.5).toLocaleString().includes(",");
      const found = await ask("judge_drill", { number: pair.number, question, answer: judged, decimal_comma });
      if (!found) return;
      const parts = [await shown("div", "", found.verdict), await shown("div", "klic-reading", found.reading)];
      verdict.replaceChildren(...parts);
      verdict.dataset.status = found.status;
      verdict.classList.toggle("stale", answer.value !== judged);
    });
    answer.addEventListener("input", () => verdict.classList.toggle("stale", verdict.hasChildNodes() && answer.value !== judged));
    hint.addEventListener("click", async () => {
      const [all, i] = [pair.hints[question], hints.childElementCount];
      if (i === all.length) return;
      hint.ariaDisabled = i + 1 === all.length;
      await show(hints.appendChild(element("div", {})), all[i]);
    });
    return {
      reset() {
        form.reset();
        ask.forget();
        hints.replaceChildren();
        hint.ariaDisabled = null;
      },
    };
  });

  // Python starts while the first thing is still being typed. Any trouble is told when it is needed.
  document.querySelector("article").addEventListener("input", () => {
    if (!python.running) python.call("workbench.drill", { number: "0" }).catch(() => {});
  }, { once: true });

  // The address

  const tools = [derive, working, drill];
  let followed = ""; // the query that the page last acted on

  function record(query, section) {
    const address = new URL(`?${query}#${section}`, location.href);
    if (address.search !== location.search) history.pushState(null, "", address);
    followed = location.search;
  }

  // Values only ever go into fields. A family that the list lacks leaves its menu empty, and Python says so.
  function fill(form, fields) {
    for (const menu of form.querySelectorAll("select")) menu.value = fields.get(menu.name);
    showChosenFamilies();
    for (const field of form.querySelectorAll(":is(input, textarea):enabled")) field.value = fields.get(field.name) ?? "";
  }

  async function follow() {
    if (followed === location.search) return;
    followed = location.search;
    const fields = new URLSearchParams(location.search);
    const named = tools.find(({ key }) => fields.has(key));
    if (!named) return tools.forEach((each) => each.clear());
    fill(named.form, fields);
    if (String(named.fields()) === named.query && !named.result.hidden) return;
    const progress = own(named.box, ".progress-line");
    const bringIntoView = () => progress.scrollIntoView({ block: "nearest", behavior: "instant" });
    const answered = named.run();
    bringIntoView();
    const top = scrollY;
    await answered;
    // The page may have been too short to scroll that far. A reader who has moved on is left alone.
    if (scrollY === top && named !== drill) bringIntoView();
  }

  // An example on this page is opened without loading the page, and Python, again.
  for (const link of document.querySelectorAll("a.workbench-link")) {
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (link.search !== location.search) history.pushState(null, "", link.href);
      followed = undefined;
      follow();
    });
  }
  addEventListener("popstate", follow);
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise; // which moves everything
    drill.box.querySelectorAll("label mjx-container").forEach((formula) => formula.removeAttribute("tabindex"));
    if (klic.unavailable) tools.forEach(({ say }) => say("unchecked", paragraph(klic.unavailable)));
    follow();
  });
})();
