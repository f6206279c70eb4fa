// The answer boxes, pads and score of an exercise page, from the data that klic_book/exercises.py wrote.
// Every verdict comes from Python. This file only collects text, shows trees and remembers both.
(() => {
  const { element, show } = klic;
  const page = JSON.parse(document.getElementById("klic-exercises").textContent);
  // A student's code has a Python of its own, so nothing that it does can reach the judge's.
  const judge = new klic.Python();
  const scratch = new klic.Python();
  const SECONDS = 60; // as for a cell of a graded notebook
  const RESULTS = { right: "right", wrong: "not right yet", unread: "not checked", unchecked: "undecided", recorded: "recorded" };

  const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
  const code = (text) => element("code", {}, text);
  const listed = (names) => names.flatMap((name, i) => [i ? ", " : "", code(name)]);
  const note = (...words) => element("p", { className: "klic-note" }, ...words);
  const button = (text, onclick, className = "") =>
    element("button", { type: "button", className: `klic-button ${className}`, onclick }, text);
  const fold = (summary, ...inside) => element("details", { className: "klic-fold" }, element("summary", {}, ...summary), ...inside);
  const scrolling = (text, ariaLabel) => element("pre", { tabIndex: 0, role: "group", ariaLabel }, text);

  // Storage may be switched off or full, and may hold anything.
  const storage = {
    prefix: `klic-lab ${location.pathname.replace(/\.html$/, "")} `,
    read(name) {
      try {
        return Object(JSON.parse(localStorage.getItem(this.prefix + name)));
      } catch {
        return {};
      }
    },
    write(name, state) {
      try {
        if (state) localStorage.setItem(this.prefix + name, JSON.stringify(state));
        else localStorage.removeItem(this.prefix + name);
        return true;
      } catch {
        return false;
      }
    },
  };

  function restored(question) {
    const { fields, code, hints, result } = storage.read(question.name);
    const isCurrent = result?.edition === question.edition && Object.hasOwn(RESULTS, String(result?.status));
    return {
      fields: Array.isArray(fields) && fields.every((text) => typeof text === "string") ? fields : [],
      code: typeof code === "string" ? code : question.stub ?? "",
      hints: Number.isInteger(hints) ? Math.max(0, Math.min(hints, question.hints.length)) : 0,
      result: isCurrent && [result.verdict, result.reading].every(Array.isArray) ? result : undefined,
    };
  }

  // A field in which a phone's keyboard corrects nothing.
  function field(tag, ariaLabel, value = "") {
    const made = element(tag, { className: "klic-field", ariaLabel, value, spellcheck: false, autocomplete: "off" });
    made.setAttribute("autocapitalize", "off");
    made.setAttribute("autocorrect", "off");
    return made;
  }

  function textArea(label, value, fewestRows, submit) {
    const area = field("textarea", label, value);
    const fit = () => (area.rows = Math.min(30, Math.max(fewestRows, area.value.split("\n").length + 1)));
    fit();
    area.style.setProperty("--rows", fewestRows); // for browsers that fit it to its wrapped lines
    area.addEventListener("input", fit);
    area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.shiftKey) || !submit) return;
      event.preventDefault();
      submit();
    });
    return area;
  }

  // Enter keeps the indentation. Tab is left to move the focus.
  function editor(label, value, submit) {
    const area = textArea(label, value, 5, submit);
    area.addEventListener("input", ({ inputType }) => {
      if (inputType !== "insertLineBreak") return;
      const line = area.value.slice(0, area.selectionStart).split("\n").at(-2);
      const indent = line.match(/^ */)[0] + (/^[^#]*:\s*$/.test(line) ? "    " : "");
      if (indent) document.execCommand("insertText", false, indent); // Setting the value would lose the undo history.
    });
    return area;
  }

  class Box {
    warmed = new Set();

    constructor(question, place) {
      this.question = question;
      this.place = place;
      this.state = restored(question);
      this.notice = element("p", { className: "klic-notice", role: "status" });
      this.waiting = element("div");
      this.verdict = element("div", { className: "klic-verdict" });
      this.hints = element("div", { className: "klic-hints" });
      this.buttons = element("div", { className: "klic-buttons" });
      Object.assign(place, { role: "group", ariaLabel: `${question.kind === "written" ? "Written answer" : "Answer"} to ${question.title}` });
      place.dataset.name = question.name;
      place.dataset.kind = question.kind;

      const isJudged = "key" in question;
      if (isJudged) this.buttons.append((this.checker = button("Check", () => this.check(), "primary")));
      const entry = this.entry();
      if (question.hints.length) this.buttons.append((this.hinter = button("Hint", () => this.nextHint())));
      const pad = !isJudged ? [] : question.kind === "function" ? this.printout() : [this.pad()];
      const body = question.kind === "function" ? [this.waiting, this.notice, ...pad, this.verdict, this.hints]
        : [this.waiting, this.notice, this.verdict, this.hints, ...pad];
      place.replaceChildren(...this.tables(), ...entry, this.buttons, ...body);

      // What was saved is there to be read, and only what comes later is announced.
      const hints = Array.from({ length: this.state.hints }, (_, i) => this.showHint(i));
      Promise.all([this.showResult(), ...hints]).then(() => {
        this.verdict.role = "status";
        this.hints.ariaLive = "polite";
      });
    }

    save(changes) {
      Object.assign(this.state, changes);
      storage.write(this.question.name, this.state);
      this.verdict.classList.toggle("stale", Boolean(this.state.result) && this.state.result.of !== this.answer());
    }

    answer() {
      return this.question.kind === "function" ? this.state.code : JSON.stringify(this.state.fields);
    }

    tables() {
      return Object.entries(this.question.tables ?? {}).map(([name, text]) => fold(["Show ", code(name)], scrolling(text, name)));
    }

    heading(...words) {
      return element("p", { className: "klic-heading" }, ...words);
    }

    entry() {
      const { kind, variable } = this.question;
      const what = (words) => this.heading(code(variable), element("span", {}, words));
      if (kind === "notebook") {
        return [this.heading("This one needs the notebook"), note("Checking it takes more than the NumPy and SymPy that this page has.")];
      }
      if (kind === "function") return [what("a Python function"), this.editor(() => this.check()), ...this.toolbox()];
      if (kind === "written") return this.draft();
      const [words, fields, help] = kind === "choice" ? this.options() : kind === "chain" ? this.working() : this.grid();
      fields.addEventListener("input", () => {
        this.save({ fields: this.read() });
        this.warm(judge, "answers.prepare", { key: this.question.key });
      });
      return [what(words), fields, ...(help ? [note(...help)] : [])];
    }

    options() {
      const { options, one, name, variable } = this.question;
      const inputs = options.map((value) => element("input", { type: one ? "radio" : "checkbox", name, value }));
      this.read = () => inputs.filter((input) => input.checked).map((input) => input.value);
      this.write = (texts) => inputs.forEach((input) => (input.checked = texts.includes(input.value)));
      this.write(this.state.fields);
      const labels = inputs.map((input) => element("label", {}, input, input.value));
      const group = element("div", { className: "klic-options", role: one ? "radiogroup" : "group", ariaLabel: variable }, ...labels);
      return [one ? "choose one" : "tick all that apply", group];
    }

    working() {
      const area = textArea(`${this.question.variable}, one step on each line`, this.state.fields.join("\n"), 4, () => this.check());
      this.read = () => [area.value];
      this.write = (texts) => (area.value = texts.join("\n"));
      return ["one step on each line", area, ["Plain text or LaTeX. No quotation marks are needed here."]];
    }

    grid() {
      const { kind, shape, variable, labels } = this.question;
      const size = shape.reduce((a, b) => a * b, 1);
      const fits = size <= 16 && shape.length < 3 && !(shape[1] > 4);
      const where = (i) => (shape[1] ? `row ${Math.floor(i / shape[1]) + 1}, column ${(i % shape[1]) + 1}` : `entry ${i + 1} of ${size}`);
      const isSingle = size === 1 || !fits;
      const inputs = Array.from({ length: isSingle ? 1 : size }, (_, i) => field("input", isSingle ? variable : `${variable}, ${where(i)}`));
      this.read = () => inputs.map((input) => input.value);
      this.write = (texts) => {
        const each = texts.length === inputs.length ? texts : [texts.join(", ")];
        inputs.forEach((input, i) => (input.value = each[i] ?? ""));
      };
      this.write(this.state.fields);
      inputs.forEach((input, i) => {
        input.enterKeyHint = inputs[i + 1] ? "next" : "go";
        input.addEventListener("keydown", ({ key, isComposing }) => {
          if (key !== "Enter" || isComposing) return;
          const blank = inputs.slice(i + 1).find((later) => !later.value);
          if (blank && !/^\s*\[/.test(input.value)) blank.focus();
          else this.check();
        });
      });
      const cells = inputs.map((input, i) => {
        if (isSingle || shape[1]) return element("label", {}, input);
        const tag = element("span", { ariaHidden: "true" }, i + 1);
        if (labels[i]) show(tag, labels[i]);
        return element("label", {}, tag, input);
      });
      const grid = element("div", { className: `klic-entries ${shape[1] && fits ? "matrix" : fits ? kind : "formula"}` }, ...cells);
      grid.style.setProperty("--columns", shape[1] ?? 1);
      const words = shape[1] ? `a ${shape.join(" by ")} ${shape[2] ? "array" : "matrix"}` : size > 1 ? `${size} ${kind}s, in order` : `a ${kind}`;
      return [fits ? words : `${words}, as a list`, grid];
    }

    draft() {
      const area = element("textarea", { className: "klic-field prose", rows: 3, ariaLabel: "Your answer in words", value: this.state.fields[0] ?? "" });
      const words = element("span");
      const tally = () => {
        const n = area.value.split(/\s+/).filter(Boolean).length;
        words.textContent = n ? `${count(n, "word")}, not marked here` : "not marked here";
      };
      tally();
      area.addEventListener("input", () => {
        tally();
        this.save({ fields: [area.value] });
      });
      return [this.heading("In words", words), area];
    }

    editor(submit) {
      const area = editor(`Python for ${this.question.title}`, this.state.code, submit);
      area.addEventListener("input", () => {
        this.save({ code: area.value });
        this.warm(scratch, "pad.run", { code: "", givens: [] });
      });
      return area;
    }

    // What a pad holds, and what it lacks.
    toolbox() {
      const { names, frames, absent } = this.question;
      const recipes = element("div");
      const folded = fold(["Without SciPy"], recipes);
      folded.addEventListener("toggle", () => show(recipes, page.recipes), { once: true });
      const holds = ["Ready to use: ", ...listed([...names, "np", "sp", "mp", "math"]), "."];
      if (frames.length) holds.push(" A table is a dict of columns here: ", ...listed(frames), ".");
      if (absent.length) holds.push(" Only in the notebook: ", ...listed(absent), ".");
      return [note(...holds), folded];
    }

    printout() {
      this.output = element("div", { className: "klic-output", role: "status" });
      if (this.question.kind === "function") this.buttons.insertBefore((this.runner = button("Run", () => this.run())), this.hinter ?? null);
      return [this.output];
    }

    pad() {
      const area = this.editor(() => this.run());
      area.placeholder = `${this.question.variable} = ...`;
      this.runner = button("Run", () => this.run());
      this.offer = element("span");
      this.padWaiting = element("div");
      const buttons = element("div", { className: "klic-buttons" }, this.runner, this.offer);
      const pad = element("div", { className: "klic-pad" }, area, buttons, this.padWaiting, ...this.printout(), ...this.toolbox());
      const toggle = button("Python pad", () => {
        open(pad.hidden);
        if (!pad.hidden) area.focus();
      });
      const open = (isOpen) => {
        pad.hidden = !isOpen;
        toggle.ariaExpanded = isOpen;
      };
      open(Boolean(this.state.code));
      this.buttons.append(toggle);
      return pad;
    }

    // Typing is the first sign of use, and Python can be ready by the time that the answer is.
    warm(python, name, named) {
      if (this.warmed.has(python) || navigator.connection?.saveData) return;
      this.warmed.add(python);
      python.call(name, named, { seconds: SECONDS }).catch(() => {}); // Any fault will be met again, and shown, at the check.
    }

    // The result of a call, or undefined once `fail` has been told why there is none.
    async ask(pressed, python, name, named, status, fail) {
      if (pressed.ariaDisabled === "true") return;
      pressed.ariaDisabled = "true"; // A disabled button would drop the keyboard's focus.
      try {
        const result = await python.call(name, named, { status, seconds: SECONDS });
        return this.isCleared ? undefined : result;
      } catch (error) {
        fail(error.message);
      } finally {
        pressed.ariaDisabled = null;
      }
    }

    script() {
      const { givens, variable } = this.question;
      return { code: this.state.code, givens: page.givens.slice(0, givens), source: page.source, variable };
    }

    async check() {
      const { kind, key, name, variable, edition } = this.question;
      if (kind !== "function") this.save({ fields: this.read() });
      const of = this.answer();
      const call = kind === "function" ? [scratch, "pad.check", { ...this.script(), name, key }]
        : [judge, "answers.check", { key, fields: this.state.fields, variable, decimal_comma: (0.5).toLocaleString().includes(",") }];
      this.notice.textContent = "";
      const found = await this.ask(this.checker, ...call, this.waiting, (message) => (this.notice.textContent = message));
      if (!found) return;
      const { status, verdict, reading } = found;
      if (kind === "function") this.print(found, "");
      this.save({ result: { status, verdict, reading, of, edition } });
      await this.showResult();
      showScore();
    }

    async run() {
      const fail = (error) => this.print({ output: "", error });
      const found = await this.ask(this.runner, scratch, "pad.run", this.script(), this.padWaiting ?? this.waiting, fail);
      this.offer?.replaceChildren();
      if (!found) return;
      this.print(found, found.answer ? `${this.question.variable} = ${found.answer.join(", ")}` : "It ran, and printed nothing.");
      if (!found.answer) return;
      this.offer?.append(button("Use as my answer", () => {
        this.write(found.answer);
        this.checker.focus();
        this.check();
      }));
    }

    print({ output, error }, otherwise) {
      const printed = output || (error ? "" : otherwise);
      const problem = Object.assign(scrolling(error, "Error"), { className: "error" });
      this.output.replaceChildren(...(printed ? [scrolling(printed, "Output")] : []), ...(error ? [problem] : []));
    }

    async showResult() {
      const { result } = this.state;
      if (!result) return;
      const [verdict, reading] = [element("div"), element("div", { className: "klic-reading" })];
      await Promise.all([show(verdict, result.verdict), show(reading, result.reading)]);
      this.verdict.replaceChildren(verdict, reading);
      this.verdict.dataset.status = this.place.dataset.status = result.status;
      this.verdict.classList.toggle("stale", result.of !== this.answer());
    }

    nextHint() {
      if (this.state.hints === this.question.hints.length) return;
      this.showHint(this.state.hints);
      this.save({ hints: this.state.hints + 1 });
    }

    async showHint(index) {
      const isLast = index + 1 === this.question.hints.length;
      Object.assign(this.hinter, { textContent: isLast ? "No more hints" : "Next hint", ariaDisabled: isLast || null });
      const hint = element("div");
      await show(hint, this.question.hints[index]);
      this.hints.append(hint);
    }
  }

  const places = [...document.querySelectorAll(".klic-question")];
  const makeBoxes = () => page.questions.map((question, i) => new Box(question, places[i]));
  let boxes = makeBoxes();
  const table = element("div");
  const total = element("p", { className: "klic-total" });
  const brief = element("p");

  function showScore() {
    const marked = boxes.filter(({ question }) => "key" in question);
    const earned = ({ state, question }) => (state.result?.status === "right" ? question.points : 0);
    const sum = (each) => +marked.reduce((points, box) => points + each(box), 0).toFixed(4);
    const score = `${sum(earned)} of ${count(sum((box) => box.question.points), "point")}`;
    total.textContent = score;
    brief.replaceChildren(...(sum(earned) ? ["So far you have ", element("a", { href: "#your-score" }, score), "."] : []));
    const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    const rows = marked.map((box) => {
      const link = element("a", { href: `#${box.place.closest("section").id}` }, box.question.title);
      return row("td", link, RESULTS[box.state.result?.status] ?? "not attempted", `${earned(box)}\xa0of\xa0${box.question.points}`);
    });
    const head = element("thead", {}, row("th", "Question", "Result", "Points"));
    table.replaceChildren(element("table", { className: "table" }, head, element("tbody", {}, ...rows)));
  }

  const cleared = element("span", { role: "status" });
  function clear() {
    if (!confirm("Clear your answers, code and score on this page?")) return;
    for (const box of boxes) {
      box.isCleared = true;
      delete box.place.dataset.status;
      storage.write(box.question.name);
    }
    judge.stop();
    scratch.stop();
    boxes = makeBoxes();
    showScore();
    cleared.textContent = "Cleared.";
  }

  const keeps = storage.write("trial", {}) && storage.write("trial");
  document.querySelector(".klic-score").append(
    total,
    table,
    note("The latest check of each answer counts. Written answers, and any that need the notebook, are left out."),
    element("div", { className: "klic-buttons" }, button("Clear my answers", clear), cleared),
  );
  document.querySelector(".klic-opening")?.append(
    klic.unavailable
      ? element("p", { className: "klic-notice" }, element("strong", {}, "Answers cannot be checked here. "), klic.unavailable)
      : element("p", {}, element("strong", {}, "Answer on this page. "), "Where a question says to set a name, type the value in its box: ",
        ...listed(["0.3333", "1/3", "sqrt(2)", "a^2/(2b)"]), " or LaTeX. Any equivalent form and any seed will do, and hints and further tries cost nothing."),
    note(
      klic.unavailable ? "" : `Python runs in your browser, and is fetched when you first type (up to ${klic.megabytes} MB). It has NumPy and SymPy, so use the notebook for kl.fit. `,
      keeps ? "Your answers stay on this device, and nothing is sent anywhere." : "This browser is not saving your answers, so a reload will lose them.",
    ),
    brief,
  );
  showScore();
})();
