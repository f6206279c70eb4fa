// Small repairs that CSS cannot make: keyboard access to wide boxes, and printing.
// Each measures everything before it changes anything, or a long page is laid out thousands of times.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const WIDE_BOXES = ["div.math mjx-container", "span.math", "pre", "div.text_html",
    ".pst-scrollable-table-container"]
    .map((selector) => `.bd-article ${selector}`).join();
  const SMALLEST = 0.72; // of a formula's full size, which leaves it 12 pixels
  const PRINT_WIDTH = 600; // pixels left inside a theorem box on A4 paper

  function repairRolesAndNames() {
    all(".search-button-field, details.hide > summary").forEach((button) => button.removeAttribute("aria-label"));
    all(".citation-list > .citation").forEach((entry) => (entry.role = "listitem"));
  }

  // Otherwise a line may start with the comma that follows a formula.
  function keepPunctuationWithFormulas() {
    for (const formula of all(".bd-article span.math")) {
      const after = formula.nextSibling;
      const marks = after?.nodeValue?.match(/^[,.;:?!)’”]+/)?.[0];
      if (!marks) continue;
      after.deleteData(0, marks.length);
      formula.append(marks);
    }
  }

  // A formula that is a little too wide reads better smaller than cut off.
  function shrinkWideFormulas() {
    const boxes = all(".bd-article div.math mjx-container");
    boxes.forEach((box) => box.style.removeProperty("--screen-zoom"));
    const shares = boxes.map((box) => (box.clientWidth - 8) / box.firstElementChild.offsetWidth);
    boxes.forEach((box, i) => shares[i] < 1 && box.style.setProperty("--screen-zoom", Math.max(shares[i], SMALLEST)));
  }

  function markWideBoxes() {
    shrinkWideFormulas();
    const formulas = all(".bd-article span.math");
    formulas
      .map((formula) => formula.querySelector("mjx-math")?.offsetWidth > formula.closest("p, li, dd, div").clientWidth)
      .forEach((tooWide, i) => formulas[i].classList.toggle("too-wide", tooWide));
    const boxes = all(WIDE_BOXES);
    // An inline box has no width of its own, but Firefox reports one for its content.
    boxes.map((box) => box.clientWidth > 0 && box.scrollWidth > box.clientWidth + 1).forEach((scrolls, i) => {
      boxes[i].classList.toggle("scrolls", scrolls);
      if (scrolls) boxes[i].tabIndex = 0;
    });
  }

  // Paper cannot scroll or unfold: open the proofs, lighten the theme, and shrink what is wider than the page.
  function prepareForPrint() {
    const folded = all("details.sd-dropdown:not([open])");
    folded.forEach((details) => (details.open = true));
    const { dataset } = document.documentElement;
    const { theme } = dataset;
    dataset.theme = "light";
    addEventListener("afterprint", () => {
      folded.forEach((details) => (details.open = false));
      dataset.theme = theme;
    }, { once: true });
    const wide = all(".bd-article mjx-math, .bd-article table");
    const styles = wide.map((element) => element.style.width);
    wide.forEach((element) => (element.style.width = "min-content"));
    const widths = wide.map((element) => element.offsetWidth);
    wide.forEach((element, i) => {
      const box = element.closest("mjx-container") ?? element.parentElement;
      const room = PRINT_WIDTH - (box.parentElement.querySelector(".eqno") ? 50 : 0);
      if (widths[i] > room) box.style.setProperty("--print-zoom", room / widths[i]);
      element.style.width = styles[i];
    });
  }

  addEventListener("load", async () => {
    repairRolesAndNames();
    await window.MathJax?.startup?.promise;
    keepPunctuationWithFormulas();
    await document.fonts.ready;
    markWideBoxes();
    addEventListener("resize", markWideBoxes);
    let pending; // printing opens every proof at once
    for (const change of ["toggle", "klic-typeset"]) {
      addEventListener(change, () => (pending ??= setTimeout(() => (pending = markWideBoxes()))), true);
    }
    document.documentElement.dataset.ready = "";
  });
  // On a phone "On this page" is a dialog, which would go on covering the section just chosen.
  addEventListener("click", ({ target }) => target.closest("dialog a[href^='#']")?.closest("dialog").close());
  addEventListener("beforeprint", prepareForPrint);
})();
